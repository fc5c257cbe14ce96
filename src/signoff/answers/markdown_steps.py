"""Steps written as Markdown: under "Step N" headings, as a table, or as one list."""

import re
import textwrap
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from signoff.answers import fields
from signoff.answers.plan import PlanError, check_count
from signoff.text import COLOURS

_DIGITS = "一二三四五六七八九"
_CHINESE_NUMBER = re.compile(rf"(步骤|任务|阶段|第|^#* *)([{_DIGITS}]|十[{_DIGITS}]?)(?=[步阶和、，,：:）)\s]|$)", re.M)
_STEP = re.compile(
    r"[^\w\n]*(?:(?:step|task|phase|步骤|任务|阶段)\s*(\d+)(?![\d]|\.\d)|第\s*(\d+)\s*(?:步|阶段))[\s:：.、)）—–-]*(.*)",
    re.I,
)
_NUMBERED = re.compile(r"(\d+)[.)、]\s*(.*)")
_PLAN_HEADING = re.compile(r"(?<!next )\b(plan|steps|tasks|to-?do)\b|计划|(?<!后续)步骤", re.I)
_ONLY_PLAN_HEADING = re.compile(r"(?:\w+ )?(?:plan|steps|tasks)|\w{0,2}(?:计划|步骤)", re.I)
_ASIDE = re.compile(r"\b(notes?|risks?|questions?|assumptions?|caveats?)\W*$|(注意|注意事项|风险|假设|备注)\W*$", re.I)
_MARKER = re.compile(r"^\s*(?:(?:[-*+]|\d+[.)])\s+)?(?:\[[ xX]\]\s+)?")
_FIELD = re.compile(r"([^:：]{1,30})[:：]\**\s*(.*)")
_AFTER = re.compile(r" ?[(（](?:depends on|after|依赖)[:：]?\s*+((?:steps? |步骤|第)?\s*\d[^()（）]*)[)）]", re.I)
_LISTS = ("acceptance", "artifacts", "alternatives", "checks")


class _Section(NamedTuple):
    number: str | None
    lines: list[str]
    """The first is the title."""


def tree(text: str) -> SyntaxTreeNode:
    return SyntaxTreeNode(MarkdownIt().enable("table").disable(["html_block", "inline"]).parse(text))


def _normalised(text: str) -> str:
    """Without the numbers, spaces and colours that come from a chat or a terminal, and that Markdown does not know."""

    def digits(found: re.Match[str]) -> str:
        is_label = found[1].strip("# ") or found.string[found.end() :].startswith("、")
        number = 10 * found[2].startswith("十") + _DIGITS.find(found[2][-1]) + 1
        return f"{found[1]}{number}" if is_label else found[0]

    text = COLOURS.sub("", text.replace("\xa0", " "))
    return re.sub(r"(?m)^(\d+)(?:[、．）]|\ufe0f?\u20e3)[ \t]*", r"\1. ", _CHINESE_NUMBER.sub(digits, text))


def steps(text: str) -> list[dict[str, Any]]:
    """A step follows the one before it, unless it says what it depends on, or has a parallel group."""
    text = _normalised(text)
    document, lines = tree(text), text.split("\n")
    numbered = _headed(document, lines, _NUMBERED)
    if any(_ONLY_PLAN_HEADING.fullmatch(section.lines[0]) for section in numbered):  # They are chapters.
        numbered = []
    sections = _headed(document, lines, _STEP) or _tabled(document) or numbered or _listed(document, lines)
    check_count(len(sections))
    numbers = [section.number for section in sections]
    keeps_numbers = None not in numbers and (len(set(numbers)) > 1 or len(numbers) == 1)
    found: list[dict[str, Any]] = []
    for position, section in enumerate(sections, 1):
        step = {"id": section.number if keeps_numbers else str(position), **_fields(section.lines)}
        if found and not {"depends_on", "parallel_group"} & step.keys():
            group = found[-1].get("parallel_group")
            step["depends_on"] = [
                s["id"] for s in found if s is found[-1] or (group and s.get("parallel_group") == group)
            ]
        found.append(step)
    return found


def _headed(document: SyntaxTreeNode, lines: list[str], pattern: re.Pattern[str]) -> list[_Section]:
    sections: list[_Section] = []
    level: str | None = None  # Of the heading whose section is open.
    for node in document.children:
        start, end = node.map or (0, 0)
        first, *rest = node.children[0].content.split("\n") if node.type in ("heading", "paragraph") else [""]
        found = _opened(first, pattern)
        is_subheading = node.type == "heading" and level is not None and level != "p" and node.tag > level
        if found and not is_subheading and (node.type == "heading" or level in (None, "p")):
            sections.append(found)
            level = node.tag
            for line in rest:  # Steps on consecutive lines are one paragraph.
                if following := _opened(line, pattern):
                    sections.append(following)
                else:
                    sections[-1].lines.append(line)
        elif node.type == "heading" and not is_subheading:
            level = None
        elif level:
            sections[-1].lines.extend(lines[start:end])
    return sections


