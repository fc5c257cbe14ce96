"""Where each run's things are on a worker, and how a run from elsewhere gets there."""

import asyncio
import logging
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from msgspec import structs

from signoff import git, sandbox
from signoff.config import user
from signoff.copies.copy import remove
from signoff.errors import SignoffError
from signoff.sandbox import variables
from signoff.text import encodable
from signoff.worker import resting, travel, workshop
from signoff.worker.depot import Depot
from signoff.worker.jobs import Site
from signoff.worker.messages import Errand
from signoff.worker.offers import ANY_SANDBOX, Manifest, Trip
from signoff.worker.premises import Premises
from signoff.worker.workshop import Workshop


class Host:
    def __init__(self, home: Path, premises: Premises, name: str | None, sandboxed: bool) -> None:
        """`name` is None for a hub's own worker. Any other takes paths and limits from its owner, not from the hub."""
        self._home, self._premises, self._lent, self._sandboxed = home, premises, name is not None, sandboxed
        work = premises.work_folder() if name else None
        self._copies = work / str(name) if work else home / "runs"
        self.shops: dict[str, Workshop] = {}
        self._arrivals: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def shop(self, site: Site, env: Mapping[str, str] | None) -> Workshop:
        """Without the starting shell's `env`, the run gets this process's."""
        if site.run not in self.shops:
            self.shops[site.run] = self._open(site, env)
        return self.shops[site.run]

    def runs(self) -> tuple[str, ...]:
        """Those that may have ended elsewhere meanwhile."""
        if not self._lent:
            return ()
        restless = {folder.name for folder in self._home.glob("runs/*") if folder.is_dir() and not resting.read(folder)}
        return tuple(restless | {copy.parents[1].name for copy in self._copies.glob("*/copies/*")})

    async def forget(self, run: str) -> None:
        if shop := self.shops.pop(_plain(run), None):
            await shop.dismiss()
            shop.vacate()
        await asyncio.to_thread(workshop.clean, self._copies / run / "copies")
        if self._copies != self._home / "runs":
            await asyncio.to_thread(remove, self._copies / run)
        folder = self._home / "runs" / run
        if folder.exists() and not (resting.read(folder) or (folder / "store/delivered").exists()):
            resting.write(folder, resting.Rest(visited=True))

    def arrive(
        self, shop: Workshop, trip: Trip, commits: Iterable[str], depot: Depot, tell: Callable[[str], None]
    ) -> None:
        with self._arrivals[shop.site.run]:
            if trip.path and not self._lent:
                checkout = git.find(Path(trip.path), shop.env)
            else:
                checkout = travel.find_checkout(shop, trip, self._premises, tell, depot.give_up)
            travel.arrive(shop, checkout, trip, commits, depot)

    def run_errand(self, errand: Errand, depot: Depot) -> None:
        try:
            try:
                shop = self.shops.get(errand.site.run) or self._open(errand.site, errand.env)
                with shop.occupied():
                    self.arrive(shop, errand.trip, errand.wish.commits, depot, lambda _: None)
                    travel.send(shop.store, [shop.store.origin.start, *errand.wish.commits], errand.wish.has, depot)
            except Exception as error:  # Of any kind, since the other machine waits until it is told.
                depot.upload(Manifest(problem=encodable(str(error))[:2000]), None)
        except SignoffError as error:
            logging.warning("Errand %s: %s", errand.id, error)

    def _open(self, site: Site, env: Mapping[str, str] | None) -> Workshop:
        if self._lent or site.sandbox == ANY_SANDBOX:
            backend = sandbox.choose(user.load().sandbox) if self._sandboxed else sandbox.NONE
            site = structs.replace(site, sandbox=backend)
        env = variables.portable(os.environ) if env is None or self._lent else env
        return Workshop(self._home, site, env, self._copies / _plain(site.run) / "copies")


def _plain(run: str) -> str:
    if not run.isalnum():
        raise SignoffError(f"{run!r} is no name for a run.")
    return run
