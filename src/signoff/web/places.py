"""Machines and workspaces."""

import os

from signoff.agents import catalog
from signoff.config import user
from signoff.hub import client
from signoff.plans.workspaces import Shared, group
from signoff.web.desk import Desk
from signoff.web.pages import Data, Params


def machines(desk: Desk, params: Params) -> Data:
    return {"machines": client.catalogue().rows(), "_installed": installed(desk)}


def installed(desk: Desk) -> dict[str, str]:
    """The titles of the agents that the app's shell can find, by name."""
    return {name: agent.title for name, agent in catalog.installed(user.load(), desk.env).items()}


def probe(desk: Desk, body: Data) -> Data:
    return {"machines": client.catalogue("all", desk.env).rows()}


def workspaces(desk: Desk, params: Params) -> Data:
    return {"checkouts": checkouts(desk), "workspaces": shared(client.catalogue())}


def shared(fleet: client.Catalogue) -> list[Shared]:
    return group(fleet.machines)


def checkouts(desk: Desk) -> list[str]:
    """Those on this machine: where the app was opened, and where runs have started."""
    found = [desk.checkout, *(one.run.checkout for one in desk.standings() if not one.run.machine)]
    return [path for path in dict.fromkeys(found) if os.path.isabs(path) and os.path.isdir(path)]
