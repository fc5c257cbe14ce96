"""Turns what a person said about where to work into a run's `Where`. It imports nothing heavy."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from signoff import git
from signoff.agents import catalog
from signoff.config import user
from signoff.config.home import home
from signoff.errors import SignoffError
from signoff.git import Repository
from signoff.hub import client, setup
from signoff.hub.client import Catalogue
from signoff.plans import workspaces
from signoff.plans.scheduling import AUTO, Machine, Where
from signoff.plans.workspaces import Holder, Shared, Tie
from signoff.worker import remotes

LOCAL = "local"
"""In `--on`: this machine."""
_REMEMBERED = 200


class Wanted(NamedTuple):
    on: Sequence[str] = ()
    workspace: str | None = None
    repo: str | None = None


class Aim(NamedTuple):
    checkout: Repository | None
    """None when the repository is on other machines."""
    name: str
    """The checkout's path, or the workspace's id."""
    where: Where
    agents: tuple[str, ...]
    """What can work on the run."""
    elsewhere: tuple[str, ...]
    """Those that other machines offer to it."""
    is_here: bool
    """Whether this machine is among those that may work on it."""

    def agent_elsewhere(self, name: str | None) -> str | None:
        """The agent to take from another machine, or None if this machine's is meant."""
        is_plain = self.checkout and not self.where.on
        if is_plain and (name in self.where.agents if name else self.where.agents[1:]):
            return None
        if found := next((offered for offered in self.elsewhere if name in (None, offered)), None):
            return found
        if not self.is_here:
            offered = ", ".join(self.elsewhere) or "none"
            raise SignoffError(f"No machine for this run offers {name or 'an agent'} ({offered}). See: signoff agents")
        return None


def aim(
    folder: Path,
    goal: str,
    wanted: Wanted,
    ask: Callable[[Tie], Shared] | None = None,
    env: Mapping[str, str] = os.environ,
) -> Aim:
    """The repository is the one that is named, else the checkout here, else one in the goal, else the last named."""
    if wanted.workspace and wanted.repo:
        raise SignoffError("Give --workspace or --repo, not both.")
    configured = catalog.installed(user.load(), env)
    installed = tuple(configured)
    checkout, problem = None, None
    try:
        checkout = git.find(folder, env)
    except SignoffError as error:
        problem = error
    url = wanted.repo and remotes.checked(wanted.repo)
    # Most runs have no other machine to think of, and should not pay for asking.
    fleet = client.catalogue() if any(wanted) or setup.has_fleet(home()) else Catalogue("", [])
    where = Where(agents=(*installed, catalog.DEMO.name), on=tuple(_machine(name, fleet) for name in wanted.on))
    lent = [m for m in fleet.machines if not m.own and (m.name in where.on or AUTO in where.on or not where.on)]
    if lent:  # An agent that is signed out here is better taken from there.
        usable = (name for name in installed if catalog.sign_in(configured[name], os.environ).status != "no")
        where = structs.replace(where, agents=(*usable, catalog.DEMO.name))
    if checkout and (lent or url or wanted.workspace):
        from signoff.gate.integrity import ledger
        from signoff.worker import premises

        here = premises.describe(checkout.root)
        where = structs.replace(where, remote=here.remote, url=here.url, held_out=bool(ledger.held_out(checkout)))
    named: Where | None = None
    if url:
        named = Where(home="", remote=remotes.canonical(url), url=url)
    elif wanted.workspace or not checkout:
        named = _workspace(goal, wanted.workspace, fleet.machines, ask, problem)
    name = (named.remote if not named.home else f"{named.home}:{named.path}") if named else ""
    if named and not named.home and checkout and named.remote == where.remote:
        # The person is in a checkout of it, so the work starts from there and comes back there.
        where = structs.replace(where, on=where.on or (AUTO,), url=named.url)
    elif named:
        checkout, where = None, structs.replace(named, agents=where.agents, on=where.on)
    where = structs.replace(where, named=name if url or wanted.workspace else "")
    if where.private:
        if where.on and not {AUTO, where.home} & set(where.on):
            raise SignoffError(f"{name} is a folder without git, so it stays on {where.home}.")
        lent, where = [machine for machine in lent if machine.name == where.home], structs.replace(where, on=())
    is_here = not where.private and (not where.on or AUTO in where.on or fleet.here in where.on)
    elsewhere = tuple(dict.fromkeys(agent for m in lent if m.presence != "gone" for agent in m.offer.agents))
    # A plain run borrows no reviewer from another machine unless the person names one.
    is_plain = checkout and not where.on and (where.agents[1:] or not lent)
    agents = installed if is_plain else tuple(dict.fromkeys((*elsewhere, *(where.agents[:-1] if is_here else ()))))
    return Aim(checkout, str(checkout.root) if checkout else name, where, agents, elsewhere, is_here)


def _machine(name: str, fleet: Catalogue) -> str:
    if name in (AUTO, LOCAL, fleet.here):
        return AUTO if name == AUTO else fleet.here
    lent = {machine.name: machine for machine in fleet.machines if not machine.own}
    if name not in lent:
        raise SignoffError(f"No worker is named {name!r}. There are: {', '.join([*lent, LOCAL, AUTO])}.")
    if lent[name].presence == "gone":
        raise SignoffError(f"{name} is unavailable. Start `signoff worker` there.")
    return name


def _last_named() -> str | None:
    """Of the runs that did not fail before they had their repository."""
    runs = (run for run in client.recent(_REMEMBERED) if run.base or run.status != "failed")
    return next((run.workspace for run in runs if run.workspace), None)


def _workspace(
    goal: str, name: str | None, machines: list[Machine], ask: Callable[[Tie], Shared] | None, problem: Exception | None
) -> Where:
    known = workspaces.group(machines)
    holder: Holder | None = None
    try:
        shared = None if name else workspaces.named_in(goal, known)
        name = name or (None if shared or not known else _last_named())
        if name:
            shared, holder = workspaces.find(name, known)
    except Tie as tie:
        if not ask:
            raise
        shared = ask(tie)
    if not shared:
        raise SignoffError(f"{problem}" + "\nOr name one of `signoff workspaces` with --workspace." * bool(known))
    if holder := holder or (None if shared.remote else shared.holders[0]):
        return Where(
            home=holder.machine, path=holder.path, remote=shared.remote, url=shared.url, private=not shared.git
        )
    return Where(home="", remote=shared.remote, url=shared.url)
