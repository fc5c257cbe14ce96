"""The `signoff` command. Each subcommand's module is imported only when it is used."""

import contextlib
import gc
import io
import os
import sys

from signoff.errors import SignoffError

INTERRUPTED = 130
COMPLETING = "_SIGNOFF_COMPLETE"
"""A shell sets it when it asks for completions."""
_LOOKING = ("gate", "verify", "hook")
"""These need the state of the working tree, which git can gather while Python loads."""


def main() -> None:
    # Loading makes no garbage worth looking for, nor does a short command.
    gc.set_threshold(100_000)
    _settle_streams()
    try:
        look = _look() if sys.argv[1:] and sys.argv[1] in _LOOKING and sys.platform != "win32" else None
        from signoff.cli import group

        status = group.run(sys.argv[1:], look)
    except KeyboardInterrupt:
        look, status = None, INTERRUPTED
    # To take the interpreter apart would add a tenth to the commands that look, and Python complains of a dead stream.
    if not _flush() or look:
        os._exit(status)
    gc.freeze()  # Spares the interpreter a last search as it exits.
    sys.exit(status)


def _settle_streams() -> None:
    """A closed stream becomes an empty one, and text that the terminal's encoding lacks is no error."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


def _flush() -> bool:
    with contextlib.suppress(OSError, ValueError):
        sys.stdout.flush()
        sys.stderr.flush()
        return True
    return False


def _look() -> object:
    from signoff.gate import looking

    try:
        # The hook must first see whether a sandboxed check has made that repository.
        return None if sys.argv[1] == "hook" and looking.is_nested() else looking.here()
    except (SignoffError, OSError):  # The command meets the same fault, and reports it.
        return None
