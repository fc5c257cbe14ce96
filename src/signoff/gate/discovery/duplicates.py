"""A suite that is declared twice runs once."""

import re
from collections.abc import Iterator

from msgspec import structs

from signoff.config.project import FILE
from signoff.gate.discovery import package, purposes
from signoff.gate.discovery.survey import Survey, reached
from signoff.gate.records import ROOT, Check

_TOOLS = {
    r"\b(py\.?test|unittest|tox)\b": ("python", ("pytest", "unittest", "tox")),
    r"\bruff(?: check\b|(?! format))": ("python", ("ruff",)),
    r"\bmypy\b": ("python", ("mypy",)),
    r"\bpyright\b": ("python", ("pyright",)),
    r"\bcargo (\+\S+ )?(test|nextest run)\b": ("cargo", ("test", "check")),
    r"\bcargo (\+\S+ )?clippy\b": ("cargo", ("clippy",)),
    r"\b(go test|gotestsum)\b.*\./\.\.\.": ("go", ("test",)),
    r"\bgo vet\b.*\./\.\.\.": ("go", ("vet",)),
}
# A call that runs elsewhere, whose failure is passed over, or that only names the tool, stands for nothing.
_NO_CALL = (
    r"\bcd |\|\||^[@+]*-|\b(install|add|echo|printf|rm|which)\b| -C |--(prefix|cwd|dir|filter|workspace|version)\b"
)
# The folders of a path say nothing of what is called, as in `/opt/install/bin/pytest` or `.tox/py/bin/lint`.
_FOLDERS = r"""(?<![^\s'"])[^\s'"-]\S{,300}/(?=\w)"""


def resolve(survey: Survey) -> dict[str, Check]:
    checks = dict(survey.checks)

    def cover(id: str, by: list[str]) -> None:
        checks[id] = structs.replace(checks[id], automatic=False, covered_by=tuple(by))

    # Among recipes, one such as `test-docs` is a side line when another ecosystem declares the main one.
    recipes = {id: check for id, check in checks.items() if id.startswith(("make:", "just:")) and check.automatic}
    served = {check.purpose for check in checks.values() if check.automatic and check.id not in recipes}
    for check in recipes.values():
        if (
            check.id not in survey.named
            and check.purpose in served
            and check.id.partition(":")[2] not in purposes.PLAIN
        ):
            cover(check.id, [])
    # What only calls other checks gives way to them, since they can be skipped and run side by side.
    for id, named in survey.parts.items():
        parts = [part.rstrip("?") for part in named if not part.endswith("?") or part[:-1] in checks]
        if id in checks and checks[id].automatic and parts and all(_can_part(checks[id], checks.get(p)) for p in parts):
            cover(id, parts)
    by_folder: dict[str, dict[str, dict[str, str]]] = {}
    for check in checks.values():
        kind, _, name = check.id.partition(":")
        by_folder.setdefault(check.workspace, {}).setdefault(kind.partition("@")[0], {})[name] = check.id
    # Otherwise the caller runs, since it has the project's own options.
    for id in sorted(checks, key=lambda id: checks[id].source != FILE):
        if checks[id].automatic and checks[id].purpose in purposes.CHECKING:
            for other in reached(id, lambda caller: _calls(survey, checks[caller], by_folder))[1:]:
                kinds = purposes.CHECKING if checks[id].purpose == "test" else ("lint", "typecheck")
                if checks[other].automatic and checks[other].purpose in kinds and other not in survey.named:
                    cover(other, [id])
                elif checks[other].pinned and checks[other].source != checks[id].source and not checks[other].automatic:
                    cover(other, [*checks[other].covered_by, id])  # So that a change to it is a finding.
    return checks


def _can_part(whole: Check, part: Check | None) -> bool:
    """A build is not required for the goal that the others are."""
    return bool(part and part != whole and part.automatic and (part.purpose == "build") == (whole.purpose == "build"))


def _calls(survey: Survey, check: Check, by_folder: dict[str, dict[str, dict[str, str]]]) -> Iterator[str]:
    """`by_folder` has the ids by workspace, ecosystem and name."""
    scripts = by_folder[check.workspace].get("package", {})

    def among(ecosystem: str, names: tuple[str, ...], everywhere: bool) -> Iterator[str]:
        members = survey.members.get(ecosystem, []) if everywhere and check.workspace == ROOT else []
        tables = (by_folder.get(folder, {}).get(ecosystem, {}) for folder in (check.workspace, *members))
        return (table[name] for table in tables for name in names if name in table)

    lines = (line for line in survey.texts[check.id].splitlines() if not re.search(r"\bcd |\|\|", line))
    for command in (command.strip() for line in lines for command in re.split(r"&&|;", line)):
        everywhere = package.EVERYWHERE.fullmatch(command.lstrip("@"))
        if everywhere:
            yield from among("package", (everywhere[everywhere.lastindex or 0],), True)
        command = re.sub(_FOLDERS, "", command)
        if everywhere or re.search(_NO_CALL, command.replace("--workspace ", "").removesuffix("--workspace")):
            continue
        yield from (scripts[name] for name in package.called(command, scripts))
        for tool, words in re.findall(r"\b(make|just) (.*)", command):
            yield from among(tool, tuple(words.split()), False)
        for pattern, (ecosystem, names) in _TOOLS.items():
            if re.search(pattern, command):
                yield from among(ecosystem, names, bool(re.search(r"--(workspace|all)(?![\w-])", command)))
