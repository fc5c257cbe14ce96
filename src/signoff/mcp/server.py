"""The protocol, over the standard streams. One process serves one caller."""

import contextlib
import itertools
import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from signoff import __version__, inside
from signoff.agents.tools import input_schema
from signoff.errors import SignoffError
from signoff.gate.records import printable
from signoff.mcp import TOOL_FILES
from signoff.mcp.tool import Tool

_AT_HAND = ("task_run", "task_collect", "verification_gate")
"""Claude Code shows the others only to a model that searches for them."""


async def serve(folder: Path) -> None:
    # A run has its own gate and tools, and hides the home. There the server starts, and offers nothing.
    files = [] if os.environ.get(inside.RUN) else [import_module(f"signoff.mcp.{name}") for name in TOOL_FILES]
    async with contextlib.AsyncExitStack() as stack:
        tools = [tool for file in files for tool in await stack.enter_async_context(file.tools(folder))]
        server = _server(tools, "\n\n".join(file.INSTRUCTIONS for file in files))
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())


def _server(tools: Sequence[Tool], instructions: str) -> Server[Any]:
    by_name = {tool.name: tool for tool in tools}

    async def list_tools(context: object, params: object) -> types.ListToolsResult:
        inside.answer_probe("tools")
        return types.ListToolsResult(tools=list(map(_listed, tools)))

    async def call(context: ServerRequestContext[Any], params: types.CallToolRequestParams) -> types.CallToolResult:
        steps = itertools.count(1)

        async def progress(message: str) -> None:
            await context.session.report_progress(next(steps), message=message)

        if not (tool := by_name.get(params.name)):
            raise MCPError(types.INVALID_PARAMS, f"There is no tool named {params.name!r}.")
        # Some models send null for each argument that they leave out.
        given = {name: value for name, value in (params.arguments or {}).items() if value is not None}
        try:
            arguments = msgspec.convert(given, tool.arguments, strict=False)  # To JSON Schema, 1.0 is an integer.
        except msgspec.ValidationError as error:
            return _error(f"Wrong arguments: {error}")
        try:
            result = msgspec.to_builtins(await tool.call(arguments, progress))
        except (SignoffError, OSError) as error:
            return _error(str(error))
        text = types.TextContent(text=msgspec.json.encode(result).decode())
        return types.CallToolResult(content=[text], structured_content=result)

    return Server(
        "signoff", version=__version__, instructions=instructions or None, on_list_tools=list_tools, on_call_tool=call
    )


def _listed(tool: Tool) -> types.Tool:
    schema = input_schema(tool.arguments)
    hints = types.ToolAnnotations(read_only_hint=tool.read_only)
    meta = {"anthropic/alwaysLoad": True} if tool.name in _AT_HAND else None
    return types.Tool(name=tool.name, description=tool.description, input_schema=schema, annotations=hints, _meta=meta)


def _error(text: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=printable(text))], is_error=True)
