"""The job that prompts an agent, in a conversation that outlasts the agent's process and ours."""

import asyncio
from typing import Annotated

import msgspec

from signoff.agents import catalog
from signoff.agents.failures import AgentFailed
from signoff.agents.profile import Profile
from signoff.agents.session import Listener, Session
from signoff.agents.tools import Tool, Toolbox
from signoff.config import user
from signoff.conversations.events import Prompt
from signoff.copies import dependencies
from signoff.copies.copy import Copy
from signoff.worker.duty import Duty
from signoff.worker.jobs import Turn, Turned
from signoff.worker.workshop import Workshop

_INTERRUPTED = "Your last turn was cut off. The files are as you left them: go on from there."


class _Memory(msgspec.Struct, frozen=True):
    session: str | None = None
    assignment: str | None = None
    """The last one that was begun."""
    blocked: str | None = None
    """The reason that the agent gave during it."""


class _Blocked(msgspec.Struct):
    reason: Annotated[str, msgspec.Meta(min_length=1, description="What stops you, and what a person could do.")]


class Conversation:
    def __init__(self, name: str, shop: Workshop) -> None:
        self._name, self._shop = name, shop
        self._folder = shop.folder / "conversations" / name
        self._folder.mkdir(parents=True, exist_ok=True)
        self._file = self._folder / "memory.json"
        self._memory = msgspec.json.decode(self._file.read_bytes(), type=_Memory) if self._file.exists() else _Memory()
        self._session: Session | None = None

    async def turn(self, job: Turn, duty: Duty) -> Turned:
        copy = await asyncio.to_thread(self._copy, job, duty)
        try:
            ending, text = await self._prompt(job, copy, duty)
        except AgentFailed as failure:
            ending, text = failure.kind, str(failure)
            await self.close()
        if self._memory.blocked and self._memory.assignment == duty.id and ending != "cancelled":
            ending, text = "blocked", self._memory.blocked
        commit = await asyncio.to_thread(copy.save, job.message)
        changed = await asyncio.to_thread(copy.git.run, "diff-tree", copy.store.origin.start, commit)
        return Turned(ending, commit, bool(changed), text[-8000:])  # type: ignore[arg-type]

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    def _copy(self, job: Turn, duty: Duty) -> Copy:
        copy = self._shop.copy(job.copy)
        if not self._shop.is_ready(copy):
            self._shop.make_copy(job.copy, job.commit, duty.cancel_threads)
            self._shop.mark_ready(copy)
        return copy

    async def _prompt(self, job: Turn, copy: Copy, duty: Duty) -> tuple[str, str]:
        settings = user.load()
        again = self._memory.assignment == duty.id
        if again:
            duty.void_requests()
        remembers = True
        if not self._session:
            starting = asyncio.create_task(self._start(job, copy, settings))
            cancelled = asyncio.create_task(duty.cancelled.wait())
            await asyncio.wait([starting, cancelled], return_when=asyncio.FIRST_COMPLETED)
            cancelled.cancel()
            if starting.cancel():
                await asyncio.wait([starting])
                await self.close()
                return "cancelled", ""
            remembers = starting.result()
        assert self._session
        self._remember(_Memory(self._session.id, duty.id, self._memory.blocked if again else None))
        parts = ["" if remembers else job.briefing, job.prompt, _INTERRUPTED if again else ""]
        text = "\n\n".join(filter(None, parts)) or _INTERRUPTED
        listener = Listener(lambda event: duty.tell(event, self._name), duty.ask)
        listener.event(Prompt(text, "signoff"))
        reply = await self._session.prompt(text, listener, duty.cancelled, settings.run.silence, settings.run.turn)
        if not duty.cancelled.is_set():
            return "finished", reply.message
        # A cancel leaves some agents' commands running, and only ending the program ends those.
        await self.close()
        return "cancelled", ""

    async def _start(self, job: Turn, copy: Copy, settings: user.Settings) -> bool:
        shop = self._shop
        agent = catalog.choose(job.agent, settings, shop.env)
        profile = Profile(agent, shop.site.sandbox, settings.sandbox, shop.env, self._folder, shop.cache / "agents")
        box = dependencies.enter(copy, profile.sandbox)
        box = box.changed(read=[shop.store.checkout.root], env={"SIGNOFF_RUN": shop.site.run})
        description = "Stop honestly: tell the person that you cannot finish, and why. End your turn afterwards."
        toolbox = Toolbox([Tool("blocked", description, _Blocked, self._blocked)])
        self._session = Session(profile, box, copy.root, toolbox, self._folder / "stderr.log")
        try:
            return await self._session.start(self._memory.session, job.model)
        except Exception:
            await self.close()
            raise

    async def _blocked(self, arguments: _Blocked) -> str:
        self._remember(msgspec.structs.replace(self._memory, blocked=arguments.reason))
        return "Recorded. End your turn now; the run pauses for the person."

    def _remember(self, memory: _Memory) -> None:
        self._memory = memory
        draft = self._file.with_suffix(".new")
        draft.write_bytes(msgspec.json.encode(memory))
        draft.replace(self._file)
