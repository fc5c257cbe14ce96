"""`signoff serve` and `signoff hub stop`."""

import os

import click

from signoff.cli import output
from signoff.config.home import home
from signoff.errors import SignoffError
from signoff.hub import client
from signoff.processes import daemons
from signoff.worker.address import Address


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default, any free one.")
@output.json_option
def serve(host: str, port: int, as_json: bool) -> None:
    """Run the hub in the foreground."""
    import asyncio

    from signoff.hub import server

    if host != "localhost" and not host.startswith("127."):
        raise SignoffError(f"The hub speaks plain HTTP, so it listens on loopback only, not on {host}.")
    if (lock := daemons.claim(home(), "hub")) is None:
        raise SignoffError(f"A hub serves {home()} already. End it with: signoff hub stop")
    (home() / "hub.stopped").unlink(missing_ok=True)

    def ready(address: Address) -> None:
        url = f"http://{address.host}:{address.port}"
        output.json({"url": url}) if as_json else output.line(f"The hub listens at {url}")

    async def main() -> None:
        await server.serve(home(), lock, host, port, None, ready)
        os._exit(0)

    asyncio.run(main())


@click.group()
def hub() -> None:
    """The background process that owns the runs."""


@hub.command()
@output.json_option
def stop(as_json: bool) -> None:
    """Stop the hub and its agents. Unfinished runs go on when the next command starts it."""
    stopped = client.stop()
    output.json({"stopped": stopped}) if as_json else output.line("Stopped." if stopped else "No hub was running.")
