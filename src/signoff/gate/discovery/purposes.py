"""What a script, target or recipe is for, and whether it may run without being named."""

import re
from collections.abc import Iterable, Mapping

CHECKING = ("test", "lint", "typecheck")
HARMLESS = (*CHECKING, "build", "other")
_BY_NAME = {
    "deploy": "deploy publish release upload push prepublish prepublishonly version",
    "clean": "clean distclean reset purge",
    "watch": "watch",
    "serve": "serve server dev start preview ui debug storybook",
    "fix": "fix write update upgrade",
    "format": "format fmt prettier",
    "typecheck": "typecheck types type tsc mypy pyright typing typechecks",
    "lint": "lint eslint ruff clippy vet flake8 pylint stylelint",
    "test": "test tests pytest unittest unittests unit jest vitest",
    "build": "build compile",
}
_REST = r"[^\n;&|]*"
_BY_TEXT = {
    "deploy": rf"\b(npm|pnpm|yarn|cargo|uv|poetry|hatch|changeset) publish\b(?!{_REST}--dry-run)|\btwine upload"
    r"|\b(git|docker) push|\bkubectl apply|\bterraform apply|\b(wrangler|vercel|netlify|firebase|gh-deploy) deploy",
    "clean": r"\bgit (clean|reset|checkout|stash)\b",
    "watch": rf"--watch(All)?\b(?![= ]false)|\b(nodemon|watchexec|ptw|cargo watch|vitest (watch|dev))\b"
    rf"|\b(tsc|mocha|rollup|vitest)\b{_REST} -w\b",
    "serve": r"\b(vite|next|nuxt|astro|webpack) (dev|serve|start|preview)\b|\brunserver\b|\bcypress open|--ui\b",
    "fix": rf"--fix\b(?![-=](dry|false))|--apply\b|--update-?[sS]napshots?\b|--snapshot-update|\bpre-commit run"
    rf"|\b(jest|vitest)\b{_REST} (-u|--update)\b",
    "format": rf"--write\b|\b(prettier|gofmt|goimports|gofumpt)\b{_REST} -\w?w\b|\bgo fmt\b"
    rf"|(?:^|[;&|]\s*|run |-m |/)(black|isort|ruff format|cargo fmt|dprint fmt|deno fmt)\b(?!{_REST}(--check|--diff))",
}
_RUNNER = r"\b(pytest|unittest|jest|vitest|mocha|ava|tox|--test|(go|cargo|npm|pnpm|yarn|bun)( run)? test)\b"
_TRIFLE = r"#|(cd|echo|printf|rm|mkdir|touch|export|source|\.) [^;|]*$"
PLAIN = {"test", "tests", "lint", "typecheck", "type-check", "check-types", "build", "check"}
_SPECIAL = r"e2e|integration|cov|bench|perf|browser|docker|staged|smoke|live|slow|all|ci$|^(pre|post|_|install|setup)"


def purpose(name: str, text: str) -> str:
    words = set(re.split(r"[^a-z0-9]+", name.lower()))
    named = next((kind for kind, names in _BY_NAME.items() if words.intersection(names.split())), None)
    if named == "format" and (words & {"check", "lint", "test"} or re.search(r"--check\b|--list-different", text)):
        named = "lint"
    if not named and "check" in words:
        named = "test" if re.search(_RUNNER, text) else "lint"
    if named not in (*CHECKING, "build"):
        return named or "other"
    return next((kind for kind, pattern in _BY_TEXT.items() if re.search(pattern, text, re.MULTILINE)), named)


def automatic(purposes: Mapping[str, str]) -> set[str]:
    """Of one manifest's names: the plain ones, and variants such as `test:unit` where the purpose has no plain one."""
    usable = {name: kind for name, kind in purposes.items() if kind in (*CHECKING, "build")}
    plain = {name for name in usable if name.lower() in PLAIN}
    served = {"build", *(usable[name] for name in plain if name != "check")}
    rest = (name for name, kind in usable.items() if kind not in served or re.search("format|fmt|prettier", name))
    # `lint:ci` is the project's way to check where `lint` fixes, and likewise where `test` watches.
    stand_ins = {name for name in usable if name[-2:] == "ci" and name[:-3] in PLAIN & purposes.keys() - usable.keys()}
    return plain | stand_ins | {name for name in rest if not re.search(_SPECIAL, name.lower())}


def goes_on(lines: Iterable[str]) -> bool:
    """Whether lines that each end the whole when they fail may have more to do after their tests."""
    commands = (command.strip("@+-( \t") for line in lines for command in line.split("&&"))
    weighty = [command for command in commands if command and not re.match(_TRIFLE, command)]
    runs_tests = [bool(re.search(_RUNNER, command) and not re.search(r"\binstall\b", command)) for command in weighty]
    return len(weighty) > 1 and (any(runs_tests[:-1]) or not runs_tests[-1])


def tools(text: str) -> tuple[str, ...]:
    """The words of shell text that stand where a program would."""
    words = re.findall(r"""(?:^|[;&|(]|\brun |\bexec )[ \t@+-]*(?:\w+=\S* +)*["']?([\w./+-]+)""", text, re.MULTILINE)
    return tuple(dict.fromkeys(word for word in words if word[0] == "/" or "/" not in word))
