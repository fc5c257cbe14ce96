"""An agent's process, and the JSON-RPC connection over its standard streams."""

import asyncio
import contextlib
import subprocess
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from acp import RequestError
from acp.connection import Connection

from signoff import limits
from signoff.agents.agent import Json
from signoff.agents.failures import AgentFailed, classify
from signoff.processes import Command, Process, recording
from signoff.sandbox import Sandbox
from signoff.text import last_words

START_TIMEOUT = 120
Handler = Callable[[str, Any, bool], Awaitable[Json | None]]


class _Bounded(asyncio.StreamReader):
    """Ends as if the agent had, once that sends too much."""

    line = turn = 0
    excess = ""

    def feed_data(self, data: bytes) -> None:  # type: ignore[override]
        self.line = len(data) - at if (at := data.rfind(b"\n") + 1) else self.line + len(data)
        self.turn += len(data)
        if self.line > limits.PROTOCOL_LINE:
            self.excess = f"it sent a line of more than {limits.size(limits.PROTOCOL_LINE)}"
        elif self.turn > limits.TURN_OUTPUT:
            self.excess = f"it sent more than {limits.size(limits.TURN_OUTPUT)} in one turn"
        if self.excess:
            self.feed_eof()
        else:
            super().feed_data(data)


class Peer:
    def __init__(self, log: Path, sandbox: Sandbox) -> None:
        """`log` takes its standard error."""
        self._log, self._advice, self.mask = log, sandbox.denial, sandbox.mask()

    async def launch(self, command: Command, handler: Handler, closing: contextlib.AsyncExitStack) -> None:
        log, pipe = closing.enter_context(self._log.open("wb", buffering=0)), subprocess.PIPE
        self._process = process = Process(command, stdin=pipe, stdout=pipe, stderr=pipe)
        assert process.popen.stderr
        self._recorder = closing.enter_context(recording(process.popen.stderr, self.mask.over(log), vital=False))
        closing.push_async_callback(asyncio.to_thread, process.end)
        loop, reader = asyncio.get_running_loop(), _Bounded()
        self._reader = reader
        reading, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), process.popen.stdout)
        closing.callback(reading.close)
        writing, flow = await loop.connect_write_pipe(asyncio.streams.FlowControlMixin, process.popen.stdin)
        closing.callback(lambda: None if writing.is_closing() else writing.abort())
        self._connection = Connection(handler, asyncio.StreamWriter(writing, flow, reader, loop), reader)
        closing.push_async_callback(self._hang_up)

    @property
    def is_alive(self) -> bool:
        return self._process.popen.returncode is None

    async def notify(self, method: str, **params: Any) -> None:
        await self._connection.send_notification(method, params)

    async def call(self, method: str, **params: Any) -> Json:
        """A request that needs no model, and so has a bound."""
        try:
            return await asyncio.wait_for(self.request(method, **params), START_TIMEOUT)
        except TimeoutError:
            raise AgentFailed("crashed", f"it did not answer `{method}` in {START_TIMEOUT} s") from None

    async def request(self, method: str, **params: Any) -> Json:
        self._reader.turn = 0
        try:
            result = await self._connection.send_request(method, params)
        except RequestError as error:
            text = self.mask(f"{error} {error.data or ''}").strip()[:2000]
            raise AgentFailed(classify(error.code, text), text) from None
        except ConnectionError:
            code = await asyncio.to_thread(self._process.end)
            if self._reader.excess:
                raise AgentFailed("crashed", self._reader.excess) from None
            await asyncio.to_thread(self._recorder.join, 1)
            with open(self._log, "rb") as log:
                said = last_words(log, 1500)
            advice = self._advice(said) or ""
            raise AgentFailed("crashed", f"it exited with status {code}.\n{said}\n{advice}".strip()) from None
        return result if isinstance(result, dict) else {}

    async def _hang_up(self) -> None:
        with contextlib.suppress(ConnectionError, TimeoutError):
            await asyncio.wait_for(self._connection.close(), 1)
