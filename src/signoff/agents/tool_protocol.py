"""MCP on one connection to a `Toolbox`."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from typing import Any, cast

import msgspec
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from signoff import __version__, limits
from signoff.agents.tools import Tool, input_schema


async def serve(tools: Mapping[str, Tool], reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(tool) for tool in tools.values()])

    async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if not (tool := tools.get(params.name)):
            raise MCPError(types.INVALID_PARAMS, f"There is no tool named {params.name!r}.")
        # Some models send null for each argument that they leave out. To JSON Schema, 1.0 is an integer.
        given = {name: value for name, value in (params.arguments or {}).items() if value is not None}
        try:
            arguments = msgspec.convert(given, tool.arguments, strict=False)
        except msgspec.ValidationError as error:
            return types.CallToolResult(content=[types.TextContent(text=f"Wrong call: {error}")], is_error=True)
        try:
            return types.CallToolResult(content=[types.TextContent(text=await tool.call(arguments))])
        except ValueError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)

    server = Server("signoff", version=__version__, on_list_tools=list_tools, on_call_tool=call_tool)
    lines = cast(Any, _Lines(reader, writer))
    async with stdio_server(lines, lines) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _listed(tool: Tool) -> types.Tool:
    schema = input_schema(tool.arguments)
    meta = {"anthropic/alwaysLoad": True}  # Or Claude Code shows it only to a model that searches for it.
    return types.Tool(name=tool.name, description=tool.description, input_schema=schema, _meta=meta)


class _Lines:
    """A socket, as the text files that `stdio_server` takes."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer

    async def __aiter__(self) -> AsyncIterator[str]:
        try:
            async for line in self._reader:
                yield line.decode(errors="replace")
        except ValueError:  # The call's id is in what was not read, so only the connection's end can answer it.
            error = {"code": types.INVALID_REQUEST, "message": f"A call may hold {limits.size(limits.TOOL_CALL)}."}
            self._writer.write(msgspec.json.encode({"jsonrpc": "2.0", "id": None, "error": error}) + b"\n")

    async def write(self, text: str) -> None:
        self._writer.write(text.encode())

    async def flush(self) -> None:
        await self._writer.drain()
