"""`signoff mcp`."""

from pathlib import Path

import click

from signoff.cli import output


@click.command()
@output.json_option
def mcp(as_json: bool) -> int:
    """Serve the gate's tools to an agent over MCP, on the standard streams. `connect` sets this up.

    \b
    signoff mcp    # the command to give to an MCP client
    """
    import asyncio

    from signoff.mcp import server

    asyncio.run(server.serve(Path.cwd()))
    return 0
