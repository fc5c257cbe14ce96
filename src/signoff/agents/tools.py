"""Signoff's tools for one conversation, served over MCP from outside the sandbox."""

import asyncio
import contextlib
import secrets
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import msgspec

from signoff import limits, processes


class Tool(NamedTuple):
    name: str
    description: str
    arguments: type[msgspec.Struct]
    call: Callable[[Any], Awaitable[str]]
    """The text of a `ValueError` goes back to the agent as the tool's error."""


class Toolbox:
    """Listens on `socket` until closed. Only a caller with this conversation's key is served."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools = {tool.name: tool for tool in tools}
        # Not under the home: the path of a socket may have only about 100 bytes.
        self.socket = Path(tempfile.mkdtemp(prefix="signoff-"), "tools")
        self._key = secrets.token_hex(16)

    async def open(self) -> None:
        self._listener = await asyncio.start_unix_server(self._serve, self.socket, limit=limits.TOOL_CALL)

    def close(self) -> None:
        self._listener.close()
        shutil.rmtree(self.socket.parent, ignore_errors=True)

    def description(self) -> dict[str, Any]:
        """The entry for `mcpServers` in ACP."""
        program, *args = processes.script(Path(__file__).with_name("bridge.py"))
        env = [{"name": "SIGNOFF_TOOLS_KEY", "value": self._key}]
        return {"name": "signoff", "command": program, "args": [*args, str(self.socket)], "env": env}

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            if secrets.compare_digest((await reader.readline()).strip(), self._key.encode()):
                await (await load()).serve(self.tools, reader, writer)


def input_schema(arguments: type[msgspec.Struct]) -> dict[str, Any]:
    """MCP wants an object at the top, where msgspec would put a reference."""
    nested = msgspec.json.schema_components([arguments])[1]
    schema: dict[str, Any] = nested.pop(arguments.__name__)
    return schema | ({"$defs": nested} if nested else {})


async def load() -> ModuleType:
    """`mcp` takes half a second to import, which nothing else should wait for."""
    return await asyncio.to_thread(import_module, "signoff.agents.tool_protocol")
