"""Which machine gets a job."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from signoff.worker import jobs, subjects
from signoff.worker.offers import Offer

AUTO = "auto"
"""In `Where.on`: any machine."""
Presence = Literal["connected", "away", "gone"]
"""A machine that is `away` keeps its jobs. Once its lease has run out, it is `gone`."""


class Where(Struct, frozen=True, omit_defaults=True):
    """Where a run's repository is, and which machines may work on it. By default, the checkout where it started."""

    starter: str = ""
    """The machine whose shell started it. The hub takes this from the credential."""
    agents: tuple[str, ...] = ()
    """What that shell can start."""
    on: tuple[str, ...] = ()
    home: str | None = None
    """The machine with the checkout, if that is not the starter's. Empty for any that has or can clone `remote`."""
    path: str = ""
    """The checkout on `home`."""
    remote: str = ""
    url: str = ""
    private: bool = False
    """A folder without git, which never leaves its machine."""
    held_out: bool = False
    """The starter has held-out checks for it. They never travel, so the gate runs there."""
    named: str = ""
    """The workspace, if the person named it."""

    @property
    def fixed_home(self) -> str:
        return self.starter if self.home is None else self.home


class Machine(Struct, frozen=True):
    name: str
    presence: Presence
    offer: Offer
    load: int = 0
    """Its assignments with no result yet."""
    own: bool = False
    """A hub's own worker. It serves only the runs that were started on its machine."""


class Placement(Struct, frozen=True, omit_defaults=True):
    assignment: str
    run: str
    machine: str
    number: int
    """Its place among the run's."""
    seat: str = ""
    conversation: str = ""
    is_home: bool = False
    """The job chooses the run's checkout, or delivers into it."""
    lost: bool = False


class Nowhere(NamedTuple):
    """No machine can take the job, and none is expected to."""

    reason: str


class Need(NamedTuple):
    where: Where
    job: jobs.Job
    agent: str
    """The run's. A job that calls on none goes where that one works, since the project's tools must be there."""
    sandboxed: bool = True
    delivered: bool = False
    """The run has a branch. Only that checkout has all its commits from then on, so no other can stand in."""


def stays_local(need: Need, machines: Mapping[str, Machine]) -> bool:
    """Unless the person says otherwise, work leaves their machine only for an agent that is not installed on it."""
    where, agent = need.where, subjects.agent(need.job) or need.agent
    if where.held_out and isinstance(need.job, jobs.Verify):
        return True
    if where.on or where.home is not None:
        return False
    elsewhere = (agent in machine.offer.agents for machine in machines.values() if not machine.own)
    return agent in where.agents or isinstance(need.job, jobs.Settle) or not any(elsewhere)


def choose(need: Need, machines: Mapping[str, Machine], earlier: Sequence[Placement]) -> str | Nowhere | None:
    """A machine's name, or None while the job must wait for a free slot, or for a machine that is away."""
    where, job = need.where, need.job
    if stays_local(need, machines):
        return _only(where.starter, machines)
    settles = isinstance(job, jobs.Settle)  # That takes no slot: a run must be able to stop on a full machine.
    if settles:
        chosen = _only(home(where, earlier), machines)
        if where.fixed_home or need.delivered or not isinstance(chosen, Nowhere):
            return chosen
    if where.private:
        return _with_room(_only(where.fixed_home, machines), machines)
    agent = subjects.agent(job)
    allowed = [machine for machine in machines.values() if _may_use(need, machine)]
    if agent and not subjects.seat(job) and not any(agent in _agents(where, machine) for machine in allowed):
        return _only(where.starter, machines)  # A model, whose key is in the starting shell, or a text to paste.
    able = [m for m in allowed if m.presence != "gone" and (agent or need.agent) in _agents(where, m)]
    if not (able or agent):
        able = [machine for machine in allowed if machine.presence != "gone"]
    if not able:
        among = "" if AUTO in where.on or not where.on else f" among {', '.join(where.on)}"
        return Nowhere(f"No available machine{among} offers {agent or need.agent}. See: signoff agents")
    seated = next((p.machine for p in reversed(earlier) if p.seat and p.seat == subjects.seat(job)), None)
    able = [machine for machine in able if machine.name == seated] or able
    visited = {placement.machine for placement in earlier}
    free = (machine for machine in able if machine.presence == "connected" and (settles or _has_room(machine)))
    ranked = sorted(free, key=lambda m: (not holds(where, m), m.load, m.name not in visited, m.own, m.name))
    return ranked[0].name if ranked else None


def home(where: Where, earlier: Sequence[Placement]) -> str:
    """The machine with the run's checkout; empty before one was chosen."""
    return where.fixed_home or next((p.machine for p in reversed(earlier) if p.is_home), "")


def holds(where: Where, machine: Machine) -> bool:
    has_remote = any(workspace.remote == where.remote for workspace in machine.offer.workspaces)
    return machine.name == where.fixed_home or (bool(where.remote) and has_remote)


def _may_use(need: Need, machine: Machine) -> bool:
    where = need.where
    is_starter = machine.name == where.starter
    if machine.own and not is_starter:
        return False
    is_named = not where.on or AUTO in where.on or machine.name in where.on
    return is_named and (machine.offer.sandboxed or not need.sandboxed)


def _agents(where: Where, machine: Machine) -> tuple[str, ...]:
    return where.agents if machine.own else machine.offer.agents


def _only(name: str, machines: Mapping[str, Machine]) -> str | Nowhere | None:
    machine = machines.get(name)
    if not machine or machine.presence == "gone":
        return Nowhere(f"This needs {name or 'the machine with the checkout'}, which is unavailable.")
    return name if machine.presence == "connected" else None


def _with_room(chosen: str | Nowhere | None, machines: Mapping[str, Machine]) -> str | Nowhere | None:
    return None if isinstance(chosen, str) and not _has_room(machines[chosen]) else chosen


def _has_room(machine: Machine) -> bool:
    return machine.offer.slots is None or machine.load < machine.offer.slots
