"""The group of all commands."""

import sys
from importlib import import_module

import click

from signoff import __version__
from signoff.cli import COMMANDS
from signoff.errors import SignoffError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"{__package__}.{COMMANDS[cmd_name]}"), cmd_name) if cmd_name in COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="signoff")
def signoff() -> None:
    """Supervises coding agents: work is done only when the evidence says so.

    \b
    signoff demo                          # the whole loop, with a scripted agent
    signoff run "fix the rounding bug"    # the same, on your repository
    """


def run(prepared: object) -> int | None:
    """Returns the exit status. `prepared` is for the command, which gets it through `click.pass_obj`."""
    try:
        status: int | None = signoff.main(prog_name="signoff", standalone_mode=False, obj=prepared)
    except click.Abort:
        return 130
    except (click.ClickException, SignoffError, OSError) as error:
        from signoff.cli import output

        output.fail(error, as_json="--json" in sys.argv)
        return 2
    return status
