"""The fleet's repositories, and which one a person means."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from msgspec import Struct

from signoff.errors import SignoffError
from signoff.plans.scheduling import Machine
from signoff.worker import remotes


class Holder(Struct, frozen=True):
    machine: str
    path: str
    available: bool


class Shared(Struct, frozen=True):
    """One repository, on all machines that have it."""

    id: str
    """Its canonical remote, or MACHINE:PATH without one."""
    name: str
    remote: str
    url: str
    git: bool
    holders: tuple[Holder, ...]


class Tie(SignoffError):
    def __init__(self, what: str, candidates: Sequence[Shared]) -> None:
        listed = "".join(f"\n  {one.id}" for one in candidates)
        super().__init__(f"{what} fits more than one workspace. Which is meant? Name it with --workspace:{listed}")
        self.candidates = candidates


def group(machines: Iterable[Machine]) -> list[Shared]:
    found: dict[str, Shared] = {}
    for machine in machines:
        for held in machine.offer.workspaces:
            name = held.remote or f"{machine.name}:{held.path}"
            holders = (
                *(found[name].holders if name in found else ()),
                Holder(machine.name, held.path, machine.presence == "connected"),
            )
            # Other machines clone this, so one worker must not be able to send them elsewhere.
            url = held.url if remotes.canonical(held.url) == held.remote else ""
            url = url or (found[name].url if name in found else "")
            found[name] = Shared(name, PurePosixPath(name).name, held.remote, url, held.git, holders)
    return sorted(found.values(), key=lambda shared: shared.id)


def find(wanted: str, workspaces: Sequence[Shared]) -> tuple[Shared, Holder | None]:
    """By id, address, name, the end of its id, or [MACHINE:]PATH. A path also says which holder is meant."""
    at_path = [(w, h) for w in workspaces for h in w.holders if wanted.rstrip("/") in (h.path, f"{h.machine}:{h.path}")]
    if len(at_path) == 1:
        return at_path[0]
    text = wanted.lower()
    exact = [one for one in workspaces if one.id in (wanted, text, remotes.canonical(wanted))]
    loose = [one for one in workspaces if text in _names(one) or one.id.lower().endswith(f"/{text}")]
    fitting = exact or list(dict.fromkeys(one for one, _ in at_path)) or loose
    if fitting[1:]:
        raise Tie(repr(wanted), fitting)
    if not fitting:
        shown = remotes.without_credentials(wanted) or wanted
        raise SignoffError(f"No machine exposes a workspace {shown!r}. `signoff workspaces` lists those that are.")
    return fitting[0], None


def named_in(goal: str, workspaces: Sequence[Shared]) -> Shared | None:
    def mentioned(name: str) -> bool:
        # In ASCII, so that a name is also found in a language that has no spaces.
        return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", goal, re.I | re.A))

    with_owner = [one for one in workspaces if one.remote and mentioned("/".join(one.id.split("/")[-2:]))]
    fitting = with_owner or [one for one in workspaces if any(map(mentioned, _names(one)))]
    if fitting[1:]:
        raise Tie("The goal", fitting)
    return fitting[0] if fitting else None


def _names(workspace: Shared) -> set[str]:
    return {workspace.name.lower(), *(PurePosixPath(holder.path).name.lower() for holder in workspace.holders)} - {""}
