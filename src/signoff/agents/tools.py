"""Signoff's tools for one conversation, served over MCP from outside the sandbox."""

import asyncio
import contextlib
import secrets
import shutil
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

import msgspec
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from signoff import processes

_LINE_LIMIT = 1 << 22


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
        self._listener = await asyncio.start_unix_server(self._serve, self.socket, limit=_LINE_LIMIT)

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
                server = Server("signoff", on_list_tools=self._list, on_call_tool=self._call)
                lines = cast(Any, _Lines(reader, writer))
                async with stdio_server(lines, lines) as (incoming, outgoing):
                    await server.run(incoming, outgoing, server.create_initialization_options())

    async def _list(self, context: object, params: object) -> types.ListToolsResult:
        def listed(tool: Tool) -> types.Tool:
            nested = msgspec.json.schema_components([tool.arguments])[1]
            schema = nested.pop(tool.arguments.__name__) | ({"$defs": nested} if nested else {})
            meta = {"anthropic/alwaysLoad": True}  # Or Claude Code shows it only to a model that searches for it.
            return types.Tool(name=tool.name, description=tool.description, input_schema=schema, _meta=meta)

        return types.ListToolsResult(tools=[listed(tool) for tool in self.tools.values()])

    async def _call(self, context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            tool = self.tools[params.name]
            arguments = msgspec.convert(params.arguments or {}, tool.arguments)
        except (KeyError, msgspec.ValidationError) as error:
            return types.CallToolResult(content=[types.TextContent(text=f"Wrong call: {error}")], is_error=True)
        try:
            return types.CallToolResult(content=[types.TextContent(text=await tool.call(arguments))])
        except ValueError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)


class _Lines:
    """A socket, as the text files that `stdio_server` takes."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def __aiter__(self) -> AsyncIterator[str]:
        async for line in self._reader:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        await self._writer.drain()
