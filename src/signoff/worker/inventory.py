"""A worker's offer, kept true as agents are signed out and repositories come and go."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from msgspec import structs

from signoff.errors import SignoffError
from signoff.worker import probing
from signoff.worker.messages import Offered
from signoff.worker.offers import Offer
from signoff.worker.premises import Premises

_INTERVAL = 60


class Inventory:
    def __init__(self, home: Path, premises: Premises, slots: int | None, sandboxed: bool) -> None:
        self._home, self._premises = home, premises
        self.offer = Offer(roots=tuple(map(str, premises.roots)), slots=slots, sandboxed=sandboxed)
        self.changes: asyncio.Queue[Offered] = asyncio.Queue()
        self._probing = asyncio.Lock()
        self._marks = home / "signed-out"
        """A file for each agent whose provider refused it, so that a restart does not forget."""

    def sign_out(self, agent: str, message: str) -> None:
        self._marks.mkdir(exist_ok=True)
        self._mark(agent).touch()
        others = tuple(name for name in self.offer.agents if name != agent)
        self._change(agents=others, unusable=self.offer.unusable | {agent: f"signed-out: {message}"})

    def sign_in(self, agent: str) -> None:
        """A turn that was finished is as good as a probe."""
        if agent in self.offer.unusable:
            self._mark(agent).unlink(missing_ok=True)
            others = {name: why for name, why in self.offer.unusable.items() if name != agent}
            self._change(agents=(*self.offer.agents, agent), unusable=others)

    async def scan(self) -> None:
        self._change(workspaces=await asyncio.to_thread(self._premises.workspaces))

    async def probe(self, env: Mapping[str, str], *, everything: bool) -> None:
        """Tries the installed agents that are not on offer, or all."""
        async with self._probing:
            try:
                names = probing.installed(env)
            except SignoffError as error:
                self._change(agents=(), unusable={"config.toml": str(error)})
                return
            due = [name for name in names if everything or name not in self.offer.agents]
            found = dict(zip(due, await asyncio.gather(*(self._probe(name, env) for name in due)), strict=True))
            unusable = {name: why for name in names if (why := found.get(name, self.offer.unusable.get(name)))}
            self._change(agents=tuple(name for name in names if name not in unusable), unusable=unusable)

    async def answer_probe(self, env: Mapping[str, str]) -> None:
        await asyncio.gather(self.scan(), self.probe(env, everything=True))
        self.changes.put_nowait(Offered(self.offer, probed=True))

    async def keep_fresh(self, env: Mapping[str, str]) -> None:
        while True:
            await asyncio.sleep(_INTERVAL)
            await asyncio.gather(self.scan(), self.probe(env, everything=False))

    async def _probe(self, name: str, env: Mapping[str, str]) -> str | None:
        mark = self._mark(name)
        why = await probing.probe(name, self._home, env, sandboxed=self.offer.sandboxed, prompt=mark.exists())
        if not why:
            mark.unlink(missing_ok=True)
        return why

    def _mark(self, agent: str) -> Path:
        return self._marks / agent.encode().hex()

    def _change(self, **fields: object) -> None:
        if (offer := structs.replace(self.offer, **fields)) != self.offer:
            self.offer = offer
            self.changes.put_nowait(Offered(offer))
