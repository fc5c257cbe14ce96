"""Finds the plan in a JSON file or a chat answer."""

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pyjson5
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from msgspec import structs

from signoff.answers import fields, markdown_steps, plan
from signoff.answers.plan import Plan, PlanError, StepSpec

SIZE_LIMIT = 4 << 20
_TAGS = ("json:agent-action", "json:steps", "json", "")
"""In order of rank: of the blocks that hold steps, only those with the highest count."""
_STARTS_JSON = re.compile(r'^[ \t]*(?=\{\s*["/]|\[\s*\{)', re.M)
_DIRECT = ("writefile", "runcmd")


def read(data: bytes, source: str | Path, existing: Collection[str] = ()) -> Plan:
    try:
        if len(data) > SIZE_LIMIT:
            raise PlanError(f"It is larger than the limit of {SIZE_LIMIT >> 20} MiB.")
        return parse(data.decode(json.detect_encoding(data)), existing)
    except UnicodeDecodeError as error:
        raise PlanError(f"{source} is not Unicode text (byte {error.start}). Save it as UTF-8.") from None
    except PlanError as error:
        raise PlanError(f"{source}: {error}") from None


def parse(text: str, existing: Collection[str] = ()) -> Plan:
    """`existing` are the ids of approved steps, on which new ones may depend."""
    text = re.sub(r"\r\n?", "\n", text).strip("\ufeff\x1a")
    # Chinese lists number with marks that Markdown does not know.
    marked_up = re.sub(r"(?m)^(\d+)[、．）][ \t]*", r"\1. ", text)
    document = SyntaxTreeNode(MarkdownIt().disable(["html_block", "inline"]).parse(marked_up))
    blocks = list(_blocks(text, document))
    objects = [item for _, value in blocks for item in (value if isinstance(value, list) else [value])]
    iterating = next(filter(None, (fields.iterating(item) for item in objects if isinstance(item, dict))), None)
    holding = [(rank, value) for rank, value in blocks if rank < _TAGS.index("json") or _holds_steps(value)]
    if holding:
        best = min(rank for rank, _ in holding)
        values = {json.dumps(value): value for rank, value in holding if rank == best}
        steps = _steps([action for value in values.values() for action in _actions(value)])
    elif listed := markdown_steps.steps(document, marked_up.split("\n")):
        steps = _steps([{"steps": listed}])
    else:
        raise PlanError("No steps were found. Give them as JSON, in a fenced `json` block, or as a Markdown list.")
    plan.validate(steps, existing)
    return Plan(tuple(steps), iterating)


def _blocks(text: str, document: SyntaxTreeNode) -> Iterator[tuple[int, Any]]:
    """Each piece of JSON, with its rank. One that looks like a plan and is broken is an error, not prose."""
    fences = [node for node in document.walk() if node.type == "fence"]
    pieces = [(node.info.lower().replace(" ", ""), node.content, (node.map or [0])[0] + 2) for node in fences]
    if not fences and (start := _STARTS_JSON.search(text) or re.match(r"\s*(?=[\[{]\s*[\"\]\w/])", text)):
        pieces = [("", text[start.end() :], text.count("\n", 0, start.end()) + 1)]
    for tag, content, line in pieces:
        if (tag := re.sub("^json[c5]", "json", tag)) in _TAGS:
            try:
                # With no fence to end it, JSON may be followed by prose.
                yield _TAGS.index(tag), pyjson5.decode(content, some=not fences)
            except pyjson5.Json5Exception as error:
                if ":" in tag or re.search(r"""(?i)\b(steps|title|action|iterations)["'”]?\s*:""", content):
                    at = re.search(r"near (\d+)", str(error.message))
                    line += content.count("\n", 0, int(at[1])) if at else 0
                    raise PlanError(f"The JSON is broken or cut off, at about line {line}: {error.message}") from None


def _holds_steps(value: object) -> bool:
    if isinstance(value, dict):
        given = fields.keyed(value)
        return isinstance(given.get("steps"), list) or "action" in given or _holds_steps(given.get("plan"))
    return isinstance(value, list) and any(
        isinstance(item, dict) and {"title", "action", "id", "name"} & fields.keyed(item).keys() for item in value
    )


def _actions(value: object) -> list[dict[str, Any]]:
    items = value if isinstance(value, list) else [value]
    keyed = [fields.keyed(item) if isinstance(item, dict) else {"title": item} for item in items]
    if not any("steps" in item or "plan" in item or ("action" in item and "title" not in item) for item in keyed):
        return [{"steps": items}]
    return [action for item in keyed for action in (_actions(item["plan"]) if "plan" in item else [item])]


def _steps(actions: list[dict[str, Any]]) -> list[StepSpec]:
    """Steps in the order of their actions. What is to be written or run becomes a step between the others."""
    steps: list[StepSpec] = []
    barrier: tuple[str, ...] = ()
    groups: dict[str, list[str]] = {}
    for action in actions:
        kind = fields.key(str(action.get("action", "plan")))
        if kind in _DIRECT:
            made, _ = fields.step(_instruction(kind, action), len(steps) + 1)
            steps.append(structs.replace(made, id=f"action-{len(steps) + 1}", depends_on=tuple(s.id for s in steps)))
            barrier = (steps[-1].id,)
            continue
        if kind not in ("plan", "wakeagent"):
            raise PlanError(f"Unknown action {action['action']!r}. Known: plan, wake_agent, write_file, run_cmd.")
        if not isinstance(listed := action.get("steps", []), list) or len(listed) > plan.MOST_STEPS:
            raise PlanError(f"`steps` must be a list of at most {plan.MOST_STEPS}.")
        earlier = {step.id: step.title for step in steps}
        for given in listed:
            if kind == "wakeagent" and not isinstance(given, dict) and str(given) in earlier:
                continue
            step, ordered = fields.step(given, len(steps) + 1)
            if kind == "wakeagent" and earlier.get(step.id) == step.title:
                continue  # It names a step that was planned above.
            after = step.depends_on
            if step.parallel_group:
                groups.setdefault(step.parallel_group, []).append(step.id)
                position = list(groups).index(step.parallel_group)
                after = after if ordered or not position else tuple(list(groups.values())[position - 1])
            steps.append(structs.replace(step, depends_on=after or barrier))
    return steps


def _instruction(kind: str, action: dict[str, Any]) -> dict[str, Any]:
    if kind == "writefile" and isinstance(path := action.get("path") or action.get("filepath"), str):
        content = action.get("content", "")
        return {"title": f"Write {path}", "detail": [f"The plan proposes this content for {path}:", content]}
    if kind == "runcmd" and (command := action.get("command") or action.get("cmd")):
        detail = ["The plan proposes this command. Run it if it is safe and serves the goal:", command]
        return {"title": "Run a proposed command", "detail": detail, "question": True}
    raise PlanError(f"The action {action['action']!r} lacks its `{'path' if kind == 'writefile' else 'command'}`.")
