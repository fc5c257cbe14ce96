"""`signoff token` and `signoff worker`."""

import os
import re
import shlex
import time
from pathlib import Path

import click

from signoff.cli import completing, output
from signoff.config.home import home
from signoff.errors import SignoffError
from signoff.hub import client
from signoff.worker import address

TOKEN = "SIGNOFF_WORKER_TOKEN"
_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_LOOPBACK = (
    "This hub listens on loopback only. Another machine needs a tunnel to it, or the URL that "
    "`signoff serve --host 0.0.0.0` prints; the token stays valid."
)


@click.group()
@output.json_option
def token(as_json: bool) -> None:
    """Credentials for workers.

    \b
    signoff token create gpu
    signoff token revoke gpu
    """


@token.command()
@click.argument("name")
@click.option("--metrics", is_flag=True, help="For Prometheus: it opens /metrics, and nothing else.")
@output.json_option
def create(name: str, metrics: bool, as_json: bool) -> None:
    """Make the token for a machine. It is shown only now.

    \b
    signoff token create gpu    # prints the command for that machine
    signoff token create prometheus --metrics
    """
    made = client.tokens("create", name=name, role="metrics" if metrics else "worker")
    hubs = [word for url in made["hubs"] for word in ("--hub", url)]
    join = None if metrics else f"{TOKEN}={made['token']} signoff worker {shlex.join(hubs)} --name {name} --root ."
    if as_json:
        output.json({**made, "join": join})
        return
    output.line(
        "It is shown only now." + " On that machine, in the folder with its repositories:" * bool(join), err=True
    )
    output.line(join or made["token"])
    if address.is_loopback(address.Endpoint.parse(made["hubs"][0]).host):
        output.line(_LOOPBACK, err=True, dim=True)


@token.command("list")
@output.json_option
def list_(as_json: bool) -> None:
    """List the names that have a token.

    \b
    signoff token list
    """
    listed = client.tokens("list")
    if as_json:
        output.json(listed)
        return
    for one in listed["tokens"]:
        made = time.strftime("%Y-%m-%d", time.localtime(one["created"]))
        output.line(f"{one['name']:<23} {one['role']:<9}made {made}" + ", connected" * one["connected"])
    if not listed["tokens"]:
        output.line("No tokens yet. Make one with: signoff token create NAME")


@token.command()
@click.argument("name", shell_complete=completing.tokens)
@output.json_option
def revoke(name: str, as_json: bool) -> None:
    """End a token and its link. That machine's jobs go to others.

    \b
    signoff token revoke gpu
    """
    revoked = client.tokens("revoke", name=name)
    output.json(revoked) if as_json else output.line(f"Revoked {name}.")


@click.command()
@click.option("--hub", "hubs", required=True, multiple=True, metavar="URL", help="Repeat for standby hubs.")
@click.option("--name", required=True, help="The name that the token was made for.")
@click.option("--root", "roots", required=True, multiple=True, type=_FOLDER, help="A folder with repositories.")
@click.option("--workspace", "registered", multiple=True, type=_FOLDER, help="Also expose this folder in a root.")
@click.option("--slots", type=click.IntRange(1), default=4, show_default=True, help="How many jobs to take at once.")
@click.option("--no-sandbox", is_flag=True, help="Give agents your own rights. Only runs with --no-sandbox come here.")
@output.json_option
def worker(
    hubs: tuple[str, ...],
    name: str,
    roots: tuple[Path, ...],
    registered: tuple[Path, ...],
    slots: int,
    no_sandbox: bool,
    as_json: bool,
) -> None:
    """Lend this machine to a hub. The token is taken from SIGNOFF_WORKER_TOKEN.

    \b
    signoff worker --hub 'https://hub:7433#sha256=...' --name gpu --root ~/code
    """
    import asyncio

    from signoff import sandbox
    from signoff.config import user
    from signoff.processes import daemons
    from signoff.worker import lending
    from signoff.worker.premises import Premises
    from signoff.worker.service import Worker

    if not re.fullmatch(r"[\w-]+", secret := os.environ.pop(TOKEN, "").strip(), re.A):
        raise SignoffError(f"Set {TOKEN} to what `signoff token create {name}` printed at the hub.")
    if not re.fullmatch(r"\w[\w.-]*", name, re.A):
        raise SignoffError(f"{name!r} is no name that a token can have.")
    endpoints, premises = [address.Endpoint.parse(url) for url in hubs], Premises(roots, registered)
    if not no_sandbox:
        sandbox.choose(user.load().sandbox)
    (folder := home() / "workers" / name).mkdir(parents=True, exist_ok=True)
    if daemons.claim(folder, "worker") is None:
        raise SignoffError(f"A worker named {name} runs on this machine already.")

    async def main() -> None:
        lent = Worker(folder, premises, name, slots, not no_sandbox)
        await lent.live(lending.serve(lent, endpoints, secret, folder, lambda text: output.line(text, err=True)))

    asyncio.run(main())
    if as_json:
        output.json({"stopped": True})
