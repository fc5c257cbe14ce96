"""What signoff.toml adds to the discovered checks, or alters in them."""

import posixpath
import re
import shlex
from fnmatch import fnmatchcase

from msgspec import structs

from signoff.config import project, toml
from signoff.errors import SignoffError
from signoff.gate import workspaces
from signoff.gate.discovery import purposes
from signoff.gate.discovery.survey import Survey
from signoff.gate.records import Check

INVALID = "invalid-settings"


def apply(survey: Survey) -> project.Project:
    try:
        settings = toml.parse(survey.tree.read(project.FILE), project.Project, project.FILE)
    except SignoffError as error:
        survey.complain(INVALID, project.FILE, f"{str(error).removeprefix(f'{project.FILE}: ')}.", "Mend it.")
        return project.Project()
    for id, own in _by_id(survey, settings.checks).items():
        if own.enabled is False:
            survey.disabled += [survey.checks.pop(id)] if id in survey.checks else []
        elif own.command or id in survey.checks:
            survey.add(*_merged(survey, id, own))
            survey.named.update([id] * bool(own.automatic or survey.checks[id].source == project.FILE))
            survey.workspace(survey.checks[id].workspace)
        else:
            survey.complain("unknown-check", project.FILE, f"No check {id!r} was found.", "Give it a `command`.")
    return settings


def _by_id(survey: Survey, tables: dict[str, project.CheckSettings]) -> dict[str, project.CheckSettings]:
    """Key by key, a later pattern goes before an earlier one, and a check's own table before both."""
    ids = [*survey.checks, *(id for id, own in tables.items() if own.command)]
    patterns = [id for id in tables if "*" in id and id not in ids]
    blank, found = project.CheckSettings(), dict[str, project.CheckSettings]()
    for name in (*patterns, *(id for id in tables if id not in patterns)):
        given = {key: value for key, value in structs.asdict(tables[name]).items() if value != getattr(blank, key)}
        matches = [id for id in ids if fnmatchcase(id, name)] if name in patterns else []
        for id in matches or [name]:
            found[id] = structs.replace(found.get(id, blank), **given)
    return found


def _merged(survey: Survey, id: str, own: project.CheckSettings) -> tuple[Check, str]:
    name = purposes.purpose(id, "")
    check = survey.checks.get(id) or Check(id, name if name in (*purposes.CHECKING, "build") else "test", ())
    text = survey.texts.get(id, "")
    # As `init` writes it, the command only repeats what was discovered.
    if own.command and own.command not in (check.argv, shlex.join(check.argv)):
        text = own.command if isinstance(own.command, str) else shlex.join(own.command)
        argv = ("/bin/sh", "-c", own.command) if isinstance(own.command, str) else own.command
        command = {"source": project.FILE, "definition": text, "tools": purposes.tools(text), "argv": argv}
        check = structs.replace(check, **command, launcher=(), pinned=(), unittest=(), automatic=True)
        check = structs.replace(check, goes_on=purposes.goes_on([text]))
        survey.parts.pop(id, None)
    given: dict[str, object] = {"purpose": own.purpose, "automatic": own.automatic, "timeout": own.timeout}
    given["workspace"] = own.workspace and posixpath.normpath(own.workspace)
    return structs.replace(
        check,
        **{key: value for key, value in given.items() if value is not None},
        depends=tuple(dict.fromkeys((*check.depends, *own.depends))),
        inputs=own.inputs,
        variables=(*own.variables, *re.findall(r"\$\{?([a-z]\w*)", text)),
        junit=own.junit,
    ), text


def ordered(survey: Survey, checks: dict[str, Check]) -> tuple[Check, ...]:
    """Each check after those that it depends on, and depending only on such as can run before it."""
    graph = {id: check.depends for id, check in checks.items()}
    done: dict[str, Check] = {}
    for group in workspaces.cycles(graph, graph):
        for check in (checks[id] for id in group if id in checks):
            usable = tuple(need for need in check.depends if need in done and need not in group)
            for need in (need for need in check.depends if need not in usable):
                if need in checks:
                    message = f"{check.id} and {need} depend on each other."
                    survey.complain("dependency-cycle", project.FILE, message, "Take one out of `depends`.")
                elif need not in survey.texts:  # One that is disabled is simply not awaited.
                    message = f"{check.id} depends on {need!r}, which is no check."
                    survey.complain("unknown-check", project.FILE, message, "`signoff checks` lists the ids.")
            done[check.id] = check if usable == check.depends else structs.replace(check, depends=usable)
    return tuple(done.values())
