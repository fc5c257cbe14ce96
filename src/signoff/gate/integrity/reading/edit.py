"""What a change does to the source, and the tests that reach it."""

import fnmatch
import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from signoff.gate.integrity import inline, roles, syntax
from signoff.gate.integrity.definitions import Definition, definitions
from signoff.gate.integrity.reading.samples import Example
from signoff.gate.integrity.standard import Standard
from signoff.gate.integrity.syntax import Node
from signoff.gate.records import Check

_MOST_FILES = 40


class Edit:
    def __init__(self, standard: Standard, checks: Sequence[Check]) -> None:
        self.standard, self.diff = standard, standard.diff
        self.commands = " ".join(word for check in checks for word in (*check.argv, check.definition, *check.tools))
        self.sources = [path for path in standard.having("source") if syntax.language(path)]
        self.tests = functools.cache(self._tests)

    def tree(self, path: str, text: str, other: str) -> Node:
        """The code that `other` lacks, less its own tests."""
        return self.diff.parsed(path, inline.blend(path, "", text) if path.endswith(".rs") else text, other)

    def added(self, path: str) -> Node:
        return self.tree(path, self.diff.after(path), self.diff.before(path))

    @functools.cached_property
    def former(self) -> Node:
        return Node("block", "", tuple(self.tree(p, self.diff.before(p), self.diff.after(p)) for p in self.sources))

    @functools.cached_property
    def latter(self) -> Node:
        return Node("block", "", tuple(map(self.added, self.sources)))

    @functools.cached_property
    def data(self) -> dict[str, str]:
        """The text of each new data file."""
        new = (p for p in self.standard.having("source") if not self.diff.changes[p].old and p not in self.sources)
        return {path: self.diff.after(path) for path in new}

    def tested(self, path: str, function: str) -> bool:
        """Whether tests use a function, or for "" the file."""
        if function:
            return any(function in example.test.called for example in self.examples([function]))
        imports = re.compile(rf"(?m)^.*\b(import|require|from)\b.*\b{re.escape(module(path))}\b")
        return any(
            imports.search(self.diff.after(user))
            for user in (*self.diff.search((module(path),))[:_MOST_FILES], *self.diff.changes)
            if user != path and syntax.language(user)
        )

    def is_test_path(self, text: str) -> bool:
        """Also for a pattern that finds nothing but the tests' files."""
        if "*" not in text:
            return roles.among_tests(text)
        found = fnmatch.filter(self.diff.base.entries, f"*{text}") if re.search(r"\w\w.*\*|\*\w\w", text) else []
        return bool(found) and all(map(roles.among_tests, found)) and not text.endswith((".py", ".js", ".ts"))

    def test_files(self, words: Iterable[str]) -> list[str]:
        """Those of the base that have any of these words."""
        named = re.findall(r"[\w./-]+", self.commands)
        scripts = [word for word in named if syntax.language(word) and not word.startswith(("/", ".."))]
        paths = self.diff.search(tuple(filter(None, words)), *roles.TEST_PATHS, *scripts)[:_MOST_FILES]
        return [path for path in paths if roles.among_tests(path) or path.endswith(".rs") or path in scripts]

    def examples(self, words: Iterable[str]) -> list[Example]:
        paths = [*self.test_files(words), *self.standard.having("test"), *self.standard.mixed]
        return [example for path in dict.fromkeys(paths) for example in self.tests(path)]

    def _tests(self, path: str) -> list[Example]:
        def defined(tree: Node) -> list[Definition]:
            # A plain script of assertions is one test.
            found = definitions(tree, self._borrowed(path, tree))
            return found or ([] if path.endswith(".rs") else [Definition(posixpath.basename(path), tree)])

        old = [Example(path, test, True) for test in defined(self.diff.old_tree(path))]
        new = defined(self.diff.new_tree(path)) if path in self.diff.changes else []
        return [*old, *(Example(path, test, False) for test in new)]

    def _borrowed(self, path: str, tree: Node) -> dict[str, Node]:
        """The constants that a test file imports from the base's helpers."""
        found: dict[str, Node] = {}
        for node in (node for node in tree.children if node.kind == "import"):
            helpers = self._helpers.get(re.split(r"[./]", re.sub(r"\.[cm]?[jt]sx?$", "", str(node.value)))[-1], [])
            if helper := max(helpers, key=lambda one: len(posixpath.commonprefix([one, path])), default=None):
                constants = syntax.constants(self.diff.old_tree(helper))
                found |= {name: constants[name] for name in node.names & constants.keys()}
        return found

    @functools.cached_property
    def _helpers(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.diff.base.entries:
            if re.search("test|spec|fixture", path) and syntax.language(path) and roles.among_tests(path):
                found[module(path)].append(path)
        return found


def module(path: str) -> str:
    """The word by which a file is imported."""
    return posixpath.basename(re.sub(r"/(__init__|index)$", "", posixpath.splitext(path)[0]))
