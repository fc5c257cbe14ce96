"""One running agent program and its ACP session."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple

from acp import PROTOCOL_VERSION, RequestError

from signoff import __version__
from signoff.agents import models, permissions, tools
from signoff.agents.agent import Json
from signoff.agents.failures import AgentFailed
from signoff.agents.observer import Observer
from signoff.agents.peer import Peer
from signoff.agents.profile import Profile
from signoff.agents.tools import Toolbox
from signoff.conversations.events import Configured, Event, Prompt, ToolCall, TurnEnded
from signoff.errors import SignoffError
from signoff.sandbox import Sandbox
from signoff.text import encodable

CANCEL_GRACE = 3
_ABILITIES: Json = {"session": {"compaction": {}}}
_LOG_INTERVAL = 0.2  # How late a budget can learn of spend.
_TRIES = 3
_GO_ON = (
    "Your turn ended early ({}). Go on from there, without anything that you were refused. "
    "If your last message was cut off, give it again from its start, more briefly."
)


class Listener(NamedTuple):
    event: Callable[[Event], None]
    permit: Callable[[ToolCall], Awaitable[bool]]
    """Asks a person. It is cancelled when the turn ends first."""
    forbids: Callable[[ToolCall], bool] = lambda call: False
    """Refuses a request that would otherwise need no person."""


class Reply(NamedTuple):
    stop_reason: str
    message: str
    """What the agent said after its last tool call."""


class Session:
    def __init__(
        self, profile: Profile, sandbox: Sandbox, root: Path, toolbox: Toolbox, log: Path, *, read_only: bool = False
    ) -> None:
        """`sandbox` is the profile's, with the copy at `root` added; with `read_only`, added for reading alone."""
        self._profile, self._agent, self._root, self._toolbox = profile, profile.agent, root, toolbox
        self._read_only = read_only
        self._sandbox = sandbox.changed(sockets=[toolbox.socket])
        self._peer = Peer(log, self._sandbox)
        self._listener: Listener | None = None  # Only during a turn, so history that a load replays is dropped.
        self._asking: set[asyncio.Task[bool]] = set()
        self._heard = time.monotonic()
        self._is_cancelling = False
        self._ways_to_sign_in = ""
        self._open = contextlib.AsyncExitStack()
        self.id = ""

    async def start(self, previous: str | None, model: str | None) -> bool:
        """Starts the program, and says whether it took up the session `previous`. Call `close` even if this fails."""
        await self._open.enter_async_context(self._profile.in_use())
        await self._toolbox.open()
        self._open.callback(self._toolbox.close)
        await self._peer.launch(self._sandbox.command(self._agent.command, self._root), self._handle, self._open)
        async with self._explaining():
            try:
                opened = await self._open_session(previous)
                await models.set_mode(self._peer, self._agent, self.id, opened)
                if model := model or self._agent.model:
                    await models.set_model(self._peer, self._agent, self.id, opened, model)
                self._model = model or models.current(opened)
            except (AttributeError, KeyError, TypeError) as error:  # Its answers are read as ACP shapes them.
                raise AgentFailed("crashed", f"its description of itself does not follow ACP ({error!a})") from error
        self._observer = await asyncio.to_thread(Observer, self._profile, self.id, self.id == previous, self._peer.mask)
        return self.id == previous

    async def prompt(self, text: str, listener: Listener, cancel: asyncio.Event, silence: float, limit: float) -> Reply:
        """Until the agent says that it has finished. What it says in a turn that is cut off is never its answer.

        After `cancel`, the agent has a grace period to answer; the caller then closes the session.
        """
        for left in reversed(range(_TRIES)):
            reply = await self._prompt(text, listener, cancel, silence, limit)
            if reply.stop_reason == "end_turn" or cancel.is_set():
                return reply
            if reply.stop_reason == "refusal":
                raise AgentFailed("blocked", f"its model refused to go on. {reply.message[-500:]}".strip())
            if left:
                listener.event(Prompt(text := _GO_ON.format(reply.stop_reason[:50]), "signoff"))
        raise AgentFailed("crashed", f"{_TRIES} turns in a row ended early ({reply.stop_reason[:50]})")

    async def _prompt(
        self, text: str, listener: Listener, cancel: asyncio.Event, silence: float, limit: float
    ) -> Reply:
        observer = self._observer
        await observer.begin_turn(listener.event)
        if self._model:
            listener.event(Configured(encodable(self._model)))
        async with self._explaining():
            try:
                result = await self._turn(text, listener, cancel, silence, limit)
            except AgentFailed as failure:
                await observer.end_turn({}, wait=failure.kind == "crashed" and self._peer.is_alive)
                logged = observer.logged_failure()
                raise logged if logged and failure.kind == "crashed" else failure from None
            reason = encodable(str(result.get("stopReason", "end_turn")))
            metered = await observer.end_turn(result, wait=reason != "cancelled")
            if reason != "cancelled" and (logged := observer.logged_failure()):
                raise logged
        listener.event(TurnEnded(reason, metered))
        return Reply(reason, observer.message)

    async def catch_up(self) -> None:
        """Tells what the agent has only logged so far."""
        if self._listener:
            await self._observer.read_log()

    async def close(self) -> None:
        """Returns once the program, and all that it started, is gone."""
        await self._open.aclose()

    async def _open_session(self, previous: str | None) -> Json:
        hello = {"name": "signoff", "version": __version__}
        greeting = await self._peer.call(
            "initialize", protocolVersion=PROTOCOL_VERSION, clientCapabilities=_ABILITIES, clientInfo=hello
        )
        if (version := greeting.get("protocolVersion", PROTOCOL_VERSION)) != PROTOCOL_VERSION:
            raise SignoffError(
                f"{self._agent.title} speaks version {version!a:.20} of ACP, and Signoff version {PROTOCOL_VERSION}. "
                "Upgrade the older of them."
            )
        methods = (method for method in greeting.get("authMethods") or () if isinstance(method, dict))
        self._ways_to_sign_in = "; ".join(str(way.get("description") or way.get("name")) for way in methods)[:500]
        abilities = greeting.get("agentCapabilities") or {}
        ways = ["session/resume"] if (abilities.get("sessionCapabilities") or {}).get("resume") is not None else []
        ways += ["session/load"] if abilities.get("loadSession") else []
        if "mcpCapabilities" in abilities:  # Codex, for one, goes on without the tools of a server that is slow.
            await tools.load()
        place = {"cwd": str(self._root), "mcpServers": [self._toolbox.description()]}
        for way in ways if previous else ():
            try:
                opened = await self._peer.call(way, sessionId=previous, **place)
            except AgentFailed as failure:
                logging.warning("%s refused %s: %s", self._agent.title, way, failure)
            else:
                self.id = str(previous)
                return opened
        opened = await self._peer.call("session/new", **place)
        if not opened.get("sessionId"):
            raise AgentFailed("crashed", "its answer to `session/new` names no session")
        self.id = str(opened["sessionId"])
        return opened

    @contextlib.asynccontextmanager
    async def _explaining(self) -> AsyncIterator[None]:
        try:
            yield
        except AgentFailed as failure:
            if failure.kind != "signed-out":
                raise
            if await self._profile.was_renewed():
                raise AgentFailed("crashed", "its sign-in was renewed while it ran") from None
            offered = self._ways_to_sign_in and f"\nIt offers these ways to sign in: {self._ways_to_sign_in}"
            remedy = f"\nTo sign in, {self._agent.login}." if self._agent.login else offered
            raise AgentFailed("signed-out", f"{failure}{remedy}") from None

    async def _turn(self, text: str, listener: Listener, cancel: asyncio.Event, silence: float, limit: float) -> Json:
        self._listener, self._is_cancelling = listener, False
        self._heard = started = time.monotonic()
        prompt = [{"type": "text", "text": text}]
        turn = asyncio.create_task(self._peer.request("session/prompt", sessionId=self.id, prompt=prompt))
        cancelled = asyncio.create_task(cancel.wait())
        refreshing = asyncio.create_task(self._profile.refresh_early())
        interval = min(silence, _LOG_INTERVAL)
        try:
            while not (await asyncio.wait([turn, cancelled], timeout=interval, return_when=asyncio.FIRST_COMPLETED))[0]:
                if failure := await self._observer.read_log():
                    raise failure
                if self._asking:  # A person is being waited for, not the agent.
                    self._heard = started = time.monotonic()
                if time.monotonic() - self._heard > silence:
                    raise AgentFailed("silent", f"it sent nothing for {silence:g} s")
                if time.monotonic() - started > limit:
                    raise AgentFailed("silent", f"its turn took more than {limit:g} s")
            return turn.result() if turn.done() else await self._cancel(turn)
        finally:
            self._listener = None
            for task in (turn, cancelled, refreshing, *self._asking):
                task.cancel()

    async def _cancel(self, turn: "asyncio.Task[Json]") -> Json:
        self._is_cancelling = True
        with contextlib.suppress(AgentFailed, ConnectionError, TimeoutError):
            async with asyncio.timeout(CANCEL_GRACE):
                await self._peer.notify("session/cancel", sessionId=self.id)
                for question in self._asking:
                    question.cancel()
                return {**await turn, "stopReason": "cancelled"}
        return {"stopReason": "cancelled"}

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Json | None:
        self._heard = time.monotonic()
        match method, params:
            case "session/request_permission", {"toolCall": dict(fields), "options": list(options)}:
                return {"outcome": permissions.answer(await self._allows(fields), options)}
            case "session/request_permission", _:
                raise RequestError.invalid_params()
            case "session/update", {"update": dict(update)} if self._listener:
                # What is said in another session, such as a sub-agent's, is not this one's answer.
                if params.get("sessionId", self.id) == self.id or update.get("sessionUpdate") != "agent_message_chunk":
                    self._observer.hear(update)
        if not is_notification:
            raise RequestError.method_not_found(method)
        return None

    async def _allows(self, fields: Json) -> bool | None:
        """None when the turn ends first."""
        if not self._listener or self._is_cancelling:
            return None
        call = self._observer.updates.call(fields | {"content": _diffs(fields)})
        if self._listener.forbids(call) or (self._read_only and call.kind in permissions.WRITING):
            return False
        if permissions.is_inside(call, self._root, self._sandbox, self._toolbox.tools):
            return True
        question = asyncio.ensure_future(self._listener.permit(call))
        self._asking.add(question)
        try:
            await asyncio.wait([question])
        finally:  # The agent may withdraw its request, and while one is open no timeout runs.
            self._asking.discard(question)
            question.cancel()
        return None if question.cancelled() else question.result()


def _diffs(fields: Json) -> list[Json]:
    """The rest of a request's content is the agent's wording of the question, and no output."""
    content = fields.get("content")
    return [item for item in content if isinstance(item, dict) and "path" in item] if isinstance(content, list) else []
