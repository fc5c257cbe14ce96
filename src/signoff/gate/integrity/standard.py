"""The standard that a change is held to: the base's tests, helpers, data, settings and scripts."""

import posixpath
import re
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

from signoff.gate.integrity import inline, manifests, roles, syntax
from signoff.gate.integrity.diff import Diff
from signoff.gate.integrity.renames import Renames
from signoff.gate.integrity.syntax import Node
from signoff.gate.records import Check

FOR_TESTS = ("test", "support", "runner", "settings")
FOR_LINTERS = ("linter", "settings")
_GLOBAL = re.compile(r"(?m)^ *global \w|^(?:export )?(?:let|var) \w|^\w[\w :]* = (?:\[\]|\{\}|False|None|set\(\));?$")
_PATCHING = re.compile(
    r"(.*\.)?(setattr|start|assign|defineProperty|exec|reload|setdefault|update|putenv|insert|register|Setenv)"
)


class Overlay(NamedTuple):
    paths: tuple[str, ...] = ()
    """Files that are taken from the other side."""
    texts: tuple[tuple[str, str], ...] = ()
    """Files that are made from both sides."""


class Standard:
    def __init__(self, diff: Diff, checks: Sequence[Check]) -> None:
        self.diff, self._checks = diff, checks
        self.roles = {path: roles.of(path, diff, checks) for path in diff.changes}
        if (
            self.having("prose")
            and any(">>> " in diff.before(path) for path in self.having("prose"))
            and self._doctests
        ):
            self.roles |= {path: "test" for path in self.having("prose") if ">>> " in diff.before(path)}

    def having(self, *wanted: str) -> list[str]:
        return sorted(path for path, role in self.roles.items() if role in wanted)

    @cached_property
    def _doctests(self) -> bool:
        commanded = any("doctest" in text for check in self._checks for text in (*check.argv, check.definition))
        return commanded or bool(self.diff.search(("doctest", "DocTestSuite"), "*.toml", "*.ini", "*.cfg", "*test*.py"))

    @cached_property
    def mixed(self) -> list[str]:
        """Source files whose own tests changed."""
        before, after = self.diff.before, self.diff.after
        holders = [path for path in self.having("source") if inline.may_hold(path, before(path) + after(path))]
        holders = [path for path in holders if path.endswith(".rs") or self._doctests]
        return [path for path in holders if inline.tests(path, before(path)) != inline.tests(path, after(path))]

    @cached_property
    def renames(self) -> Renames:
        return Renames(self.diff, self.having("source"), [*self.having("test", "support"), *self.mixed])

    def old_text(self, path: str) -> str:
        return self.renames.applied(path) if path in self.roles else self.diff.before(path)

    def of_base(self, kinds: Collection[str]) -> Overlay:
        """What to lay over the change's code."""
        paths, texts = self.having(*kinds), {}
        for path in paths:
            before = self.diff.before(path)
            if blended := manifests.blend(posixpath.basename(path), before, self.diff.after(path)):
                texts[path] = blended
            elif self.roles[path] in ("test", "support") and "\ufffd" not in before and self.old_text(path) != before:
                texts[path] = self.old_text(path)
        for path in self.mixed if "test" in kinds else ():
            if self.diff.after(path):
                texts[path] = inline.blend(path, self.old_text(path), self.diff.after(path))
        paths += self._examples_gone() if "test" in kinds else ()
        return Overlay(tuple(path for path in paths if path not in texts), tuple(texts.items()))

    def _examples_gone(self) -> list[str]:
        """The base's tests may link to them, or import them from where they were."""
        gone = (path for path in self.having("source") if not self.diff.changes[path].new)
        return [path for path in gone if re.search(r"(^|/)(docs?|examples?)/", path)]

    def of_change(self) -> Overlay:
        """What to lay over the base's code."""
        before, after = self.diff.before, self.diff.after
        texts = [(path, inline.blend(path, after(path), before(path))) for path in self.mixed if before(path)]
        return Overlay(tuple(self.having(*FOR_TESTS)), tuple(texts))

    @cached_property
    def affected(self) -> list[str] | None:
        """The base's test files whose meaning may have changed; None for all."""
        tests = self.having("test")
        if self.having("runner", "settings") or any(map(self._reaches_out, tests)) or (tests and self._gains_state()):
            return None
        support = [
            path
            for path in self.having("support")
            if self.diff.changes[path].old or syntax.language(path) or path.endswith(".pth")
        ]
        if any(
            self.diff.old_tree(path).shape != self.diff.new_tree(path).shape
            or not syntax.language(path)
            or not self.diff.changes[path].old
            for path in support
        ):
            return None
        old = [path for path in (*tests, *self.mixed) if self.diff.changes[path].old]
        stems = tuple(posixpath.splitext(posixpath.basename(path))[0] for path in old if path in tests)
        return sorted({*old, *filter(roles.among_tests, self.diff.search(stems, *roles.TEST_PATHS))})

    def _gains_state(self) -> bool:
        """Whether the code has a new global variable, which one test could set for another."""
        for path in self.having("source"):
            before, after = self.diff.before(path), self.diff.after(path)
            if syntax.language(path) and len(_GLOBAL.findall(after)) > len(_GLOBAL.findall(before)):
                return True
        return False

    def _reaches_out(self, path: str) -> bool:
        """Whether a test file newly does something that could change the outcome of other files' tests."""
        if path.endswith(".go"):
            return any(word in self.diff.after(path) for word in ("func init(", "func TestMain("))
        old = {node.shape for node in _effects(self.diff.old_tree(path))}
        return any(node.shape not in old for node in _effects(self.diff.new_tree(path)))


def _effects(tree: Node) -> list[Node]:
    imported = {name.partition(".")[0] for node in tree.find("import") for name in node.names}
    imported |= {name for name, value in syntax.constants(tree).items() if value.dotted == "require"}
    assigned = [
        n
        for n in tree.find("assign")
        if n.children[0].kind != "name" and n.children[0].names & imported and n.children[0].kind in ("member", "index")
    ]
    called = [
        n
        for n in tree.find("call")
        if _PATCHING.fullmatch(n.dotted)
        and not n.dotted.startswith("monkeypatch.")
        and (n.dotted in ("setattr", "exec") or n.dotted.partition(".")[0] in imported | {"Object"})
    ]
    plugins = [
        n
        for n in tree.find("assign", "keyword")
        if n.value in ("autouse", "scope") or n.children[0].value == "pytest_plugins"
    ]
    return [*assigned, *called, *plugins]
