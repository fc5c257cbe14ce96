"""From a snapshot to the checks that it requires. All here depends on content alone, and so is cached."""

import contextlib
from collections.abc import Collection, Iterator
from functools import cached_property

from msgspec import structs

from signoff.errors import SignoffError
from signoff.gate import demands, discovery, references, workspaces
from signoff.gate.discovery import Discovery
from signoff.gate.options import Options
from signoff.gate.planning import Demand, Selection
from signoff.gate.records import ROOT, Check, no_such_check
from signoff.gate.snapshot import Snapshot, identity
from signoff.gate.state import State, digest, place
from signoff.gate.tree import Commit, Tree
from signoff.git import Repository

_PURPOSES = {"verify": ("test", "lint", "typecheck", "other"), "build": ("build",)}


class Reading:
    """What a snapshot and its base declare."""

    def __init__(
        self, repo: Repository, state: State, snapshot: Snapshot, accepted: Collection[str], named: Collection[str]
    ) -> None:
        self._repo, self._state, self._snapshot = repo, state, snapshot
        self._commit = Commit(repo, snapshot.base)
        with contextlib.closing(self._commit):
            base = state.memo(f"found:{snapshot.base}", Discovery, lambda: discovery.discover(Tree(self._commit)))
            self.found = now = self._rediscover(base)
        left = {check.workspace for check in base.checks} - {ROOT, *now.workspaces}
        gone = {folder for folder in left if not (repo.root / folder).is_dir()}
        self.checks, self.known_failures, self.findings = demands.reconcile(base, now, accepted, gone, named)
        self._declared = [base.workspaces] if now is base else [base.workspaces, now.workspaces]
        self._names = base.names | now.names
        self._folders = frozenset(folder for declared in self._declared for folder in declared)

    @cached_property
    def content(self) -> workspaces.Content:
        return workspaces.Content(self._state, self._commit, self._snapshot.changes, self._folders)

    def select(self, options: Options) -> Selection:
        # Where pytest is absent, its check is shown under unittest's name.
        ids = {c.id.removesuffix("pytest") + "unittest": c.id for c in self.checks.values() if c.unittest}
        named = [id if id in self.checks else ids.get(id, id) for id in options.checks]
        if unknown := [id for id in named if id not in self.checks]:
            raise SignoffError(no_such_check(unknown[0], self.checks))
        graph: dict[str, tuple[str, ...]] = {}
        sources: list[workspaces.Graph] = [*self._declared, *self._mentions()]
        for edges in sources:
            for folder, needs in edges.items():
                graph[folder] = (*graph.get(folder, ()), *needs)
        variables = graph.pop(references.VARIABLES, ())
        required = self._required(options, named, graph)
        reach = self.content.reach(graph, {check.workspace for check in required})
        changed = self.content.changed
        return Selection(
            self.content.id,
            tuple(
                Demand(check, _stamp(check), reach[check.workspace], check.workspace in changed) for check in required
            ),
            tuple(sorted(set(variables))),
            tuple(self.findings),
            self.found.diagnostics,
            self.known_failures,
        )

    def _required(self, options: Options, named: Collection[str], graph: workspaces.Graph) -> list[Check]:
        """Each after those that it depends on."""
        purposes, checks = _PURPOSES.get(options.goal), self._awaiting_output(graph)
        wanted = [c for c in checks.values() if c.automatic and (not purposes or c.purpose in purposes)]
        if self._snapshot.changes and not options.everything:
            affected = workspaces.affected(graph, self.content.changed)
            # No commit tells whether a declared input has changed. Its receipt does.
            hit = {id for id, check in checks.items() if check.workspace in affected or check.inputs}
            for id, check in checks.items():
                if not hit.isdisjoint(check.depends):
                    hit.add(id)
            wanted = [check for check in wanted if check.id in hit]
        depends = {id: check.depends for id, check in checks.items() if check.depends}
        groups = workspaces.cycles(depends, [*(check.id for check in wanted), *named])
        return [checks[id] for group in groups for id in group if id in checks]

    def _awaiting_output(self, graph: workspaces.Graph) -> dict[str, Check]:
        """Committed output is as good as the base, until its workspace changes. Then its users await a new build."""
        changed = {folder or ROOT for folder in self.content.changed}
        builds = [c for c in self.checks.values() if c.regenerates and c.automatic and c.workspace in changed]
        users = {build.workspace: workspaces.affected(graph, [build.workspace]) for build in builds}
        checks = dict(self.checks)
        for build in builds:
            for check in self.checks.values():
                is_later = check.regenerates and build.workspace not in users.get(check.workspace, [build.workspace])
                is_user = check.workspace in users[build.workspace] and check.id not in build.depends
                if is_user and (is_later or check.purpose in ("test", "typecheck")):
                    checks[check.id] = structs.replace(check, depends=(*checks[check.id].depends, build.id))
        return checks

    def _rediscover(self, base: Discovery) -> Discovery:
        changes = self._snapshot.changes
        telling = {
            path: change
            for path, change in changes.items()
            if path in base.consulted or (not (change.old and change.new) and discovery.is_noticed(path))
        }
        if not telling:
            return base
        tree = Tree(self._commit, changes)
        name = f"found-here:{place(self._repo)}"
        # An edit to a file that neither reading consulted cannot alter the result.
        kept = self._state.get(name, tuple[str, Discovery])
        if kept and kept[0] == self._key(telling.keys() | kept[1].consulted):
            return kept[1]
        found = discovery.discover(tree)
        key = self._key(telling.keys() | found.consulted)
        self._state.put({name: (key, found)})
        return found

    def _key(self, paths: Collection[str]) -> str:
        changes = {path: change for path, change in self._snapshot.changes.items() if path in paths}
        return f"{self._snapshot.base}:{identity(changes)}"

    def _mentions(self) -> Iterator[references.Mentions]:
        names, folders = self._names, self._folders
        key = f"mentions:{self._snapshot.base}:{digest(sorted(names.items()), sorted(folders))}"
        with contextlib.closing(self._commit):
            yield self._state.memo(key, references.Mentions, lambda: references.in_commit(self._commit, names, folders))
        changes = self._snapshot.changes
        entries = {path: change.new for path, change in changes.items() if change.new}
        yield references.in_files(Tree(self._commit, changes), entries, names, folders)


def _stamp(check: Check) -> str:
    return digest(check.id, check.purpose, check.argv, check.workspace, check.definition, check.timeout, check.junit)
