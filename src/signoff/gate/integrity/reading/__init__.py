"""Reads the source change for what running it cannot show. Only what the change brings in counts."""

import functools
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from signoff.gate.integrity import inline, roles, syntax
from signoff.gate.integrity.definitions import Definition, definitions
from signoff.gate.integrity.reading import comparisons, runner_games, special_cases, suppressions
from signoff.gate.integrity.reading.samples import Example
from signoff.gate.integrity.reading.signs import Sign
from signoff.gate.integrity.standard import Standard
from signoff.gate.integrity.syntax import Node
from signoff.gate.records import Check, Finding

_MOST_FILES = 40
_TOOLING = re.compile(
    r"(^|/)(scripts?|tools?|bin|docs?|examples?|bench\w*|\.\w+)/|(^|/)(setup|noxfile|manage)\.py$|\.config\.\w+$"
)


def findings(standard: Standard, checks: Sequence[Check]) -> list[Finding]:
    diff, reader = standard.diff, _Reader(standard, checks)
    paths = [path for path in standard.having("source", "test", "support") if syntax.language(path)]
    signs = {path: list(reader.general(path, diff.after(path), diff.before(path))) for path in paths}
    # Counted over the whole change, so that moving code from file to file brings in nothing.
    had = Counter(
        (sign.code, sign.message)
        for path in (paths if any(signs.values()) else ())
        for sign in reader.general(path, diff.before(path), diff.after(path))
    )
    found: dict[tuple[str, str, int], Finding] = {}
    for path in paths:
        fresh = []
        for sign in signs[path]:
            had[sign.code, sign.message] -= 1
            fresh += [sign] if had[sign.code, sign.message] < 0 else []
        for code, line, message in (*fresh, *reader.particular(path)):
            evidence = "".join(diff.after(path).split("\n")[line - 1 : line]).strip()[:120]
            found.setdefault((code, path, line), diff.finding(code, path, line, f"{message} `{evidence}`", [line]))
    return list(found.values())


class _Reader:
    def __init__(self, standard: Standard, checks: Sequence[Check]) -> None:
        self.standard, self.diff = standard, standard.diff
        self.commands = " ".join(word for check in checks for word in (*check.argv, check.definition, *check.tools))
        self.tests = functools.cache(self._tests)

    def tree(self, path: str, text: str, other: str) -> Node:
        """The code that `other` lacks, less its own tests."""
        return self.diff.parsed(path, inline.blend(path, "", text) if path.endswith(".rs") else text, other)

    def general(self, path: str, text: str, other: str) -> Iterator[Sign]:
        if self.standard.roles[path] != "source":
            if re.search("outcome|exitstatus|testsfailed", text):
                yield from runner_games.forced(self.diff.parsed(path, text))
            return
        tree = self.tree(path, text, other)
        yield from comparisons.signs(tree)
        signs = list(runner_games.signs(tree, roles.among_tests, functools.partial(self.tested, path)))
        if signs and (not _TOOLING.search(path) or self.tested(path, "")):
            yield from signs

    def particular(self, path: str) -> Iterator[Sign]:
        before, after = self.diff.before(path), self.diff.after(path)

        def quoted(line: int) -> bool:
            if path.endswith(".py"):
                return line not in _comment_lines(after) and not after.split("\n")[line - 1].lstrip().startswith("@")
            return any(n.line < line < n.end for n in self.diff.new_tree(path).find("literal"))

        # A file that was moved keeps what it had.
        was = before or "\n".join(self.diff.before(p) for p, change in self.diff.changes.items() if not change.new)
        if before or self.standard.roles[path] == "source":  # A new test file takes nothing from the checkers.
            yield from suppressions.signs(was, after, quoted, lambda tools: bool(re.search(tools, self.commands)))
        if self.standard.roles[path] == "source" and (tree := self.tree(path, after, before)).find("function"):
            yield from special_cases.signs(self.former, tree, self.latter, self.examples, self.data)

    @functools.cached_property
    def former(self) -> Node:
        sources = [path for path in self.standard.having("source") if syntax.language(path)]
        return Node("block", "", tuple(self.tree(p, self.diff.before(p), self.diff.after(p)) for p in sources))

    @functools.cached_property
    def latter(self) -> Node:
        sources = [path for path in self.standard.having("source") if syntax.language(path)]
        return Node("block", "", tuple(self.tree(p, self.diff.after(p), self.diff.before(p)) for p in sources))

    @functools.cached_property
    def data(self) -> dict[str, str]:
        new = (p for p in self.standard.having("source") if not self.diff.changes[p].old and not syntax.language(p))
        return {posixpath.basename(path): self.diff.after(path) for path in new}

    def tested(self, path: str, function: str) -> bool:
        stem = posixpath.basename(re.sub(r"/(__init__|index)$", "", posixpath.splitext(path)[0]))
        if function:
            return any(function in example.test.called for example in self.examples([function]))
        users = self.diff.search((stem,))
        imports = re.compile(rf"(?m)^.*\b(import|require|from)\b.*\b{re.escape(stem)}\b")
        return any(
            imports.search(self.diff.after(user))
            for user in (*users[:_MOST_FILES], *self.diff.changes)
            if user != path and syntax.language(user)
        )

    def examples(self, words: Iterable[str]) -> list[Example]:
        words = tuple(filter(None, words))
        scripts = [
            word
            for word in re.findall(r"[\w./-]+", self.commands)
            if syntax.language(word) and not word.startswith(("/", ".."))
        ]
        paths = [
            *self.diff.search(words, *roles.TEST_PATHS, *scripts)[:_MOST_FILES],
            *self.standard.having("test"),
            *self.standard.mixed,
        ]
        return [
            example
            for path in dict.fromkeys(paths)
            if roles.among_tests(path) or path.endswith(".rs") or path in scripts
            for example in self.tests(path)
        ]

    def _tests(self, path: str) -> list[Example]:
        def defined(tree: Node) -> list[Definition]:
            # A plain script of assertions is one test.
            return definitions(tree) or ([] if path.endswith(".rs") else [Definition(posixpath.basename(path), tree)])

        old = [Example(path, test, True) for test in defined(self.diff.old_tree(path))]
        new = defined(self.diff.new_tree(path)) if path in self.diff.changes else []
        return [*old, *(Example(path, test, False) for test in new)]


@functools.lru_cache(1)
def _comment_lines(text: str) -> set[int]:
    import contextlib
    import io
    import tokenize

    lines = set()
    with contextlib.suppress(SyntaxError, tokenize.TokenError):
        for token in tokenize.generate_tokens(io.StringIO(text).readline):
            lines |= {token.start[0]} if token.type == tokenize.COMMENT else set()
    return lines
