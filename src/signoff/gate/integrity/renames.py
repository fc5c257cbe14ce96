"""Carries the base's tests across a rename or move in the code, so that they still test what they did."""

import posixpath
import re
import sys
from collections import Counter
from collections.abc import Collection

from signoff.gate.integrity import manifests, syntax
from signoff.gate.integrity.diff import Diff
from signoff.gate.integrity.syntax import Node

_WORD = re.compile(r"\w+")


class Renames:
    def __init__(self, diff: Diff, sources: Collection[str], tests: Collection[str]) -> None:
        self._diff = diff
        old = {path: _defined(path, diff.old_tree(path)) for path in sources if diff.changes[path].old}
        new = {path: _defined(path, diff.new_tree(path)) for path in sources if diff.changes[path].new}
        self._left = {name for path, names in old.items() for name in names.keys() - new.get(path, {}).keys()}
        """Names that are no longer where they were."""
        self._homes = {word for path in sources for word in _place(path)}
        before, after = (
            {name: shape for names in side.values() for name, shape in names.items()} for side in (old, new)
        )
        gone, fresh = before.keys() - after.keys(), after.keys() - before.keys()
        was_code, is_code = (
            {str(node.value) for path in side for node in tree(path).find("function", "class")}
            for side, tree in ((old, diff.old_tree), (new, diff.new_tree))
        )
        self._modules = (was_code - is_code) & {word for path in new for word in _place(path)}
        """Names of a function or class that is gone, while the module that was called after it stays."""
        gone |= self._modules
        lines = {line.strip() for path in tests for line in diff.after(path).split("\n")}
        blanked = {
            re.sub(rf"\b{name}\b", "\0", line): name for line in lines for name in fresh & set(_WORD.findall(line))
        }
        votes = Counter(
            (name, blanked[blank])
            for path in tests
            for line in diff.before(path).split("\n")
            for name in gone & set(_WORD.findall(line))
            if (blank := re.sub(rf"\b{name}\b", "\0", line.strip())) in blanked
        )
        # A constant with another value is another expectation, whatever its name.
        self._names = {was: now for (was, now), _ in reversed(votes.most_common()) if before[was] == after[now]}
        for path in diff.changes.keys() - tests:
            if posixpath.basename(path) in manifests.NAMES or path in sources:
                was, now = manifests.version(diff.before(path)), manifests.version(diff.after(path))
                if was and now and was != now and was.count(".") > 1:
                    self._names[was] = now

    def applied(self, path: str) -> str:
        """The base's text of a test file, in the change's names."""
        text = self._diff.before(path)
        if self._names:
            pattern = "|".join(map(re.escape, self._names))
            kept = set(self._diff.after(path).split("\n"))
            text = re.sub(rf"(?<!\w)({pattern})(?!\w)", lambda found: self._renamed(found, kept), text)
        if not syntax.language(path):
            return text
        lines, theirs = text.split("\n"), self._diff.after(path).split("\n")
        imports = _imports(self._diff.new_tree(path))
        offered = [node for node in imports if _words(node) & self._homes]
        moved = self._left | {self._names[name] for name in self._left & self._names.keys()}
        for node in reversed(_imports(self._diff.parsed(path, text))):
            # The standard library moves its names too.
            standard = path.endswith(".py") and _is_standard(node)
            offers = filter(_is_standard, imports) if standard else offered
            instead = [other for other in offers if _bound(other) & _bound(node)]
            # The names must be the same ones: `import fake as add` is no move.
            same = _symbols(node) <= {symbol for other in instead for symbol in _symbols(other)}
            if not ((standard or _words(node) & moved) and same):  # But `require` may have become `import`.
                instead = [
                    other
                    for other in imports
                    if other.kind != node.kind and _words(other) ^ _words(node) == {"require"}
                ]
            if instead:
                lines[node.line - 1 : node.end] = [
                    line for other in instead for line in theirs[other.line - 1 : other.end]
                ]
        return "\n".join(lines)

    def _renamed(self, found: re.Match[str], kept: set[str]) -> str:
        """`kept` are the lines that the change's version of the file has."""
        if found[0] in self._modules:
            text, (start, end) = found.string, found.span()
            left, right = text[text.rfind("\n", 0, start) + 1 : start], text[end : end + 500].partition("\n")[0]
            if left.endswith("/") or right.startswith((".", " import ")) or left + found[0] + right in kept:
                return found[0]
        return self._names[found[0]]


def mends_only_imports(diff: Diff, path: str, module: str) -> bool:
    """Whether a test file merely stops taking names from `module`, which belongs to Python or stands in for it."""
    top = module.partition(".")[0]
    own = any(top in _place(name)[:2] for name in diff.base.entries if name.endswith(".py"))
    if not ((top in sys.stdlib_module_names and not own) or ("compat" in module and "compat" not in path)):
        return False
    trees = diff.old_tree(path), diff.new_tree(path)
    was, now = ([node.shape for node in tree.children if node.kind != "import"] for tree in trees)
    old, new = (
        {str(one.children[0].value): (node.value, one.value) for node in _imports(tree) for one in node.find("alias")}
        for tree in trees
    )
    moved = {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
    return was == now and all(name in old and old[name][0] == module for name in moved)


def _place(path: str) -> list[str]:
    return _WORD.findall(posixpath.splitext(path)[0])


def _defined(path: str, tree: Node) -> dict[str, int]:
    """What tests may know a file's code by. For a constant, with the shape of its value."""
    names = dict.fromkeys(_place(path), 0)
    constants = syntax.constants(tree)
    names |= {name: value.shape for name, value in constants.items() if not value.names and value.literals}
    for node in tree.find("function", "class", "assign"):
        own = [node.children[0].value] if node.kind == "assign" else [node.value]
        for name in (*own, *(node.children[0].names if node.kind == "function" else ())):
            if _WORD.fullmatch(str(name)) and (
                node.kind != "assign" or node.children[0].kind == "member" or name in constants
            ):
                names.setdefault(str(name), 0)
    return names


def _imports(tree: Node) -> list[Node]:
    return [
        node
        for node in tree.children
        if node.kind == "import" or (node.kind == "assign" and node.children[1].dotted.startswith("require"))
    ]


def _is_standard(node: Node) -> bool:
    return str(node.value).partition(".")[0] in sys.stdlib_module_names


def _words(node: Node) -> set[str]:
    return {word for part in node.walk() for word in _WORD.findall(str(part.value))}


def _bound(node: Node) -> set[str]:
    return (node.children[0] if node.kind == "assign" else node).names


def _symbols(node: Node) -> set[object]:
    aliases = node.find("alias")
    return {(str(alias.value).rpartition(".")[2], *alias.names) for alias in aliases} or {*_bound(node)}
