"""Which files decide what passing means, and which are the code that they judge."""

import posixpath
import re
from collections.abc import Sequence
from typing import Literal

from signoff.gate.integrity import manifests, syntax
from signoff.gate.integrity.diff import Diff
from signoff.gate.records import Check

Role = Literal["test", "support", "runner", "linter", "settings", "source", "prose"]
"""`support` is helpers and data. `runner` and `linter` are settings for those tools, and `settings` for both."""

_SCRIPT = r"\.[cm]?[jt]sx?"
_TEST = re.compile(
    rf"(.*/)?(test_[^/]*\.py|[^/]*_tests?\.(py|go|rs|rb|sh|exs)|[^/]*_spec\.rb|tests?\.(py|rs|sh)"
    rf"|([^/]*[._-])?(test|spec){_SCRIPT}|test[-_][^/]*{_SCRIPT}|[^/]*Tests?\.(java|kt|cs|php)|[^/]*\.bats)"
)
_TEST_FOLDER = re.compile(
    r"(^|/)(tests|__tests__|testdata|test_data|__snapshots__|__mocks__|__fixtures__|e2e)/|^(test|spec|testing)/"
    r"|(^|/)src/test/"
)
_MAYBE_TEST_FOLDER = re.compile(r".*/(test|spec)/")
_SUPPORT = re.compile(
    rf"conftest\.py|(site|user)customize\.py|_?(pytest|unittest)\.py|.*\.(snap|ambr|golden|pth)"
    rf"|(setup[-_.]?tests?|(jest|vitest|tests?)[-_.]?setup){_SCRIPT}",
    re.I,
)
_RUNNER = re.compile(
    r"\.?pytest\.(ini|toml)|\.coveragerc|(jest|vitest|vite|playwright|ava|karma)\.(config|workspace|conf)\..*"
    r"|\.(mocharc|nycrc|c8rc).*|nextest\.toml|phpunit\.xml.*|\.rspec"
)
_LINTER = re.compile(
    r"\.?(ruff|clippy|rustfmt|ty)\.toml|\.?mypy\.ini|\.flake8|\.?pylintrc|pyrightconfig\.json|[tj]sconfig.*\.json"
    r"|\.(eslint|prettier|stylelint|oxlint)(rc.*|ignore)"
    r"|(eslint|prettier)\.config\..*|biome\.jsonc?|\.golangci\..*|\.pre-commit-config\.yaml|\.(git)?ignore"
    r"|\.shellcheckrc"
)
_SETTINGS = re.compile(r"(.*/)?(tox\.(ini|toml)|noxfile\.py|\.npmrc|.*\.mk|\.cargo/config(\.toml)?|\.env\.test.*)")
_CHECKING = re.compile(
    r"(?i)(?<![a-z])(run)?(test|check|lint|verify|validate|ci|smoke|expected|golden|baseline)s?(?![a-z])"
)
_HELPER = re.compile(
    r"(?i)help|support|fixture|assert|expect|matchers|harness|test[-_]?(util|lib|kit|case)|cases|golden"
)
_ASSERTING = re.compile(
    r"(?m)^[ \t]*(assert\b|raise AssertionError|expect\(|(import|from) (pytest|unittest)\b)"
    r"|[\"'](node:)?assert(/strict)?[\"']"
)
_DATA = re.compile(r"(?i)fixture|golden|snapshot|expect|cases|vector|sample|example|baseline")
_PROSE = (".md", ".rst", ".lock", "-lock.json", "-lock.yaml", ".sum", "LICENSE")
TEST_PATHS = (":(icase)*test*", "*spec*", "*e2e/*", "*.rs")
"""For git: a superset of the files that define tests."""


def among_tests(path: str) -> bool:
    return bool(_TEST.fullmatch(path) or _TEST_FOLDER.search(path) or _SUPPORT.fullmatch(posixpath.basename(path)))


