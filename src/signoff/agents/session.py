"""One running agent program and its ACP session."""

import asyncio
import contextlib
import os
import subprocess
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from signoff import __version__
from signoff.agents import permissions, updates
from signoff.agents.failures import AgentFailed, classify
from signoff.agents.profile import Profile
from signoff.agents.tools import Toolbox
from signoff.agents.updates import Json
from signoff.conversations.events import Event, Text, ToolCall, TurnEnded
from signoff.errors import SignoffError
from signoff.processes import Process
from signoff.sandbox import Sandbox

START_TIMEOUT = 120
CANCEL_GRACE = 3


class Listener(NamedTuple):
    event: Callable[[Event], None]
    permit: Callable[[ToolCall], Awaitable[bool]]
    """Asks a person. It is cancelled when the turn ends first."""


class Reply(NamedTuple):
    stop_reason: str
    message: str
    """What the agent said after its last tool call."""


class Session:
    def __init__(
        self, profile: Profile, sandbox: Sandbox, root: Path, toolbox: Toolbox, log: Path, *, read_only: bool = False
    ) -> None:
        """`sandbox` is the profile's, with the copy at `root` added; with `read_only`, added for reading alone."""
        self._agent, self._root, self._toolbox, self._log = profile.agent, root, toolbox, log
        self._profile, self._read_only = profile, read_only
        self._sandbox = sandbox.changed(sockets=[toolbox.socket])
        self._updates = updates.Updates()
        self._listener: Listener | None = None  # Only during a turn, so history that a load replays is dropped.
        self._asking: set[asyncio.Task[bool]] = set()
        self._message: list[str] = []
        self._heard = time.monotonic()
        self._open = contextlib.AsyncExitStack()
        self.id = ""
        self.can_resume = False

    async def start(self, previous: str | None, model: str | None) -> bool:
        """Starts the program, and says whether it took up the session `previous`. Call `close` even if this fails."""
        await self._launch()
        hello = {"name": "signoff", "version": __version__}
        greeting = await self._call(
            "initialize", protocolVersion=PROTOCOL_VERSION, clientCapabilities={}, clientInfo=hello
        )
        abilities = greeting.get("agentCapabilities") or {}
        ways = ["session/resume"] if (abilities.get("sessionCapabilities") or {}).get("resume") is not None else []
        ways += ["session/load"] if abilities.get("loadSession") else []
        self.can_resume = bool(ways)
        place = {"cwd": str(self._root), "mcpServers": [self._toolbox.description()]}
        for way in ways if previous else ():
            with contextlib.suppress(AgentFailed):
                opened = await self._call(way, sessionId=previous, **place)
                self.id = str(previous)
                break
        if not self.id:
            opened = await self._call("session/new", **place)
            self.id = str(opened.get("sessionId"))
        await self._configure(opened, model or self._agent.model)
        return self.id == previous

    async def prompt(self, text: str, listener: Listener, cancel: asyncio.Event, silence: float, limit: float) -> Reply:
        """One turn. After `cancel`, the agent has a grace period to answer; the caller then closes the session."""
        self._listener, self._message = listener, []
        self._heard = started = time.monotonic()
        turn = asyncio.create_task(
            self._request("session/prompt", sessionId=self.id, prompt=[{"type": "text", "text": text}])
        )
        cancelled = asyncio.create_task(cancel.wait())
        try:
            while not turn.done() and not cancelled.done():
                await asyncio.wait([turn, cancelled], timeout=min(silence, 5), return_when=asyncio.FIRST_COMPLETED)
                if self._asking:  # A person is being waited for, not the agent.
                    self._heard = started = time.monotonic()
                if time.monotonic() - self._heard > silence:
                    raise AgentFailed("crashed", f"it sent nothing for {silence:g} s")
                if time.monotonic() - started > limit:
                    raise AgentFailed("crashed", f"its turn took more than {limit:g} s")
            result = turn.result() if turn.done() else await self._cancel(turn)
        finally:
            self._listener = None
            for task in (turn, cancelled, *self._asking):
                task.cancel()
        if usage := updates.usage(result):
            listener.event(usage)
        reason = str(result.get("stopReason", "end_turn"))
        listener.event(TurnEnded(reason, metered=bool(usage)))
        return Reply(reason, "".join(self._message).strip())

    async def close(self) -> None:
        """Returns once the program, and all that it started, is gone."""
        await self._open.aclose()

    async def _launch(self) -> None:
        await self._toolbox.open()
        self._open.callback(self._toolbox.close)
        command = self._sandbox.command(self._agent.command, self._root)
        with open(self._log, "wb") as log:
            process = Process(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        self._process = process
        self._open.push_async_callback(asyncio.to_thread, process.end)
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
        reading, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), process.popen.stdout)
        self._open.callback(reading.close)
        writing, flow = await loop.connect_write_pipe(asyncio.streams.FlowControlMixin, process.popen.stdin)
        self._open.callback(lambda: None if writing.is_closing() else writing.abort())
        self._connection = Connection(self._handle, asyncio.StreamWriter(writing, flow, reader, loop), reader)
        self._open.push_async_callback(self._hang_up)

    async def _hang_up(self) -> None:
        with contextlib.suppress(ConnectionError, TimeoutError):
            await asyncio.wait_for(self._connection.close(), 1)

    async def _configure(self, opened: Json, model: str | None) -> None:
        modes = [mode.get("id") for mode in (opened.get("modes") or {}).get("availableModes", ())]
        if self._agent.mode in modes:
            await self._call("session/set_mode", sessionId=self.id, modeId=self._agent.mode)
        if not model:
            return
        option = next(
            (o for o in opened.get("configOptions") or () if "model" in (o.get("category"), o.get("id"))), None
        )
        try:
            if option:
                await self._call("session/set_config_option", sessionId=self.id, configId=option["id"], value=model)
            else:
                await self._call("session/set_model", sessionId=self.id, modelId=model)
        except AgentFailed as failure:
            raise SignoffError(f"{self._agent.title} does not take the model {model!r}: {failure}") from None

    async def _cancel(self, turn: "asyncio.Task[Json]") -> Json:
        with contextlib.suppress(AgentFailed, ConnectionError, TimeoutError):
            async with asyncio.timeout(CANCEL_GRACE):
                await self._connection.send_notification("session/cancel", {"sessionId": self.id})
                for question in self._asking:
                    question.cancel()
                return {**await turn, "stopReason": "cancelled"}
        return {"stopReason": "cancelled"}

    async def _call(self, method: str, **params: Any) -> Json:
        try:
            return await asyncio.wait_for(self._request(method, **params), START_TIMEOUT)
        except TimeoutError:
            raise AgentFailed("crashed", f"it did not answer `{method}` in {START_TIMEOUT} s") from None

    async def _request(self, method: str, **params: Any) -> Json:
        try:
            result = await self._connection.send_request(method, params)
        except RequestError as error:
            text = f"{error} {error.data or ''}".strip()[:2000]
            raise AgentFailed(classify(error.code, text), text) from None
        except ConnectionError:
            code = await asyncio.to_thread(self._process.end)
            with open(self._log, "rb") as log:
                log.seek(max(0, log.seek(0, os.SEEK_END) - 1500))
                last_words = log.read().decode(errors="replace").strip()
            advice = self._sandbox.denial(last_words) or ""
            raise AgentFailed("crashed", f"it exited with status {code}.\n{last_words}\n{advice}".strip()) from None
        return result if isinstance(result, dict) else {}

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Json | None:
        self._heard = time.monotonic()
        if method == "session/request_permission":
            return {"outcome": await self._decide(params)}
        if not is_notification:
            raise RequestError.method_not_found(method)
        if method == "session/update" and self._listener and (event := self._updates.event(params["update"])):
            if isinstance(event, Text):
                self._message.append(event.text)
            elif isinstance(event, ToolCall) and event.status == "pending":
                self._message = []
            self._listener.event(event)
        return None

    async def _decide(self, request: Json) -> Json:
        call = self._updates.call(request["toolCall"])
        if not self._listener:
            return {"outcome": "cancelled"}
        allowed = permissions.is_inside(call, self._root, self._sandbox, self._toolbox.tools)
        if not allowed:
            question = asyncio.ensure_future(self._listener.permit(call))
            self._asking.add(question)
            await asyncio.wait([question])
            self._asking.discard(question)
            if question.cancelled():
                return {"outcome": "cancelled"}
            allowed = question.result()
        options = {option.get("kind"): option["optionId"] for option in reversed(request["options"])}
        for kind in ("allow_once", "allow_always") if allowed else ("reject_once", "reject_always"):
            if kind in options:
                return {"outcome": "selected", "optionId": options[kind]}
        return {"outcome": "cancelled"}
