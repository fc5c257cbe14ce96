"""Finds the plan in a JSON file or a chat answer."""

import contextlib
import itertools
import json
import re
from collections.abc import Collection, Iterator
from enum import IntEnum
from pathlib import Path
from typing import Any, NamedTuple

from markdown_it.tree import SyntaxTreeNode
from msgspec import structs

from signoff import limits
from signoff.answers import fields, loose_json, markdown_steps, plan
from signoff.answers.plan import Plan, PlanError, StepSpec

_TOO_LARGE = f"The plan is larger than the limit of {limits.size(limits.PLAN)}."
_TAGS = ("json:agent-action", "json:steps", "json", "")
_STARTS_JSON = re.compile(r"""\{\s*["“”/]|\[\s*\{|\A\s*[\[{]\s*["'“”\]\w/]""")
_LOOKS_PLANNED = re.compile(r"""(?i)\b(steps|title|action|iterations)["'”]?\s*[:：]""")
_MOST_OPENINGS = 20
_DIRECT, _PLANNING = ("writefile", "runcmd"), ("plan", "wakeagent")
_STEP_KEYS = ("steps", "tasks", "步骤")
_TELLING = {"acceptance", "depends_on", "parallel_group", "review", "artifacts"}


class _Rank(IntEnum):
    """How surely a piece of JSON is the plan. Only the surest count."""

    ACTIONS = 0
    STEPS = 1
    PLAN = 2
    RECORDS = 3
    """Objects with titles, which could as well be an example of some data."""
    OTHER = 4


class _Block(NamedTuple):
    rank: _Rank
    value: Any
    text: str