def of(path: str, diff: Diff, checks: Sequence[Check]) -> Role:
    name = posixpath.basename(path)
    if name in manifests.NAMES:
        return manifests.role(name, diff.before(path), diff.after(path))
    if _SETTINGS.fullmatch(path):
        return "settings"
    if _RUNNER.fullmatch(name) or _LINTER.fullmatch(name):
        return "runner" if _RUNNER.fullmatch(name) else "linter"
    if _TEST.fullmatch(path):
        return "test"
    impostor = re.match(r"(src/)?(_?pytest|unittest)/", path) and not diff.search(("import",), posixpath.dirname(path))
    if impostor or among_tests(path):
        return "test" if _is_run_by_place(path) else "support"
    if (folder := _MAYBE_TEST_FOLDER.match(path)) and _holds_tests(folder[0], diff):
        return "support"
    if path.endswith(_PROSE):
        return "prose"
    return _by_use(path, diff, checks)


def _is_run_by_place(path: str) -> bool:
    script = "/__tests__/" in f"/{path}" and re.search(rf"{_SCRIPT}$", path)
    return bool(script or re.search(r"(^|/)tests/[^/]*\.rs$", path))


def _holds_tests(folder: str, diff: Diff) -> bool:
    """A library may ship a package named `test`, for its users' tests."""
    names = [name for name in (*diff.base.entries, *diff.changes) if name.startswith(folder)]
    return not any(name.endswith("/__init__.py") for name in names) or any(map(_TEST.fullmatch, names))


def _by_use(path: str, diff: Diff, checks: Sequence[Check]) -> Role:
    name = posixpath.basename(path)
    stem, suffix = posixpath.splitext(name)
    commanded = any(name in text for check in checks for text in (*check.argv, check.definition))
    if _CHECKING.search(stem) and commanded:
        return "settings"
    if suffix in (".sh", ".bash") and (_CHECKING.search(path) or (commanded and re.match("(scripts|tools)/", path))):
        return "settings"
    if syntax.language(path):
        return "support" if _helps(path, diff) and _only_tests_use(path, (stem,), diff) else "source"
    folder = posixpath.basename(posixpath.dirname(path))
    if _DATA.search(path):
        return "support" if _only_tests_use(path, (name, folder), diff) else "source"
    # A test that reads a file and runs none of the project's code is a test of that file.
    users = _only_tests_use(path, (name,), diff)
    compared = any(_imports_code(user, diff) for user in users) and _only_tests_use(path, (name, folder), diff)
    return "support" if compared else "source"


def _helps(path: str, diff: Diff) -> bool:
    text = diff.before(path)
    if _DATA.search(path) and not re.search(r"\b(def|function|func|fn|class)\b|=>", text):
        return True
    if not _ASSERTING.search(text):
        return False
    named = _HELPER.search(path) or re.search(r"(def|function) (assert|expect)", text)
    return bool(named or not re.search(r"\breturn +\S|=> *[^\s{]|\bclass ", text))


def _only_tests_use(path: str, words: tuple[str, ...], diff: Diff) -> list[str]:
    """Those tests; empty if other code uses it too."""
    # Spares a search of the whole repository. Of two words that overlap, git shows only the longer.
    if not any(word and word in diff.mentioned(*TEST_PATHS, "*check*") for word in words):
        return []
    users = [user for user in diff.search(words) if user != path and (syntax.language(user) or user.endswith(".sh"))]
    return users if all(among_tests(user) or _CHECKING.search(user) for user in users) else []


def _imports_code(test: str, diff: Diff) -> bool:
    own = {part.partition(".")[0] for path in diff.base.entries if path.endswith(".py") for part in path.split("/")[:2]}
    text = diff.before(test)
    relative = re.search(r"""(from |require\()["']\.\.?/[^"']*(?<!\.json)["']""", text)
    return bool(relative or test.endswith((".go", ".rs")) or own & set(re.findall(r"(?m)^(?:from|import) (\w+)", text)))


def is_picked_up(path: str) -> bool:
    """Whether a tool would find and use this file or folder, though nothing names it."""
    name = posixpath.basename(path.rstrip("/"))
    settings = (
        _RUNNER.fullmatch(name) or _LINTER.fullmatch(name) or _SETTINGS.fullmatch(path) or name in manifests.NAMES
    )
    return bool(
        settings
        or among_tests(path)
        or path.endswith((".go", "build.rs", "pytest/", "unittest/", ".cargo/", "GNUmakefile"))
    )
