"""Which workspace a file belongs to, what a change affects, and the identity of what a check may read."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from hashlib import blake2b

from signoff.gate.records import ROOT
from signoff.gate.snapshot import Change
from signoff.gate.state import State, digest
from signoff.gate.tree import Commit

Graph = Mapping[str, Collection[str]]
"""Each workspace's folder, and those that it depends on. To depend on ROOT is to depend on everything."""
SHARED = ""
"""The owner of the files outside all workspaces. Every workspace depends on it."""
_BYTES = 64
_MODULUS = 1 << 8 * _BYTES


def owner(path: str, folders: Collection[str]) -> str:
    while path and path not in folders:
        path = path.rpartition("/")[0]
    return path


def affected(graph: Graph, owners: Collection[str]) -> set[str]:
    """The workspaces that a change to the files of `owners` can break."""
    users: dict[str, list[str]] = {}
    for folder, needs in graph.items():
        for need in needs:
            users.setdefault(need, []).append(folder)
    found = {ROOT, *owners}
    queue = list(found)
    for folder in queue:
        new = [user for user in users.get(folder, ()) if user not in found]
        found.update(new)
        queue += new
    return {ROOT, *graph} if SHARED in found else found


def cycles(graph: Graph, starts: Iterable[str]) -> Iterator[list[str]]:
    """The groups of nodes that reach each other, each after all that it depends on (Tarjan's algorithm)."""
    low: dict[str, float] = {}
    stack: list[str] = []
    calls: list[tuple[str, int, Iterator[str]]] = [("", -1, iter(starts))]
    while calls:
        node, depth, needs = calls[-1]
        for need in needs:
            if need not in low:
                low[need] = len(stack)
                calls.append((need, len(stack), iter(graph.get(need, ()))))
                stack.append(need)
                break
        else:
            calls.pop()
            if depth < 0:
                return
            low[node] = min([depth, *map(low.__getitem__, graph.get(node, ()))])
            if low[node] == depth:
                group = stack[depth:]
                del stack[depth:]
                low.update(dict.fromkeys(group, float("inf")))
                yield group


class Content:
    """Digests of a snapshot's files by owner. They depend on the files alone, not on what is committed.

    A digest is the sum of its files' hashes, so that a change costs one subtraction and one addition.
    """

    def __init__(self, state: State, base: Commit, changes: Mapping[str, Change], folders: Collection[str]) -> None:
        def summed() -> dict[str, bytes]:
            sums: dict[str, int] = {}
            for path, entry in base.entries.items():
                folder = owner(path, folders)
                sums[folder] = sums.get(folder, 0) + _hashed(path, entry)
            return {folder: (total % _MODULUS).to_bytes(_BYTES) for folder, total in sums.items()}

        self._sums = state.memo(f"sums:{base.id}:{digest(sorted(folders))}", dict[str, bytes], summed)
        self.changed: set[str] = set()
        """The owners of the changed files."""
        for path, (old, new) in changes.items():
            self.changed.add(folder := owner(path, folders))
            total = int.from_bytes(self._sums.get(folder, b"")) - _hashed(path, old) + _hashed(path, new)
            self._sums[folder] = (total % _MODULUS).to_bytes(_BYTES)
        self.id = digest((sum(map(int.from_bytes, self._sums.values())) % _MODULUS).to_bytes(_BYTES))
        """Of the whole snapshot."""

    def reach(self, graph: Graph, folders: Iterable[str]) -> dict[str, str]:
        """For each of `folders`, a digest of its files and of those of all that it depends on."""
        digests: dict[str, str] = {}
        for group in cycles(graph, [SHARED, *folders]):
            below = {digests[need] for folder in group for need in graph.get(folder, ()) if need in digests}
            own = [self.id if f == ROOT else self._sums.get(f, b"").strip(b"\0").hex() for f in sorted(group)]
            digests.update(dict.fromkeys(group, digest(own, sorted(below))))
        return {folder: found + digests[SHARED] for folder, found in digests.items()}


def _hashed(path: str, entry: str) -> int:
    return int.from_bytes(blake2b(os.fsencode(f"{entry}\0{path}")).digest()) if entry else 0
