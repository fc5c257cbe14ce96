"""Starting and steering runs, by the same way as the command line."""

import os
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from signoff.answers import plan_text
from signoff.answers.plan import Iterations
from signoff.config import user
from signoff.config.roles import BUILT_IN
from signoff.errors import SignoffError
from signoff.hub import client, starting
from signoff.plans import inputs
from signoff.plans.reviewing import HUMAN, NONE, PASTE
from signoff.plans.spec import Budget
from signoff.web import places
from signoff.web.desk import Desk, Standing
from signoff.web.pages import Data, Params
from signoff.worker.calls import Quorum

_Amount = Annotated[float, Meta(gt=0, le=1e12)]


class _Limits(Struct, forbid_unknown_fields=True):
    tokens: Annotated[int, Meta(ge=1, le=10**15)] | None = None
    dollars: _Amount | None = None
    minutes: _Amount | None = None

    @property
    def budget(self) -> Budget:
        return Budget(self.tokens, self.dollars, self.minutes and self.minutes * 60)


class _Order(Struct, forbid_unknown_fields=True):
    goal: str
    workspace: str = ""
    """A folder here, one of `signoff workspaces`, or a repository's URL."""
    agent: str | None = None
    model: str | None = None
    plan: str | None = None
    """`auto`, or a plan's text."""
    confirm_plan: bool = False
    planner: str | None = None
    reviewers: tuple[str, ...] = ()
    quorum: Quorum = 1
    role: str | None = None
    team: bool = False
    on: tuple[str, ...] = ()
    iterations: Iterations | None = None
    budget: _Limits = msgspec.field(default_factory=_Limits)
    pull_request: bool = False
    accept_failing: bool = False


def choices(desk: Desk, params: Params) -> Data:
    settings, fleet = user.load(), client.catalogue()
    agents = places.installed(desk)
    lent = [row for row in fleet.rows() if row.available and not row.local]
    agents = agents | {name: row.name for row in lent for name in row.agents if name not in agents}
    return {
        "workspace": params.get("workspace", desk.checkout),
        "workspaces": [*places.checkouts(desk), *(shared.id for shared in places.shared(fleet))],
        "agents": agents,
        "reviewers": [*agents, *settings.models, HUMAN, PASTE, NONE],
        "roles": [*(BUILT_IN | settings.roles)],
        "machines": [row.name for row in lent],
    }


def start(desk: Desk, body: Data) -> Data:
    order = msgspec.convert(body, _Order, strict=False)
    fields: dict[str, Any] = msgspec.structs.asdict(order) | {"budget": order.budget.budget}
    place, plan, folder = fields.pop("workspace").strip(), fields.pop("plan"), desk.folder
    if place.startswith(("/", "~", ".")):
        if not os.path.isdir(folder := desk.folder / os.path.expanduser(place)):
            raise SignoffError(f"There is no folder {place!r} on this machine.")
    elif place:
        fields["repo" if "://" in place or "@" in place else "workspace"] = place
    given = plan_text.parse(plan) if plan and plan != "auto" else None
    fields |= starting.iterating(order.goal, given, fields.pop("iterations"), None, False)
    spec = starting.prepare(
        Path(folder), desk.env, steps=given and given.steps, auto_plan=plan == "auto", **fields
    ).spec
    run = client.start(spec, desk.env)
    return {"run": run, "location": f"/runs/{run.id}"}


def command(desk: Desk, body: Data) -> Data:
    run = desk.find(body.pop("run"))
    seen, plan = msgspec.convert((body.pop("seen", None), body.pop("plan", "")), tuple[str | None, str])
    if seen not in (None, *Standing.of(run).seen.values()):
        raise SignoffError("The run has moved on since you saw it. Look again before you decide.")
    if plan:
        body["steps"] = plan_text.parse(plan, starting.approved_ids(desk.hub.view(run))).steps
    if "budget" in body:
        body["budget"] = msgspec.convert(body["budget"], _Limits, strict=False).budget
    given = msgspec.convert(msgspec.to_builtins(body), inputs.Command, strict=False)
    # A misspelt `steps` would otherwise approve them all.
    if unknown := body.keys() - {"type", *given.__struct_fields__}:
        raise SignoffError(f"`{body['type']}` has no field `{min(unknown)}`.")
    if isinstance(given, inputs.Replan):
        starting.check_agents(given.steps or (), user.load(), desk.env)
    return {"run": client.command(run.id, given, desk.env)}
