"""A conversation with an agent, which outlasts the agent's process and ours."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import msgspec
from msgspec import structs

from signoff import atomic, limits
from signoff.agents import catalog
from signoff.agents.failures import AgentFailed
from signoff.agents.profile import Profile
from signoff.agents.session import Listener, Session
from signoff.agents.tools import Tool, Toolbox
from signoff.config import user
from signoff.config.roles import Role
from signoff.conversations.events import Event, Notice, Prompt, Text, Thought, ToolCall, TurnEnded, Usage
from signoff.copies import dependencies
from signoff.copies.copy import Copy
from signoff.sandbox.masking import Mask
from signoff.worker import confinement, grounds
from signoff.worker.duty import Duty
from signoff.worker.jobs import Ending, Words

if TYPE_CHECKING:
    from signoff.worker.workshop import Workshop

_INTERRUPTED = "Your last turn was cut off. The files are as you left them: go on from there."
_BREACHES = 3
T = TypeVar("T")


class Seat(NamedTuple):
    """Who works where, with what rights."""

    agent: str
    model: str | None
    copy: Copy
    role: Role


class _Memory(msgspec.Struct, frozen=True):
    session: str | None = None
    assignment: str | None = None
    """The last one that was begun."""
    ending: tuple[Ending, str] | None = None
    """What the agent declared through a tool during it."""
    briefed: bool = False
    """The agent has answered in this session. One that was killed sooner may resume it without the briefing."""


class Conversation:
    duty: Duty
    """That of the current turn, or the last."""

    def __init__(self, name: str, shop: "Workshop", seat: Seat) -> None:
        self.name, self.seat, self._shop = name, seat, shop
        self.tools: Sequence[Tool] = ()
        self._folder = shop.folder / "conversations" / name
        self._folder.mkdir(parents=True, exist_ok=True)
        self._file = self._folder / "memory.json"
        self._memory = msgspec.json.decode(self._file.read_bytes(), type=_Memory) if self._file.exists() else _Memory()
        self._session: Session | None = None
        self._begun: Duty | None = None
        self._halt, self._breach = asyncio.Event(), ""
        self._refused: set[str] = set()
        self._beside: dict[asyncio.Future[Any], threading.Event] = {}
        self._price: user.Price | None = None
        self._mask = Mask({})
        self._calls = self._requests = 0

    async def prompt(self, briefing: str, text: str, duty: Duty, words: Words | None = None) -> tuple[Ending, str]:
        """One turn: how it ended, and the agent's last message or the reason."""
        self.duty, self._calls = duty, 0
        for _ in range(_BREACHES):
            self._halt, self._breach = asyncio.Event(), ""
            try:
                ending, said = await self._prompt(briefing, text, duty, words)
            except AgentFailed as failure:
                ending, said = failure.kind, str(failure)
                if failure.is_overflow:
                    self._remember(structs.replace(self._memory, session=None))
            if ending != "finished":
                await self.close()  # A cancel leaves some agents' commands running; ending the program ends those.
            if not self._breach or duty.cancelled.is_set():
                declared = self._memory.ending if self._memory.assignment == duty.id else None
                return declared if declared and ending != "cancelled" else (ending, self._mask(said))
            text = f"Your turn was cut off: {self._breach}. Go on without them."
            words = None
        return "blocked", f"it keeps breaking a rule: {self._breach}"

    def declare(self, ending: Ending, text: str) -> None:
        self._remember(structs.replace(self._memory, ending=(ending, text)))

    def witness(self, call: ToolCall) -> None:
        """Keeps a finished call as evidence, out of the agent's reach."""
        with contextlib.suppress(OSError), open(self._folder / "calls.jsonl", "ab") as file:
            file.write(b"\n" + msgspec.json.encode(call))

    def calls(self) -> list[ToolCall]:
        found = {}
        file = self._folder / "calls.jsonl"
        for line in file.read_bytes().split(b"\n") if file.exists() else ():
            with contextlib.suppress(msgspec.DecodeError):  # A kill can tear the last.
                call = msgspec.json.decode(line, type=ToolCall)
                found[call.id] = call
        return list(found.values())

    async def caught_up(self) -> None:
        """Returns once all is heard that the agent did so far; some tell only their log that a command failed."""
        if self._session:
            await self._session.catch_up()

    async def beside(self, work: Callable[[threading.Event], T]) -> T:
        """Does a tool's long work in a thread. Closing the conversation sets its event, and waits for it."""
        stop = threading.Event()
        task = asyncio.ensure_future(asyncio.to_thread(work, stop))
        self._beside[task] = stop
        task.add_done_callback(self._beside.pop)
        return await asyncio.shield(task)

    async def close(self) -> None:
        session, self._session = self._session, None
        for stop in self._beside.values():
            stop.set()
        if session:
            await session.close()
        await asyncio.gather(*self._beside, return_exceptions=True)

    async def _prompt(self, briefing: str, text: str, duty: Duty, words: Words | None) -> tuple[Ending, str]:
        settings = user.load()
        again = self._memory.assignment == duty.id and self._begun is not duty
        self._begun = duty
        if again:
            duty.void_requests()
        remembers = True if self._session else await duty.unless_cancelled(self._start(settings))
        if remembers is None or not self._session or duty.cancelled.is_set():
            return "cancelled", ""
        remembers = remembers and self._memory.briefed
        self._remember(_Memory(self._session.id, duty.id, self._memory.ending if again else None, remembers))
        text = "\n\n".join(filter(None, ["" if remembers else briefing, text, _INTERRUPTED if again else ""]))
        self._hear(
            Prompt(words.text, "user", words.steering, text)
            if words and not again
            else Prompt(text or _INTERRUPTED, "signoff")
        )
        halt, relay = self._halt, asyncio.create_task(duty.cancelled.wait())
        relay.add_done_callback(lambda done: None if done.cancelled() else halt.set())
        listener = Listener(self._hear, self._permit, self._forbids)
        try:
            reply = await self._session.prompt(
                text or _INTERRUPTED, listener, halt, settings.run.silence, settings.run.turn
            )
        finally:
            relay.cancel()
        return ("cancelled", "") if halt.is_set() else ("finished", reply.message)

    async def _start(self, settings: user.Settings) -> bool:
        shop, (name, model, copy, role) = self._shop, self.seat
        agent = catalog.choose(name, settings, shop.env)
        self._price = settings.agents[name].price if name in settings.agents else None
        profile = Profile(agent, shop.site.sandbox, settings.sandbox, shop.env, self._folder, shop.cache / "agents")
        box = dependencies.enter(copy, profile.sandbox)
        box = box.changed(read=[shop.store.checkout.root], env={"SIGNOFF_RUN": shop.site.run})
        box, log = confinement.confine(box, copy, role), self._folder / "stderr.log"
        self._mask, tools = box.mask(), Toolbox([*map(self._discreet, self.tools)])
        self._session = Session(profile, box, copy.root, tools, log, read_only=not role.writes)
        try:
            return await self._session.start(self._memory.session, model)
        except Exception:
            await self.close()
            raise

    def _discreet(self, tool: Tool) -> Tool:
        """What an agent says ends up in the trace, in notifications and in pull requests, and it knows its own key."""

        async def call(arguments: Any) -> str:
            self._calls += 1
            if self._calls > limits.TOOL_CALLS:
                raise ValueError(f"Refused: a turn may make {limits.TOOL_CALLS} such calls. End your turn.")
            return await tool.call(msgspec.convert(msgspec.to_builtins(self._mask(arguments)), type(arguments)))

        return tool._replace(call=call)

    def _hear(self, event: Event) -> None:
        if not self._memory.briefed and isinstance(event, Text | Thought | ToolCall | TurnEnded):
            self._remember(structs.replace(self._memory, briefed=True))
        if isinstance(event, Usage):
            return self.duty.spend(event, self._price, self.name)
        self.duty.tell(event, self.name)
        if isinstance(event, ToolCall) and event.kind != grounds.CHECKS_RUN:
            if event.status in ("completed", "failed"):
                self.witness(event)
            answered = event.id in self._refused
            # An agent that does not ask cannot be told no, so its turn is ended.
            if self._forbids(event) and not answered and (rule := confinement.forbidden_kind(event, self.seat.role)):
                self._breach = rule
                self._halt.set()
        return None

    def _forbids(self, call: ToolCall) -> bool:
        role, root = self.seat.role, self.seat.copy.root
        rule = confinement.forbidden_kind(call, role) or confinement.forbidden_write(call, role, root)
        if rule:
            self._refuse(call, rule)
        return bool(rule)

    async def _permit(self, call: ToolCall) -> bool:
        if not self.seat.role.writes:
            self._refuse(call, "shape=scout acts only in its copy")
        elif self._requests >= limits.OPEN_REQUESTS:
            self._refuse(call, f"{limits.OPEN_REQUESTS} requests are open already")
        else:
            self._requests += 1
            try:
                return await self.duty.ask(self._mask(call))
            finally:
                self._requests -= 1
        return False

    def _refuse(self, call: ToolCall, rule: str) -> None:
        if call.id not in self._refused:
            self._refused.add(call.id)
            self.duty.tell(Notice(f"Refused: {rule}: {self._mask(call.command or call.title)[:300]}", "bad"), self.name)

    def _remember(self, memory: _Memory) -> None:
        self._memory = memory
        with contextlib.suppress(OSError):  # On a full disk the turn may still end well; the file serves a restart.
            atomic.write(self._file, msgspec.json.encode(memory))