def _opened(line: str, pattern: re.Pattern[str]) -> _Section | None:
    if not (found := pattern.fullmatch(line.replace("**", "").strip())):
        return None
    number, title = (group for group in found.groups() if group is not None)
    return _Section(number, [title])


def _tabled(document: SyntaxTreeNode) -> list[_Section]:
    """The rows of the first table that has a column of ids and one of titles."""
    for table in (node for node in document.children if node.type == "table"):
        head, *rows = ([cell.children[0].content for cell in row.children] for row in table.walk() if row.type == "tr")
        names = ["id" if name == "#" else fields.FIELDS.get(fields.key(name)) for name in head]
        if "id" in names and "title" in names:
            own = names.index("id"), names.index("title")
            others = [at for at in range(len(head)) if at not in own]
            return [_Section(row[own[0]], [row[own[1]], *(f"{head[at]}: {row[at]}" for at in others)]) for row in rows]
    return []


def _listed(document: SyntaxTreeNode, lines: list[str]) -> list[_Section]:
    lists: list[tuple[str, bool, list[_Section]]] = []
    lead_in = ""
    for node in document.children:
        start, end = node.map or (0, 0)
        if not node.type.endswith("_list"):
            lead_in = node.children[0].content if node.type in ("heading", "paragraph") else lead_in
            continue
        ordered = node.type == "ordered_list"
        items = [_Section(item.info or None, lines[slice(*item.map or (0, 0))]) for item in node.children]
        goes_on = lists and lists[-1][1] and (items[0].number or "0") == str(int(lists[-1][2][-1].number or 0) + 1)
        if goes_on:
            lists[-1][2].extend(items)
        elif lists and lists[-1][1] and not ordered and (node.previous_sibling or node).type == "ordered_list":
            lists[-1][2][-1].lines.extend(lines[start:end])  # Details that were not indented far enough.
        else:
            lists.append((lead_in, ordered, items))
    lists = [found for found in lists if not _ASIDE.search(found[0][-40:]) and not _only_asks(found[2])]
    lists = [found for found in lists if _PLAN_HEADING.search(found[0])] or lists
    lists = [found for found in lists if found[1]] or lists
    if len(lists) > 1:
        raise PlanError('The text has several lists, and any could be the steps. Put a "Steps" heading over one only.')
    return lists[0][2] if lists else []


def _only_asks(items: list[_Section]) -> bool:
    return all(item.lines[0].rstrip("* ").endswith(("?", "？")) for item in items)


def _fields(lines: list[str]) -> dict[str, Any]:
    title = _MARKER.sub("", lines[0], 1).replace("**", "").strip()
    step: dict[str, Any] = {}
    if after := _AFTER.search(title):
        title, step["depends_on"] = title.replace(after[0], ""), after[1]
    detail: list[str] = []
    open_list: list[str] | None = None
    in_code = False
    for line in lines[1:]:
        in_code ^= line.lstrip().startswith("```")
        text = _MARKER.sub("", line, 1).strip()
        found = None if in_code else _FIELD.fullmatch(text)
        name = fields.FIELDS.get(fields.key(found[1])) if found else None
        if found and name and name not in ("id", "detail", "title", "question"):
            open_list = step.setdefault(name, []) if name in _LISTS and not found[2] else None
            if open_list is None:
                step[name] = found[2]
        elif open_list is not None and text and text != line.strip():
            open_list.append(text)
        else:
            open_list = None if text else open_list
            detail.append(line)
    if "depends_on" in step:
        step["depends_on"] = _numbers(step["depends_on"])
    return {"title": title, "detail": textwrap.dedent("\n".join(detail)).strip(), **step}


def _numbers(text: str) -> str:
    """From "Steps 1-3 and 5 (the schema)" to "1,2,3, 5"."""
    text = re.sub(r"(?i)[(（][^()（）]*[)）]|\b(?:step|task|phase)s?\b|步骤?|任务|阶段|第|[.。]\B|[#—]", "", text)
    text = re.sub(r"\band\b|[和&]", ",", text)
    return re.sub(r"\b(\d\d?) ?[-–~] ?(\d\d?)\b", _spelt_out, text, count=10)


def _spelt_out(span: re.Match[str]) -> str:
    return ",".join(map(str, range(int(span[1]), int(span[2]) + 1))) or span[0]
