"""Turns loosely written fields into a plan's records."""

import difflib
import json
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import msgspec

from signoff.answers.plan import Iterating, PlanError, StepSpec
from signoff.text import encodable

_SPELLINGS = {
    "id": "id stepid step 编号 序号 步骤",
    "title": "title name task 标题 名称 任务",
    "detail": "detail details description instructions summary 详情 说明 描述",
    "acceptance": "acceptance acceptancecriteria criteria donewhen 验收 验收标准",
    "depends_on": "dependson depends dependencies deps after requires needs prerequisites blockedby 依赖 前置",
    "parallel_group": "parallelgroup 并行组",
    "importance": "importance priority 重要性 优先级",
    "review": "review 审核",
    "artifacts": "artifacts artefacts 产物",
    "alternatives": "alternatives 备选 备选方案",
    "agent": "agent",
    "role": "role 角色",
    "checks": "checks",
    "question": "question",
}
FIELDS = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_RESULTS = ("status", "reviewedby", "marks")
"""An exported plan has these too."""
_ITERATING = {"iterations": "iterations", "finalacceptance": "final_acceptance", "autodecision": "auto_decision"}
_WORDS = {"高": "high", "中": "medium", "低": "low", "yes": "true", "是": "true", "no": "false", "否": "false"}
_NOTHING = ("", "none", "n/a", "-", "无")


def key(text: str) -> str:
    return re.sub(r"[\W_]", "", text).lower()


def word(text: str) -> str:
    """A one-word answer, without its emphasis or full stop, in plain lower-case letters."""
    return unicodedata.normalize("NFKC", text).lower().strip().strip("*`.。!")


def without_thinking(answer: str) -> str:
    """Some models put their reasoning first, with drafts that are not their answer."""
    return answer.partition("</think>")[2] if answer.lstrip().startswith("<think>") else answer


def keyed(given: Mapping[str, Any]) -> dict[str, Any]:
    return {key(name): value for name, value in given.items() if value is not None}


def step(given: object, number: int) -> tuple[StepSpec, bool]:
    """The step, and whether it said what it depends on."""
    if isinstance(given, str):
        given = {"title": given}
    if not isinstance(given, dict):
        raise PlanError(f"Step {number} must be an object or a line of text, not {_text(given)[:50]}.")
    fields: dict[str, Any] = {}
    others = []
    for name, value in given.items():
        if value is None or key(name) in _RESULTS:
            continue
        if key(name) in FIELDS and FIELDS[key(name)] not in fields:
            fields[FIELDS[key(name)]] = value
        elif key(name) not in FIELDS and (meant := difflib.get_close_matches(key(name)[:40], FIELDS, 1, 0.85)):
            raise PlanError(f"Step {number} has the field {name!r}. Did you mean {FIELDS[meant[0]]!r}?")
        else:
            others.append(f"{name}: {_text(value)}")
    if "title" not in fields and " " in _text(fields.get("id", "")):  # {"step": "Parse the rows"}
        fields["title"] = fields.pop("id")
    name = _text(fields.get("id", "")) or str(number)
    detail = "\n".join(filter(None, [*_lines(fields.get("detail", ())), *others]))
    if not (title := _text(fields.get("title", "")) or detail.partition("\n")[0]):
        raise PlanError(f"Step {name!r} has no title.")
    clean: dict[str, Any] = {"id": name, "title": title, "detail": detail}
    clean |= {field: _lines(fields[field]) for field in ("acceptance", "alternatives") if field in fields}
    clean |= {field: _names(fields[field]) for field in ("depends_on", "artifacts", "checks") if field in fields}
    clean |= {field: _text(fields[field]) or None for field in ("parallel_group", "agent", "role") if field in fields}
    clean |= {field: said for field in ("importance", "review", "question") if (said := _word(fields.get(field, "")))}
    try:
        return msgspec.convert(clean, StepSpec, strict=False), "depends_on" in fields
    except msgspec.ValidationError as error:
        raise PlanError(f"Step {name!r}: {error}") from None


def iterating(given: Mapping[str, Any]) -> Iterating | None:
    """What a plan, or a block of its own, says. Beside other keys, `iterations` is part of some example."""
    given = keyed(given)
    found = {_ITERATING[name]: value for name, value in given.items() if name in _ITERATING}
    if isinstance(inner := given.get("plan"), dict) and not found:
        return iterating(inner)
    if found.keys() == {"iterations"} and len(given) > 1 and not given.keys() & {"steps", "tasks", "plan", "action"}:
        return None
    clean = {
        name: "\n".join(_lines(value)) if name == "final_acceptance" else _word(value) for name, value in found.items()
    }
    try:
        return msgspec.convert(clean, Iterating, strict=False) if clean else None
    except msgspec.ValidationError as error:
        raise PlanError(f"The iterations block: {error}") from None


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return encodable(text).replace("\0", "").strip()


def _word(value: object) -> str:
    return _WORDS.get(said := word(_text(value)), said)


def _lines(value: object) -> list[str]:
    return list(filter(None, map(_text, value if isinstance(value, list | tuple) else [value])))


def _names(value: object) -> list[str]:
    names = _lines(re.split("[,，、;；]", value) if isinstance(value, str) else value)
    return [name.strip("`") for name in names if not (isinstance(value, str) and name.lower() in _NOTHING)]
