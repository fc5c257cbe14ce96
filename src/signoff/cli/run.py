"""`signoff run`."""

import os
import shlex
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from signoff import git, models, sandbox
from signoff.agents import catalog
from signoff.answers import goal as goals
from signoff.answers.plan import Iterating
from signoff.cli import fleet, options, output, planning, progress, summary
from signoff.config import project, toml, user
from signoff.config.roles import Role
from signoff.errors import SignoffError, installing
from signoff.hub import aiming, client
from signoff.plans.records import LEAD, Spec
from signoff.plans.reviewing import HUMAN, NONE, PASTE
from signoff.plans.view import RunView
from signoff.worker.offers import ANY_SANDBOX

no_sandbox_option = click.option("--no-sandbox", is_flag=True, help="Give the agent and the checks your own rights.")


@click.command()
@click.argument("goal")
@click.option("--agent", help="codex, claude, kimi, dsh, opencode, gemini, or a name from config.toml.")
@click.option("--model", help="The agent's model.")
@click.option("--plan", metavar="auto|FILE", help="Have a planner write the steps, or take them from a file or -.")
@click.option("--planner", help="An agent or a model; by default the agent.")
@click.option("--confirm-plan/--no-confirm-plan", default=None, help="Wait for you first; the default at a terminal.")
@click.option(
    "--reviewer", "reviewers", multiple=True, help="An agent, a model, paste, human or none. Repeat for fallbacks."
)
@click.option("--quorum", type=options.QUORUM, default=1, help="How many independent reviewers must approve.")
@click.option("--role", help="The agent's rights: builder, fixer, scout, or a role card.")
@click.option("--team", is_flag=True, help="Let the agent lead teammates.")
@click.option("--team-quorum", type=options.QUORUM, default="all", help="How many teammates' reports make a quorum.")
@click.option("--scouts-first", is_flag=True, help="In a team, nobody writes until the scouts' quorum is met.")
@options.budget
@fleet.where_options
@click.option("--question", is_flag=True, help="GOAL asks for an answer: nothing is changed, and no check runs.")
@click.option("--iterations", type=click.IntRange(1, 10), help="How many versions to make.")
@click.option("--final-acceptance", metavar="TEXT", help="What you will look for at the end.")
@click.option("--auto-decision", is_flag=True, help="Go on to the next version without asking.")
@click.option("--pr", "pull_request", is_flag=True, help="Push the branch and open a pull request, through gh.")
@click.option("--accept-failing", is_flag=True, help="Tests that fail already need not pass.")
@click.option(
    "--known-failure", "known_failures", multiple=True, metavar="TEST", help="This test or check need not pass."
)
@click.option("--detach", is_flag=True, help="Return once the run has started.")
@no_sandbox_option
@output.json_option
def run(
    goal: str,
    plan: str | None,
    confirm_plan: bool | None,
    iterations: int | None,
    final_acceptance: str | None,
    auto_decision: bool,
    detach: bool,
    as_json: bool,
    **chosen: Any,
) -> int:
    """Have an agent reach GOAL in an isolated copy, and prove it.

    \b
    signoff run "fix the rounding bug"
    signoff run "add CSV export" --plan auto --reviewer codex --pr
    """
    given = planning.read(plan) if plan not in (None, "auto") else None
    asked = (given and given.iterating) or (None if iterations else goals.iterating(goal)) or Iterating()
    iterations, auto_decision = iterations or asked.iterations or 1, auto_decision or bool(asked.auto_decision)
    if confirm_plan is None:
        confirm_plan = output.is_interactive() and not detach and not auto_decision
    started = start(
        Path.cwd(),
        goal,
        steps=given.steps if given else None,
        auto_plan=plan == "auto",
        confirm_plan=confirm_plan,
        iterations=iterations,
        final_acceptance=final_acceptance or asked.final_acceptance or None,
        auto_decision=auto_decision,
        **chosen,
    )
    if iterations > 1:
        between = "without asking between them" if auto_decision else "waiting for you after each"
        output.line(f"Making {iterations} versions, {between}. Final acceptance is yours.", err=True)
    if detach:
        return summary.acknowledge(started, as_json, f"Follow it with: signoff watch {started.id}")
    return summary.show(progress.follow(started.id), as_json)


def start(folder: Path, goal: str, agent: str | None, no_sandbox: bool, **fields: Any) -> RunView:
    """`fields` are those of `Spec`."""
    wanted = aiming.Wanted(fields.pop("on", ()), fields.pop("workspace", None), fields.pop("repo", None))
    aim, settings = aiming.aim(folder, goal, wanted, fleet.settle_tie), user.load()
    cards = (_project_roles(aim.checkout) if aim.checkout else {}) | settings.roles
    card = cards.get(fields.get("role") or (LEAD if fields.get("team") else "builder"))
    agent = agent or (card.agent if card else None)
    if elsewhere := aim.agent_elsewhere(agent or settings.agent):
        chosen, backend = catalog.Agent(elsewhere, elsewhere, ()), ANY_SANDBOX
    else:
        chosen, backend = _choose(agent, settings), None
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
    _check(spec, settings, aim)
    started = client.start(spec)
    place = "with no sandbox" if no_sandbox else "in its machine's sandbox" if elsewhere else f"in {backend}"
    output.line(f"Run {started.id}: {chosen.title}, {place}" + f", on {aim.name}" * (not aim.checkout), err=True)
    return started


def installed(settings: user.Settings) -> tuple[str, ...]:
    return tuple(name for name, agent in catalog.configured(settings).items() if catalog.locate(agent, os.environ))


def _project_roles(checkout: git.Repository) -> dict[str, Role]:
    """A run starts from what the person sees, so this is the base's file."""
    file = checkout.root / project.FILE
    return toml.parse(file.read_bytes(), project.Project, project.FILE).roles if file.is_file() else {}


def _check(spec: Spec, settings: user.Settings, aim: aiming.Aim) -> None:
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
    planning.check_agents([step for step in spec.steps or () if step.agent not in aim.elsewhere], settings)
    if settings.notify.urls and not find_spec("apprise"):
        raise SignoffError(f"[notify] urls in config.toml needs an extra: {installing('notify')}")
    if spec.pull_request and aim.checkout:
        from signoff.worker import pull_request

        pull_request.remote(aim.checkout)
        if not shutil.which("gh"):
            raise SignoffError("--pr needs GitHub's `gh` on the PATH.")


def _choose(name: str | None, settings: user.Settings) -> catalog.Agent:
    try:
        return catalog.choose(name, settings, os.environ)
    except SignoffError:
        wanted = name or settings.agent
        for agent in catalog.lacking_adapter(settings, os.environ) if output.is_interactive() else ():
            offer = f"{agent.title} needs its ACP adapter. Run `{agent.install}` now?"
            if wanted in (None, agent.name) and click.confirm(offer, err=True):
                subprocess.run(shlex.split(agent.install), stdout=2)
                return catalog.choose(agent.name, settings, os.environ)
        raise