def read(data: bytes, source: str | Path, existing: Collection[str] = ()) -> Plan:
    try:
        if len(data) > limits.PLAN:
            raise PlanError(_TOO_LARGE)
        return parse(data.decode("utf-8-sig"), existing)
    except UnicodeDecodeError as error:
        raise PlanError(f"{source} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from None
    except PlanError as error:
        raise PlanError(f"{source}: {error}") from None


def parse(text: str, existing: Collection[str] = ()) -> Plan:
    """`existing` are the ids of approved steps, on which new ones may depend."""
    if len(text) > limits.PLAN:
        raise PlanError(_TOO_LARGE)
    try:
        return _parse(fields.without_thinking(re.sub(r"\r\n?", "\n", text).strip("\ufeff\x1a")), existing)
    except RecursionError:
        raise PlanError("The plan's JSON is nested too deeply.") from None


def _parse(text: str, existing: Collection[str], unwrapped: bool = False) -> Plan:
    fences = [node for node in markdown_steps.tree(text).walk() if node.type == "fence"]
    blocks = [*_fenced(fences), *_unfenced(text, fences)]
    objects = [item for block in blocks for item in _items(block.value) if isinstance(item, dict)]
    iterating = next(filter(None, map(fields.iterating, objects)), None)
    best = min((block.rank for block in blocks), default=_Rank.OTHER)
    chosen = list({json.dumps(b.value): b for b in blocks if b.rank == best != _Rank.OTHER}.values())
    listed: list[dict[str, Any]] = []
    if best >= _Rank.RECORDS:
        with contextlib.suppress(*[PlanError] if chosen else []):
            listed = markdown_steps.steps(text)
        inside = fields.key(" ".join(f"{step.get('title')} {step.get('detail')}" for step in listed))
        chosen = [block for block in chosen if not listed or fields.key(block.text) not in inside]
    if chosen[1:] and best >= _Rank.PLAN:
        raise PlanError("The text has several pieces of JSON, and any could be the plan. Tag one `json:steps`.")
    if chosen or listed:
        steps = _steps([action for block in chosen for action in _actions(block.value)] or [{"steps": listed}])
    elif wrapped := [node for node in fences if node.info.strip().lower() in ("markdown", "md") and not unwrapped]:
        return _parse("\n".join(node.content for node in wrapped), existing, unwrapped=True)
    else:
        raise PlanError("No steps were found. Give them as JSON, in a fenced `json` block, or as a Markdown list.")
    plan.validate(steps, existing)
    return Plan(tuple(steps), iterating)


def _fenced(fences: list[SyntaxTreeNode]) -> Iterator[_Block]:
    for node in fences:
        if (tag := re.sub("^json[c5]", "json", node.info.lower().replace(" ", ""))) in _TAGS:
            try:
                value = loose_json.whole(node.content)
            except loose_json.Broken as error:
                if ":" in tag or _LOOKS_PLANNED.search(node.content):
                    raise _broken(error, node.content, (node.map or [0])[0] + 2) from None
            else:
                yield _Block(_Rank(_TAGS.index(tag)) if ":" in tag else _rank(value), value, node.content)


def _unfenced(text: str, fences: list[SyntaxTreeNode]) -> Iterator[_Block]:
    """JSON among the prose. One that starts a line, looks like a plan and is broken is an error."""
    fenced = {number for node in fences for number in range(*node.map or (0, 0))}
    text, end = "\n".join("" if n in fenced else line for n, line in enumerate(text.split("\n"))), 0
    for _ in range(_MOST_OPENINGS):
        if not (opening := _STARTS_JSON.search(text, end)):
            return
        before, rest = text[: opening.start()], text[opening.start() :]
        try:
            value, length = loose_json.first(rest)
        except loose_json.Broken as error:
            length = error.read
            if not before.rpartition("\n")[2].strip() and _LOOKS_PLANNED.search(rest):
                raise _broken(error, rest, before.count("\n") + 1) from None
        else:
            yield _Block(_rank(value), value, rest[:length])
        end = opening.start() + max(1, length)


def _broken(error: loose_json.Broken, content: str, line: int) -> PlanError:
    at = re.search(r"near (\d+)", str(error))
    line += content.count("\n", 0, int(at[1])) if at else 0
    return PlanError(f"The JSON is broken or cut off, at about line {line}: {error}")


def _items(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _rank(value: object) -> _Rank:
    objects = [fields.keyed(item) for item in _items(value) if isinstance(item, dict)]
    if any(_holds_steps(item) or fields.key(str(item.get("action"))) in (*_DIRECT, *_PLANNING) for item in objects):
        return _Rank.PLAN
    if not isinstance(value, list):
        return _Rank.OTHER
    names = {fields.FIELDS.get(name, name) for item in objects for name in item}
    return _Rank.OTHER if not names & {"id", "title", "action"} else _Rank.PLAN if names & _TELLING else _Rank.RECORDS


def _holds_steps(given: dict[str, Any]) -> bool:
    return any(isinstance(given.get(name), list) for name in _STEP_KEYS) or _rank(given.get("plan")) != _Rank.OTHER


def _actions(value: object) -> list[dict[str, Any]]:
    keyed = [fields.keyed(item) if isinstance(item, dict) else {"title": item} for item in _items(value)]
    # In a list, what has a title is a step, even with a list of its own.
    wrappers = [i for i in keyed if "title" not in i or isinstance(value, dict) or i.keys() >= {"action", "steps"}]
    if not any(_holds_steps(item) or item.keys() & {"action", "steps"} for item in wrappers):
        return [{"steps": _items(value)}]
    found = []
    for item in keyed:
        if name := next((name for name in _STEP_KEYS if name in item), None):
            found.append(item | {"steps": item[name]})
        else:
            found += _actions(item["plan"]) if "plan" in item else [item]
    return found


def _steps(actions: list[dict[str, Any]]) -> list[StepSpec]:
    """Steps in the order of their actions. What is to be written or run becomes a step between the others."""
    steps: list[StepSpec] = []
    barrier: tuple[str, ...] = ()
    unordered: set[str] = set()
    plan.check_count(len(actions))
    for action in actions:
        kind = fields.key(str(action.get("action", "plan")))
        if kind in _DIRECT:
            made, _ = fields.step(_instruction(kind, action), len(steps) + 1)
            steps.append(structs.replace(made, id=f"action-{len(steps) + 1}", depends_on=tuple(s.id for s in steps)))
            barrier = (steps[-1].id,)
            continue
        if kind not in _PLANNING:
            raise PlanError(f"Unknown action {action['action']!r}. Known: plan, wake_agent, write_file, run_cmd.")
        if not isinstance(listed := action.get("steps", []), list):
            raise PlanError("`steps` must be a list.")
        plan.check_count(len(listed))
        earlier = {step.id: step.title for step in steps}
        for given in listed:
            if kind == "wakeagent" and not isinstance(given, dict) and str(given) in earlier:
                continue
            step, ordered = fields.step(given, len(steps) + 1)
            if kind == "wakeagent" and earlier.get(step.id) == step.title:
                continue  # It names a step that was planned above.
            unordered |= set() if ordered else {step.id}
            steps.append(structs.replace(step, depends_on=step.depends_on or barrier))
        plan.check_count(len(steps))
    return _grouped(steps, unordered)


def _grouped(steps: list[StepSpec], unordered: set[str]) -> list[StepSpec]:
    """Those that did not say what they depend on wait for all of the group that was named before their own."""
    groups: dict[str | None, list[str]] = {}
    for step in steps:
        if step.parallel_group:
            groups.setdefault(step.parallel_group, []).append(step.id)
    before = {later: groups[earlier] for earlier, later in itertools.pairwise(groups)}
    return [
        structs.replace(step, depends_on=(*step.depends_on, *before[step.parallel_group]))
        if step.id in unordered and step.parallel_group in before
        else step
        for step in steps
    ]


def _instruction(kind: str, action: dict[str, Any]) -> dict[str, Any]:
    if kind == "writefile" and isinstance(path := action.get("path") or action.get("filepath"), str):
        content = action.get("content", "")
        return {"title": f"Write {path}", "detail": [f"The plan proposes this content for {path}:", content]}
    if kind == "runcmd" and (command := action.get("command") or action.get("cmd")):
        detail = ["The plan proposes this command. Run it if it is safe and serves the goal:", command]
        return {"title": "Run a proposed command", "detail": detail, "question": True}
    raise PlanError(f"The action {action['action']!r} lacks its `{'path' if kind == 'writefile' else 'command'}`.")
