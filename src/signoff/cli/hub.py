"""`signoff serve`, and `signoff hub stop` and `move`."""

import os
import time
from pathlib import Path

import click

from signoff import disk
from signoff.cli import output
from signoff.config.home import home
from signoff.errors import SignoffError
from signoff.hub import client, setup
from signoff.processes import daemons
from signoff.worker import address

PORT = 7433
_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="0.0.0.0 lets other machines in, over TLS.")
@click.option("--port", type=click.IntRange(0, 65535), help=f"By default {PORT} with TLS, and else any free one.")
@click.option("--tls", is_flag=True, help="Use TLS on loopback too.")
@click.option(
    "--cert", type=_FILE, help="A certificate chain, in PEM. Without one, the hub makes one for workers to pin."
)
@click.option("--key", type=_FILE, help="Its key, if that is in another file.")
@click.option("--url", help="Where workers reach the hub, if not at this host's name and port.")
@output.json_option
def serve(
    host: str, port: int | None, tls: bool, cert: str | None, key: str | None, url: str | None, as_json: bool
) -> None:
    """Run the hub in the foreground. On PostgreSQL, it stands by while another is in charge.

    \b
    signoff serve
    signoff serve --host 0.0.0.0    # for workers on other machines
    """
    from signoff.hub import server

    if key and not cert:
        raise SignoffError("--key needs --cert.")
    if url:
        address.Endpoint.parse(url)
    tls = tls or bool(cert) or not address.is_loopback(host)
    wanted = setup.Listening(host, (PORT if tls else 0) if port is None else port, tls, cert, key, url)
    lock = claim(home())
    (home() / "hub.stopped").unlink(missing_ok=True)
    setup.set_listening(home(), wanted)

    def ready(url: str, leads: bool) -> None:
        if as_json:
            output.json({"url": url, "standby": not leads})
        else:
            output.line(f"The hub listens at {url}" if leads else f"Another hub is in charge. Standing by, for {url}")

    server.run(server.Life(home(), lock, False, ready), lambda error: output.fail(error, as_json))


@click.group()
@output.json_option
def hub(as_json: bool) -> None:
    """The background process that owns the runs.

    \b
    signoff hub stop
    """


@hub.command()
@output.json_option
def stop(as_json: bool) -> None:
    """Stop the hub and its agents. Unfinished runs go on when the next command starts it.

    \b
    signoff hub stop
    """
    stopped = client.stop()
    output.json({"stopped": stopped}) if as_json else output.line("Stopped." if stopped else "No hub was running.")


@hub.command()
@click.argument("url", envvar=setup.DATABASE)
@output.json_option
def move(url: str, as_json: bool) -> None:
    """Move this home's data to the empty PostgreSQL database at URL, and use that from now on.

    \b
    signoff hub move postgresql://signoff@db/signoff
    """
    from signoff.hub import database, moving

    if (home() / "database").exists() or not (home() / "signoff.db").exists():
        raise SignoffError(f"{home()} has no SQLite database in use, so there is nothing to move.")
    target = database.migrated(database.postgres(url))
    lock = claim(home())
    try:
        rows = moving.move(home(), target, url)
    finally:
        os.close(lock)
    text = f"Moved {rows['runs']} runs and {rows['events']} events. {home() / 'signoff.db'} is no longer used."
    output.json({"moved": rows}) if as_json else output.line(text)


def claim(folder: Path) -> int:
    """A background hub gives way. Its runs go on under the next one."""
    disk.require_writable(folder)
    while (lock := daemons.claim(folder, "hub")) is None:
        if not (running := address.read(folder)):
            disk.require_room(folder)
            time.sleep(0.02)
        elif running.background:
            client.stop()
        else:
            raise SignoffError(f"A hub serves {folder} already. End it with: signoff hub stop")
    return lock
