"""One small tree for every language, so that each rule is written once."""

import os
from collections.abc import Iterator
from typing import NamedTuple

LANGUAGES = {
    ".py": "python",
    **dict.fromkeys((".js", ".mjs", ".cjs", ".jsx"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
    ".go": "go",
    ".rs": "rust",
}
Value = str | float


class Node(NamedTuple):
    """The kinds that rules know, with their value and children. Any other keeps its grammar's name.

    literal (number or text); flag ("true", "false", "null"); name (it); member (the attribute; the object);
    call (callee, arguments...); index (object, key); list; map (pairs); pair (key, value); and; or; not;
    compare (operator; left, right); branch (condition, block, other block?); block; return; raise; assert;
    assign (target, value); function (name; parameters, block, decorators...); class (name); import (module; names).
    """

    kind: str
    value: Value = ""
    children: tuple["Node", ...] = ()
    line: int = 0
    end: int = 0

    def walk(self, *, stop: str = "") -> Iterator["Node"]:
        """This node and all below it, in order; not below nodes of kind `stop`."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            if node.kind != stop or node is self:
                stack += reversed(node.children)

    def find(self, *kinds: str, stop: str = "") -> list["Node"]:
        return [node for node in self.walk(stop=stop) if node.kind in kinds]

    @property
    def dotted(self) -> str:
        """`a.b.c` for a name with attributes; calls on the way are passed over."""
        if self.kind == "member":
            return f"{self.children[0].dotted}.{self.value}"
        return self.children[0].dotted if self.kind == "call" else str(self.value) if self.kind == "name" else ""

    @property
    def shape(self) -> int:
        """Equal for code that differs only in layout, comments and place."""
        return hash(tuple((node.kind, node.value, len(node.children)) for node in self.walk()))

    @property
    def literals(self) -> list[Value]:
        return [node.value for node in self.find("literal")]

    @property
    def names(self) -> set[str]:
        return {str(node.value) for node in self.find("name")}


EMPTY = Node("block")


def bounded(number: float) -> Value:
    """Text for a number that rules could not reckon with, such as infinity or a cipher's modulus."""
    return number if abs(number) < 1e300 else hex(number) if isinstance(number, int) else repr(number)


def language(path: str) -> str | None:
    return LANGUAGES.get(os.path.splitext(path)[1])


def parse(path: str, text: str, unless_in: str = "") -> Node:
    """Empty for an unknown language, a minified bundle or a broken file. It leaves out functions of `unless_in`."""
    if not text or not (name := language(path)) or (name == "javascript" and _is_minified(text)):
        return EMPTY
    try:
        if name == "python":
            from signoff.gate.integrity.syntax import python

            return python.parse(text, unless_in)
        from signoff.gate.integrity.syntax import grammars

        return grammars.parse(name, text, unless_in)
    except (SyntaxError, ValueError, RecursionError):
        return EMPTY


def _is_minified(text: str) -> bool:
    """Reading one takes half a minute for each two megabytes."""
    return len(text) > max(50_000, 500 * text.count("\n"))


def constants(tree: Node) -> dict[str, Node]:
    """What each name outside all functions is given."""
    pairs = (node.children for node in tree.find("assign", stop="function"))
    return {str(target.value): value for target, value in pairs if target.kind == "name"}
