"""Makes one stream of events from what an agent tells over ACP and what it writes in its own log."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from signoff.agents.agent import CallFailed, Ended, Json, Refused, Spent
from signoff.agents.failures import AgentFailed, classify
from signoff.agents.logs import Follower
from signoff.agents.meter import Meter
from signoff.agents.profile import Profile
from signoff.agents.updates import Updates
from signoff.conversations.events import Event, Text, Thought, ToolCall, Usage
from signoff.sandbox.masking import Mask

_FLUSH_LIMIT = 3


class Observer:
    def __init__(self, profile: Profile, session: str, resumed: bool, mask: Mask) -> None:
        agent, box = profile.agent, profile.sandbox
        self._follower = None
        if agent.log:
            home = Path(box.env["HOME"]) if box.policy else None
            folder = home / agent.folders[0].default if home else agent.folders[0].place(box.env)
            self._follower = Follower(agent.log, home or folder, folder, session, private=bool(home))
        self._has_ends = bool(agent.log and agent.log.has_ends)
        ledger = profile.folder / "cost"
        if not resumed:
            ledger.unlink(missing_ok=True)
        history = self._follower.news() if self._follower else ()
        self._meter = Meter((fact for fact in history if isinstance(fact, Spent)), ledger)
        self._listener: Callable[[Event], None] = lambda event: None
        self._message: list[str] = []
        self._message_id: object = None
        self._ended: Ended | None = None
        self._reading = asyncio.Lock()
        self._mask, self._pieces = mask, mask.pieces()
        self._speaking: type[Text | Thought] = Text
        self.updates = Updates(agent.mend)

    @property
    def message(self) -> str:
        """What the agent said after its last tool call."""
        return "".join(self._message).strip()

    async def begin_turn(self, tell: Callable[[Event], None]) -> None:
        self._listener = tell
        await self.read_log()
        self._message, self._ended = [], None
        self._meter.begin_turn()

    def hear(self, update: Json) -> None:
        self._meter.cost(update)
        is_new = update.get("sessionUpdate") == "tool_call"
        if event := self.updates.event(update):
            if isinstance(event, Text):
                last, self._message_id = self._message_id, update.get("messageId") or self._message_id
                if self._message and last and last != self._message_id:  # Or a fence would begin in mid-line.
                    event = Text(f"\n\n{event.text}")
                self._message.append(event.text)
            elif isinstance(event, ToolCall) and is_new:
                self._message = []
            self._tell(event)

    async def read_log(self) -> AgentFailed | None:
        """Tells what is new there. Returns a failure that makes it useless to wait for the turn's end."""
        async with self._reading:
            return await self._read_log()

    async def _read_log(self) -> AgentFailed | None:
        failure = None
        for fact in await asyncio.to_thread(self._follower.news) if self._follower else ():
            match fact:
                case Spent():
                    self._meter.log(fact)
                case Ended():
                    self._ended = fact
                case Refused(error):
                    failure = AgentFailed(classify(0, error), error)
                case CallFailed(name) if call := self.updates.failed(name):
                    self._tell(call)
        if usage := self._meter.news():
            self._tell(usage)
        return failure

    async def end_turn(self, result: Json, wait: bool) -> bool:
        """Tells the rest of the spend, and says whether that is all. `wait` lets the log catch up with the answer."""
        deadline = time.monotonic() + _FLUSH_LIMIT
        self._tell_rest()
        await self.read_log()
        while wait and self._has_ends and not self._ended and time.monotonic() < deadline:
            await asyncio.sleep(0.03)
            await self.read_log()
        reported = self._meter.result(result)
        if usage := self._meter.news():
            self._tell(usage)
        return (bool(self._ended) if self._has_ends else reported) and self._meter.turn_has_spend

    def logged_failure(self) -> AgentFailed | None:
        """Some agents answer a failed turn as if it had finished, or leave the HTTP status out of their error."""
        error = self._ended and self._ended.error
        return AgentFailed(classify(0, error), self._mask(error)[:2000]) if error else None

    def _tell(self, event: Event) -> None:
        """Events are stored, and an agent that runs `env` shows its key. Models say one in several pieces."""
        if not isinstance(event, self._speaking | Usage):
            self._tell_rest()
        if not isinstance(event, Text | Thought):
            self._listener(self._mask(event))
            return
        self._speaking = type(event)
        if text := self._pieces.feed(event.text):
            self._listener(self._speaking(text))

    def _tell_rest(self) -> None:
        if text := self._pieces.rest():
            self._listener(self._speaking(text))
