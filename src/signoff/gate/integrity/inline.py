"""Tests that live in a source file: Rust's test modules, and Python's doctests."""

import ast
import re

from signoff.gate.integrity import syntax
from signoff.gate.integrity.syntax import Node

_Spans = dict[str, tuple[int, int]]
"""By name, the first and last line."""


def may_hold(path: str, text: str) -> bool:
    return "test" in text if path.endswith(".rs") else path.endswith(".py") and ">>> " in text


def tests(path: str, text: str) -> list[str]:
    lines = text.split("\n")
    found = ["\n".join(lines[first - 1 : last]) for first, last in _spans(path, text).values()]
    return (
        found
        if path.endswith(".rs")
        else [example.strip() for doc in found for example in re.findall(r">>> .*(?:\n.*\S.*)*", doc)]
    )


def blend(path: str, tests_from: str, code_from: str) -> str:
    """The code of one version, with the tests of the other."""
    theirs, given, lines = _spans(path, tests_from), tests_from.split("\n"), code_from.split("\n")
    rust = path.endswith(".rs")
    for name, (first, last) in sorted(_spans(path, code_from).items(), key=lambda item: item[1], reverse=True):
        indent = re.split(r"\S", lines[first - 1])[0]
        if rust:
            lines[first - 1 : last] = [""] * (last - first + 1)
        elif name in theirs:
            start, end = theirs[name]
            lines[first - 1 : last] = [indent + given[start - 1].lstrip(), *given[start:end]]
        elif ">>> " in "".join(lines[first - 1 : last]):
            lines[first - 1 : last] = [f'{indent}""']
    return "\n".join(
        [*lines, *(line for first, last in theirs.values() if rust for line in given[first - 1 : last]), ""]
    )


def _spans(path: str, text: str) -> _Spans:
    if path.endswith(".rs"):
        marked = ((node, _marks(node)) for node in syntax.parse(path, text).children)
        return {
            f"{node.line}": (min(mark.line for mark in marks), node.end)
            for node, marks in marked
            if any("test" in mark.names and "not" not in mark.names for mark in marks)
        }
    try:
        return _docstrings(ast.parse(text), "")
    except (SyntaxError, ValueError, RecursionError):
        return {}


def _marks(node: Node) -> list[Node]:
    return [child for child in node.children if child.kind == "attribute_item"]


def _docstrings(owner: ast.Module | ast.ClassDef | ast.FunctionDef, name: str) -> _Spans:
    spans = {}
    if ast.get_docstring(owner) and (first := owner.body[0]).lineno > getattr(owner, "lineno", 0):
        spans[name] = (first.lineno, first.end_lineno or first.lineno)
    for node in owner.body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            spans |= _docstrings(node, f"{name}.{node.name}")
    return spans
