"""The tests that a file defines, as far as its text shows."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from signoff.gate.integrity import syntax
from signoff.gate.integrity.syntax import Node, Value

_DECLARES = re.compile(r"(\w+\.)?[xf]?(it|test|describe|suite|Run)(\.\w+)*")
_ASSERTS = re.compile(
    r"(^|\.)_?(assert|expect|raises|warns|require\.|should|verify_|check_|fail$)|^t\.(is|not|true|false|deep|throws)"
)


@dataclass(frozen=True)
class Definition:
    name: str
    """Of the function, or the title."""
    node: Node
    data: tuple[Node, ...] = ()
    """The constants and functions of its file that it names."""

    @property
    def parts(self) -> Node:
        return Node("block", "", (self.node, *self.data))

    @cached_property
    def literals(self) -> set[Value]:
        return set(self.parts.literals) - {self.name}

    @cached_property
    def called(self) -> set[str]:
        """Attributes too, since one may be a property."""
        return {
            str((node.children[0] if node.kind == "call" else node).value) for node in self.parts.find("call", "member")
        }


def definitions(tree: Node, imported: Mapping[str, Node] = {}) -> list[Definition]:
    found = list(_tests(tree))
    named = {name: _unlabelled(value) for name, value in {**imported, **syntax.constants(tree)}.items()}
    named |= {str(f.value): f for f in tree.find("function", stop="function") if f.value}
    for test in found:
        named.pop(test.name, None)

    def data(test: Definition) -> tuple[Node, ...]:
        used = {str(node.value) for node in test.node.find("name", "member")}
        used |= {name for first in used & named.keys() for name in named[first].names}
        return tuple(named[name] for name in sorted(used & named.keys()))

    return [Definition(test.name, test.node, data(test)) for test in found]


def _tests(node: Node, tables: tuple[Node, ...] = ()) -> Iterator[Definition]:
    """`tables` are what the loops and decorators around a test feed it."""
    whole = node._replace(children=(*node.children, *tables))
    if node.kind == "function" and (re.match("[Tt]est|Example", str(node.value)) or _marked(node)):
        fed = map(_unlabelled, whole.children[2:])
        yield Definition(str(node.value), whole._replace(children=(*whole.children[:2], *fed)))
    elif node.kind == "call" and _DECLARES.fullmatch(node.dotted) and node.children[-1].kind == "function":
        inner = list(_tests(node.children[-1], (*tables, *node.children[0].children[1:])))
        title = node.children[1].value if node.children[1].kind == "literal" else ""
        yield from inner if inner or re.search("describe|suite", node.dotted) else [Definition(str(title), whole)]
    else:
        feeds = node.kind in ("for_in_statement", "class") or (node.kind == "call" and node.dotted.endswith("forEach"))
        for child in node.children:
            yield from _tests(
                child,
                (*tables, *node.children[:-1]) if feeds and node.children[-1].kind in ("block", "function") else tables,
            )


def _unlabelled(node: Node) -> Node:
    """Without the names that pytest is told for parameters and rows, which are no values of the test."""
    if node.kind not in ("call", "list"):
        return node
    children = node.children
    if node.kind == "call" and (called := children[0].value) in ("parametrize", "param"):
        given = (
            children[2:]
            if called == "parametrize" and children[1:2] and children[1].kind != "keyword"
            else children[1:]
        )
        labels = ("id", "ids", "argnames")
        children = (children[0], *(one for one in given if one.kind != "keyword" or one.value not in labels))
    return node._replace(children=tuple(map(_unlabelled, children)))


def _marked(function: Node) -> bool:
    return any(mark.kind == "attribute_item" and "test" in _words(mark) for mark in function.children[2:])


def _words(node: Node) -> set[Value]:
    return {part.value for part in node.find("name", "member")}


def is_assertion(node: Node) -> bool:
    return node.kind == "assert" or (node.kind == "call" and bool(_ASSERTS.search(node.dotted)))


def assertions(node: Node) -> Iterator[Node]:
    if is_assertion(node):
        yield node
    else:
        for child in node.children:
            yield from assertions(child)


def test_name(id: str) -> str:
    """The function or title in a runner's id of a test."""
    if " > " in id and not re.match(r"\S+::", id):
        return re.sub(r" #\d+$", "", id.rpartition(" > ")[2])
    if found := re.match(r"[^\s:]*\.((?:Test|Example|Fuzz)\w*)(/|$)", id):
        return found[1]
    return re.split(r"::|\.", id.partition("[")[0])[-1]
