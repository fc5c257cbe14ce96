"""The `signoff` command. Each subcommand's module is imported only when it is used."""

import sys
from importlib import import_module

import click

from signoff import __version__
from signoff.errors import SignoffError

COMMANDS = {
    "run": "run",
    "ask": "ask",
    "demo": "demo",
    **dict.fromkeys(("status", "watch"), "follow"),
    "report": "report",
    **dict.fromkeys(("say", "approve", "reject", "paste", "replan", "stop", "resume"), "steer"),
    "lessons": "lessons",
    "apply": "apply",
    **dict.fromkeys(("checks", "init"), "checks"),
    **dict.fromkeys(("verify", "gate"), "gate"),
    "outline": "outline",
    "accept": "accept",
    "doctor": "doctor",
    **dict.fromkeys(("serve", "hub"), "hub"),
}
"""Each command, and the module here that has a function of its name."""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"{__name__}.{COMMANDS[cmd_name]}"), cmd_name) if cmd_name in COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="signoff")
def signoff() -> None:
    """Supervises coding agents: work is done only when the evidence says so.

    \b
    signoff demo                          # the whole loop, with a scripted agent
    signoff run "fix the rounding bug"    # the same, on your repository
    """


def main() -> None:
    try:
        sys.exit(signoff.main(prog_name="signoff", standalone_mode=False))
    except click.Abort:
        sys.exit(130)
    except (click.ClickException, SignoffError, OSError) as error:
        from signoff.cli import output

        output.fail(error, as_json="--json" in sys.argv)
        sys.exit(2)
