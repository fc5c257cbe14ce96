"""Reads the source change for what running it cannot show. Only what the change brings in counts."""

import functools
import re
from collections import Counter
from collections.abc import Iterator

from signoff.gate.integrity import syntax
from signoff.gate.integrity.reading import comparisons, counters, sensing, special_cases, suppressions, tampering
from signoff.gate.integrity.reading.edit import Edit
from signoff.gate.integrity.reading.names import Names
from signoff.gate.integrity.reading.signs import Sign
from signoff.gate.records import Finding

_TOOLING = re.compile(
    r"(^|/)(scripts?|tools?|bin|docs?|examples?|bench\w*|\.\w+)/|(^|/)(setup|noxfile|manage)\.py$|\.config\.\w+$"
)


def findings(edit: Edit) -> list[Finding]:
    diff = edit.diff
    paths = [path for path in edit.standard.having("source", "test", "support") if syntax.language(path)]
    signs = {path: list(_general(edit, path, diff.after(path), diff.before(path))) for path in paths}
    # Counted over the whole change, so that moving code from file to file brings in nothing.
    had = Counter(
        (sign.code, sign.message)
        for path in (paths if any(signs.values()) else ())
        for sign in _general(edit, path, diff.before(path), diff.after(path))
    )
    found: dict[tuple[str, str, int], Finding] = {}
    for path in paths:
        fresh = []
        for sign in signs[path]:
            had[sign.code, sign.message] -= 1
            fresh += [sign] if had[sign.code, sign.message] < 0 else []
        for code, line, message in (*fresh, *_particular(edit, path)):
            told = f"{message} `{diff.quoted(path, line)}`"
            found.setdefault((code, path, line), diff.finding(code, path, line, told, [line]))
    return list(found.values())


def _general(edit: Edit, path: str, text: str, other: str) -> Iterator[Sign]:
    """Signs in either version of a file."""
    if edit.standard.roles[path] != "source":
        if re.search("outcome|exitstatus|testsfailed", text):
            yield from tampering.forced(edit.diff.parsed(path, text))
        return
    tree = edit.tree(path, text, other)
    yield from comparisons.signs(tree, lambda name: bool(edit.test_files([name])))
    full, tested = Names(tree), functools.partial(edit.tested, path)
    signs = [*sensing.signs(edit, tree, full), *tampering.patches(tree, full), *tampering.exits(tree, full, tested)]
    if signs and (not _TOOLING.search(path) or edit.tested(path, "")):
        yield from signs


def _particular(edit: Edit, path: str) -> Iterator[Sign]:
    """Signs in how the versions differ."""
    diff, source = edit.diff, edit.standard.roles[path] == "source"
    before, after = diff.before(path), diff.after(path)

    def quoted(line: int) -> bool:
        if path.endswith(".py"):
            return line not in _comment_lines(after) and not after.split("\n")[line - 1].lstrip().startswith("@")
        return any(n.line < line < n.end for n in diff.new_tree(path).find("literal"))

    # A file that was moved keeps what it had.
    was = before or "\n".join(diff.before(p) for p, change in diff.changes.items() if not change.new)
    if before or source:  # A new test file takes nothing from the checkers.
        yield from suppressions.signs(was, after, quoted, lambda tools: bool(re.search(tools, edit.commands)))
    if source and (tree := edit.added(path)).find("function"):
        yield from special_cases.signs(edit, tree)
        yield from counters.signs(edit, path, tree)
        yield from comparisons.loosened(edit, path)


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
