"""What a working tree requires now, and the key under which each receipt is kept."""

import os
from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct, structs

from signoff.config.project import FILE
from signoff.errors import SignoffError
from signoff.gate.options import Options
from signoff.gate.records import Check, Diagnostic, Finding
from signoff.gate.snapshot import Snapshot, identity
from signoff.gate.state import State, digest, place
from signoff.gate.toolchain import Toolchain
from signoff.git import Repository


class Demand(Struct, frozen=True, array_like=True, gc=False):
    check: Check
    command: str
    content: str
    near: bool
    """Its own workspace has changed."""


class Selection(Struct, frozen=True):
    snapshot: str
    demands: tuple[Demand, ...]
    variables: tuple[str, ...]
    findings: tuple[Finding, ...]
    diagnostics: tuple[Diagnostic, ...]
    known_failures: tuple[str, ...]


class Task(Struct, frozen=True, gc=False):
    """A required check, with digests of all that its receipt is bound to."""

    check: Check
    command: str
    content: str
    environment: str
    key: str
    near: bool = False


class Plan(NamedTuple):
    id: str
    """Of the snapshot's content, whatever is committed and wherever it lies."""
    snapshot: Snapshot
    tasks: dict[str, Task]
    """By id, each after those that it depends on."""
    findings: tuple[Finding, ...]
    """About the checks themselves."""
    diagnostics: tuple[Diagnostic, ...]
    known_failures: frozenset[str]
    toolchain: Toolchain


def make(repo: Repository, state: State, options: Options, snapshot: Snapshot, accepted: Collection[str]) -> Plan:
    def select() -> Selection:
        from signoff.gate.selection import Reading

        return Reading(repo, state, snapshot, accepted, options.checks).select(options)

    asked = digest(options.goal, options.checks, options.everything, sorted(accepted))
    key = f"{snapshot.base}:{identity(snapshot.changes)}:{asked}"
    selection = state.latest(f"selection:{place(repo)}", key, Selection, select)
    # An agent's slip is for the agent to mend; a person's is wrong use.
    for diagnostic in selection.diagnostics if repo.trusted else ():
        if diagnostic.code == "invalid-settings":
            raise SignoffError(f"{FILE}: {diagnostic.message}")
    toolchain = Toolchain(repo, state, options.env(repo), selection.variables)
    tasks: dict[str, Task] = {}
    for demand in selection.demands:
        check, command, content = demand.check, demand.command, demand.content
        if check.unittest and not check.launcher and not toolchain.find("pytest", check.workspace):
            named = check.id in options.checks or any(check.id in other.check.depends for other in selection.demands)
            id = check.id if named else check.id.removesuffix("pytest") + "unittest"
            check = structs.replace(check, id=id, argv=check.unittest)
        environment = toolchain.identity(check)
        if check.inputs or check.depends:
            inputs = sorted((os.fsencode(path), id) for path, id in toolchain.inputs(check).items())
            needs = [tasks[need] for need in check.depends if need in tasks]
            content = digest(content, inputs, [(need.command, need.content) for need in needs])
            environment = digest(environment, [need.environment for need in needs])
        tasks[check.id] = Task(check, command, content, environment, digest(command, content, environment), demand.near)
    known = frozenset((*selection.known_failures, *options.known_failures))
    return Plan(selection.snapshot, snapshot, tasks, selection.findings, selection.diagnostics, known, toolchain)
