"""The inbox, the list of runs, and one run."""

from pathlib import Path

import msgspec

from signoff.config.home import home
from signoff.conversations.turns import Item
from signoff.errors import SignoffError
from signoff.plans.records import Run, Step
from signoff.web import diffs, graph, lessons
from signoff.web.desk import Desk, Standing
from signoff.web.pages import Data, Params, number

_TABS = ("steps", "diff", "receipts", "findings", "reviews", "team", "trace", "spend")
_RECENT, _ACTIVITY = 6, 8
_LOG_TAIL = 200_000


def inbox(desk: Desk, params: Params) -> Data:
    standings = desk.standings()
    calm = [one.run for one in standings if not one.needs_person]
    return {
        "waiting": [one for one in reversed(standings) if one.needs_person],
        "lessons": [entry for entry in lessons.known(desk) if entry.lesson.status == "proposed"],
        "running": [run for run in calm if run.status == "running"],
        "_recent": [run for run in calm if run.status != "running"][:_RECENT],
    }


def listing(desk: Desk, params: Params) -> Data:
    status, words, limit = params.get("status", ""), params.get("q", ""), number(params, "limit", 100)
    runs = [one.run for one in desk.standings() if status in ("", one.run.status)]
    found = [run for run in runs if words.casefold() in f"{run.id} {run.goal} {run.checkout} {run.agent}".casefold()]
    return {"runs": found[:limit], "_status": status, "_words": words, "_limit": limit}


def show(desk: Desk, params: Params) -> Data:
    run, tab = desk.find(params["run"]), params.get("tab", "steps")
    if tab not in _TABS:
        raise SignoffError(f"A run has no page {tab!r}.")
    shown = desk.hub.view(run)
    standing, step = Standing.of(run, shown), _chosen(run, params)
    data = {
        **msgspec.structs.asdict(standing),
        "gates": {step.id: step.gate for step in run.steps if step.gate},
        "_standing": standing,
        "_tab": tab,
        "_named": params.get("step"),
        "_steps": (*shown.steps, *shown.final),
        "_spec": run.spec,
        "_baseline": run.origin.report if run.origin else None,
    }
    if tab == "steps":
        data |= {"_graph": graph.lay_out(run, shown), "_step": step, "_activity": _activity(desk, run, step)}
    if tab == "spend":
        data["conversations"] = desk.hub.journal.spend_by_conversation(run.id)
    return data


def diff(desk: Desk, params: Params) -> Data:
    run = desk.find(params["run"])
    step = _named(run, params["step"]) if params.get("step") else None
    old, new = (step.base, step.commit) if step else (run.origin and run.start, run.commit)
    patch = diffs.between(run.id, run.spec.checkout, old, new) if old and new else diffs.Patch()
    return {**show(desk, params | {"tab": "diff"}), "patch": patch}


def trace(desk: Desk, params: Params) -> Data:
    data = show(desk, params | {"tab": "trace"})
    return {**data, "trace": desk.hub.runs.trace(data["run"].id)}


def log(desk: Desk, params: Params) -> Data:
    """The end of a check's log, in the gate of `step` or else in the baseline."""
    run = desk.find(params["run"])
    gate = _named(run, params["step"]).gate if params.get("step") else run.origin and run.origin.report
    receipt = next((c.receipt for c in gate.checks if c.id == params.get("check")), None) if gate else None
    if not receipt:
        raise SignoffError(f"Run {run.id} has no receipt of {params.get('check')!r}.")
    file = Path(receipt.log).resolve()
    # Another machine's receipt names a path there, which must not open one here.
    if not (file.is_relative_to(home() / "runs" / run.id) and file.is_file()):
        return {"text": receipt.digest, "whole": False}
    with file.open("rb") as stream:
        start = stream.seek(max(0, file.stat().st_size - _LOG_TAIL))
        return {"text": stream.read(_LOG_TAIL).decode(errors="replace"), "whole": start == 0}


def _named(run: Run, name: str) -> Step:
    if not (step := next((step for step in run.steps if step.id == name), None)):
        raise SignoffError(f"Run {run.id} has no step {name!r}.")
    return step


def _chosen(run: Run, params: Params) -> Step | None:
    """The one asked for, unless a new plan has replaced it; else where the person or the agent is needed."""
    steps = [step for step in run.steps if step.origin != "member" or step.phase == "person"]
    named = (step for step in steps if step.id == params.get("step"))
    waiting = (step for step in steps if step.phase == "person")
    begun = (step for step in steps if step.phase not in ("waiting", "approved"))
    return next(iter([*named, *waiting, *begun, *reversed(steps)]), None)


def _activity(desk: Desk, run: Run, step: Step | None) -> list[Item]:
    if not step or not desk.shelf.has_begun(name := run.conversation(step)):
        return []
    outline = desk.shelf.reading(name).outline
    outline.refresh()
    return [*(row for turn in outline.page(count=_ACTIVITY) for row in turn.rows())][-_ACTIVITY:]
