"""A conversation with an agent, which outlasts the agent's process and ours."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import structs

from signoff.agents import catalog
from signoff.agents.failures import AgentFailed
from signoff.agents.profile import Profile
from signoff.agents.session import Listener, Session
from signoff.agents.tools import Tool, Toolbox
from signoff.config import user
from signoff.conversations.events import Notice, Prompt, ToolCall
from signoff.copies import dependencies
from signoff.copies.copy import Copy
from signoff.worker.duty import Duty
from signoff.worker.jobs import Ending

if TYPE_CHECKING:
    from signoff.worker.workshop import Workshop

_INTERRUPTED = "Your last turn was cut off. The files are as you left them: go on from there."


class Seat(NamedTuple):
    """Who works where."""

    agent: str
    model: str | None
    copy: Copy
    read_only: bool = False


class _Memory(msgspec.Struct, frozen=True):
    session: str | None = None
    assignment: str | None = None
    """The last one that was begun."""
    ending: tuple[Ending, str] | None = None
    """What the agent declared through a tool during it."""


class Conversation:
    def __init__(self, name: str, shop: "Workshop", seat: Seat) -> None:
        self.name, self.seat, self._shop = name, seat, shop
        self.tools: Sequence[Tool] = ()
        self._folder = shop.folder / "conversations" / name
        self._folder.mkdir(parents=True, exist_ok=True)
        self._file = self._folder / "memory.json"
        self._memory = msgspec.json.decode(self._file.read_bytes(), type=_Memory) if self._file.exists() else _Memory()
        self._session: Session | None = None
        self._duty: Duty | None = None

    async def prompt(self, briefing: str, text: str, duty: Duty) -> tuple[Ending, str]:
        """One turn: how it ended, and the agent's last message or the reason."""
        try:
            ending, text = await self._prompt(briefing, text, duty)
        except AgentFailed as failure:
            ending, text = failure.kind, str(failure)
        if ending != "finished":
            await self.close()  # A cancel leaves some agents' commands running; ending the program ends those.
        declared = self._memory.ending if self._memory.assignment == duty.id and ending != "cancelled" else None
        return declared or (ending, text)

    def declare(self, ending: Ending, text: str) -> None:
        self._remember(structs.replace(self._memory, ending=(ending, text)))

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def _prompt(self, briefing: str, text: str, duty: Duty) -> tuple[Ending, str]:
        settings = user.load()
        again = self._memory.assignment == duty.id and self._duty is not duty
        self._duty = duty
        if again:
            duty.void_requests()
        remembers = True if self._session else await duty.unless_cancelled(self._start(settings))
        if remembers is None or not self._session:
            return "cancelled", ""
        self._remember(_Memory(self._session.id, duty.id, self._memory.ending if again else None))
        text = "\n\n".join(filter(None, ["" if remembers else briefing, text, _INTERRUPTED if again else ""]))
        listener = Listener(
            lambda event: duty.tell(event, self.name), self._refuse if self.seat.read_only else duty.ask
        )
        listener.event(Prompt(text or _INTERRUPTED, "signoff"))
        limits = settings.run.silence, settings.run.turn
        reply = await self._session.prompt(text or _INTERRUPTED, listener, duty.cancelled, *limits)
        return ("cancelled", "") if duty.cancelled.is_set() else ("finished", reply.message)

    async def _start(self, settings: user.Settings) -> bool:
        shop, (name, model, copy, read_only) = self._shop, self.seat
        agent = catalog.choose(name, settings, shop.env)
        profile = Profile(agent, shop.site.sandbox, settings.sandbox, shop.env, self._folder, shop.cache / "agents")
        box = dependencies.enter(copy, profile.sandbox)
        box = box.changed(read=[shop.store.checkout.root, copy.root], env={"SIGNOFF_RUN": shop.site.run})
        if read_only and box.policy:
            writable = tuple(path for path in box.policy.write if path != copy.root)
            box = structs.replace(box, policy=structs.replace(box.policy, write=writable))
        log = self._folder / "stderr.log"
        self._session = Session(profile, box, copy.root, Toolbox(self.tools), log, read_only=read_only)
        try:
            return await self._session.start(self._memory.session, model)
        except Exception:
            await self.close()
            raise

    async def _refuse(self, call: ToolCall) -> bool:
        if self._duty:
            self._duty.tell(Notice(f"Refused, for this conversation is read-only: {call.title}", "bad"), self.name)
        return False

    def _remember(self, memory: _Memory) -> None:
        self._memory = memory
        draft = self._file.with_suffix(".new")
        draft.write_bytes(msgspec.json.encode(memory))
        draft.replace(self._file)
