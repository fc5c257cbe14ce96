"""Turns what a person asks for into a checked `Spec`, at the command line and in the app. It imports nothing heavy."""

import shutil
from collections.abc import Callable, Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from signoff import git, models, sandbox
from signoff.agents import catalog
from signoff.answers import goal as goals
from signoff.answers.plan import Iterating, Plan, StepSpec
from signoff.config import project, toml, user
from signoff.config.roles import Role
from signoff.errors import SignoffError, installing
from signoff.hub import aiming
from signoff.plans.records import LEAD
from signoff.plans.reviewing import HUMAN, NONE, PASTE
from signoff.plans.spec import Spec
from signoff.plans.view import RunView
from signoff.plans.workspaces import Shared, Tie
from signoff.worker.calls import Quorum
from signoff.worker.offers import ANY_SANDBOX

Env = Mapping[str, str]


class Prepared(NamedTuple):
    spec: Spec
    agent: catalog.Agent
    aim: aiming.Aim


def prepare(
    folder: Path,
    env: Env,
    goal: str,
    agent: str | None,
    no_sandbox: bool = False,
    choose: Callable[[str | None, user.Settings, Env], catalog.Agent] = catalog.choose,
    settle: Callable[[Tie], Shared] | None = None,
    **fields: Any,
) -> Prepared:
    """`fields` are those of `Spec` and `aiming.Wanted`. Through `choose` and `settle`, a terminal can ask."""
    wanted = aiming.Wanted(fields.pop("on", ()), fields.pop("workspace", None), fields.pop("repo", None))
    aim, settings = aiming.aim(folder, goal, wanted, settle, env), user.load()
    cards = (_project_roles(aim.checkout) if aim.checkout else {}) | settings.roles
    card = cards.get(fields.get("role") or (LEAD if fields.get("team") else "builder"))
    agent = agent or (card.agent if card else None)
    if "ask" in fields:
        fields["ask"] = _asked(fields["ask"], fields["team_quorum"], aim, settings, env)
        agent = next(iter(fields["ask"]), None)
    if elsewhere := aim.agent_elsewhere(agent or settings.agent):
        chosen, backend = catalog.Agent(elsewhere, elsewhere, ()), ANY_SANDBOX
    else:
        chosen, backend = choose(agent, settings, env), None
    backend = sandbox.NONE if no_sandbox else backend or sandbox.choose(settings.sandbox)
    spec = Spec(goal, aim.name, chosen.name, backend, where=aim.where, **fields)
    spec = spec.but(
        reviewers=spec.reviewers or settings.run.reviewers,
        planner=spec.planner or settings.run.planner,
        installed=aim.agents,
        roles=cards,
        team=spec.team or spec.scouts_first,
        **{name: getattr(settings.run, name) for name in ("attempts", "rounds", "parallel", "limit_wait")},
    )
    _check(spec, settings, aim, env)
    return Prepared(spec, chosen, aim)


def iterating(
    goal: str, plan: Plan | None, iterations: int | None, final_acceptance: str | None, auto_decision: bool
) -> dict[str, Any]:
    """The fields of `Spec` about versions: as the options say, else the plan, else the goal's words."""
    asked = (plan and plan.iterating) or (None if iterations else goals.iterating(goal)) or Iterating()
    return {
        "iterations": iterations or asked.iterations or 1,
        "final_acceptance": final_acceptance or asked.final_acceptance or None,
        "auto_decision": auto_decision or bool(asked.auto_decision),
    }


def check_agents(steps: Iterable[StepSpec], settings: user.Settings, env: Env) -> None:
    for name in {step.agent for step in steps if step.agent}:
        catalog.choose(name, settings, env)


def approved_ids(run: RunView) -> list[str]:
    """As a new plan for this version may write them."""
    names = [step.id for step in run.steps if step.status == "approved" and step.version == run.version]
    return [*names, *(name.removeprefix(f"v{run.version}-") for name in names)]


def _asked(names: Iterable[str], quorum: Quorum, aim: aiming.Aim, settings: user.Settings, env: Env) -> tuple[str, ...]:
    """With no names, every agent of the machines that may work on it."""
    asked = tuple(aim.agent_elsewhere(name) or catalog.choose(name, settings, env).name for name in names) or aim.agents
    if quorum != "all" and asked and quorum > len(asked):
        raise SignoffError(f"A quorum of {quorum} needs as many agents, and there are {len(asked)}.")
    return asked


def _project_roles(checkout: git.Repository) -> dict[str, Role]:
    """A run starts from what the person sees, so this is the base's file."""
    file = checkout.root / project.FILE
    return toml.parse(file.read_bytes(), project.Project, project.FILE).roles if file.is_file() else {}


def _check(spec: Spec, settings: user.Settings, aim: aiming.Aim, env: Env) -> None:
    """Refuses now what would otherwise fail hours into the run."""
    agents = [*dict.fromkeys([*catalog.configured(settings), *aim.elsewhere]), catalog.DEMO.name]
    for name in filter(None, [*(name for name in spec.reviewers if name not in (PASTE, HUMAN, NONE)), spec.planner]):
        if models.find(name, settings):
            models.require_libraries()
        elif name not in agents:
            raise SignoffError(
                f"{name!r} is neither an agent ({', '.join(agents[:-1])}), nor a model under [models] in config.toml, "
                f"nor PROVIDER:MODEL ({', '.join(models.PROVIDERS)})."
            )
    if spec.quorum != 1 and NONE in spec.reviewers:
        raise SignoffError("--quorum asks for reviewers, but the reviewer is `none`.")
    check_agents([step for step in spec.steps or () if step.agent not in aim.elsewhere], settings, env)
    if settings.notify.urls and not find_spec("apprise"):
        raise SignoffError(f"[notify] urls in config.toml needs an extra: {installing('notify')}")
    if spec.pull_request and aim.checkout:
        from signoff.worker import pull_request

        pull_request.remote(aim.checkout)
        if not shutil.which("gh", path=env.get("PATH")):
            raise SignoffError("--pr needs GitHub's `gh` on the PATH.")
