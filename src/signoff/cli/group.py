"""The group of all commands, and how each way of ending becomes an exit status."""

import contextlib
import os
import sys
from importlib import import_module

import click

from signoff import __version__
from signoff.cli import COMPLETING, INTERRUPTED, output
from signoff.cli.contents import COMMANDS, SECTIONS
from signoff.errors import SignoffError

_PIPE_CLOSED = 141
_WINDOWS = (
    "Signoff does not run on native Windows, which lacks its sandbox and process control. "
    "Run `wsl --install`, and install Signoff inside WSL 2."
)


class _Commands(click.Group):
    """It holds a stand-in for each command, and loads the real one once that is named."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if name and sys.platform == "win32":
            raise SignoffError(_WINDOWS)
        return name, getattr(import_module(f"{__package__}.{COMMANDS[name][0]}"), name) if name else command, rest

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, COMMANDS))
        for heading, section in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), summary) for name, (_, summary) in section.items()])


@click.group(
    cls=_Commands,
    commands=[click.Command(name, short_help=summary) for name, (_, summary) in COMMANDS.items()],
    invoke_without_command=True,
    no_args_is_help=True,
    subcommand_metavar="COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    epilog="`signoff COMMAND --help` has examples. Exit status: 0 passed or done, 1 not, 2 wrong use or set-up.",
)
@click.option("--version", is_flag=True, help="Show the version and exit.")
@output.json_option
@click.pass_context
def signoff(context: click.Context, version: bool, as_json: bool) -> None:
    """Supervises coding agents: work is done only when the evidence says so.

    \b
    signoff demo                          # the whole loop, with a scripted agent
    signoff run "fix the rounding bug"    # the same, on your repository
    signoff verify                        # judge the change in your checkout
    """
    if version:
        output.json({"version": __version__}) if as_json else output.line(f"signoff, version {__version__}")
        context.exit()
    if not context.invoked_subcommand:
        context.fail("Missing command.")


def run(args: list[str], prepared: object) -> int:
    """Returns the exit status. `prepared` is for the command, which gets it through `click.pass_obj`."""
    if instruction := os.environ.get(COMPLETING):
        from signoff.cli import completing

        return completing.answer(signoff, instruction)
    args = [*args[1:], "--help"] if args[:1] == ["help"] else args
    as_json = "--json" in args[: args.index("--") if "--" in args else None]
    try:
        with signoff.make_context("signoff", list(args), obj=prepared) as context:
            return signoff.invoke(context) or 0
    except click.exceptions.Exit as ending:
        return ending.exit_code
    except BrokenPipeError:  # As in `signoff report | head`.
        return _PIPE_CLOSED
    except (KeyboardInterrupt, click.Abort):
        with contextlib.suppress(OSError):
            output.line(err=True)  # Ends the line with the terminal's ^C.
            output.json({"error": "Interrupted."}) if as_json else None
        return INTERRUPTED
    except Exception as error:
        from signoff.cli import failures

        with contextlib.suppress(OSError):
            output.fail(failures.explained(error), as_json)
        # To an agent, a hook's status 2 means "go on working".
        return 1 if args[:1] == ["hook"] and not isinstance(error, click.UsageError) else 2
