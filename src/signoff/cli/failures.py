"""Turns any exception into a message with a cause and a next step."""

import errno
import os
import time
import traceback

import click

from signoff import __version__
from signoff.errors import SignoffError

_REMEDIES = {
    errno.ENOENT: "Check the path.",
    errno.ENOTDIR: "Check the path.",
    errno.EISDIR: "Name a file.",
    errno.EACCES: "Check its owner and mode.",
    errno.EPERM: "Check its owner and mode.",
    errno.EROFS: "Use a writable place; SIGNOFF_HOME moves Signoff's own files.",
    errno.ENOSPC: "Free some space, and try again.",
    errno.EDQUOT: "Free some space, and try again.",
    errno.EMFILE: "Raise the limit with `ulimit -n`, and try again.",
}


def explained(error: Exception) -> Exception:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    match error:
        case click.UsageError() if error.message.startswith("Got unexpected extra argument"):
            return click.UsageError(f"{error.message}. Put a text of several words in quotes.", error.ctx)
        case click.ClickException() | SignoffError():
            return error
        case FileNotFoundError() if not _has_folder():
            return SignoffError("The current folder no longer exists. Go to one that does.")
        case OSError() if error.errno in _REMEDIES:
            subject = f"{error.filename}: " if error.filename else ""
            return SignoffError(f"{subject}{error.strerror}. {_REMEDIES[error.errno]}")
    return _unexpected(error)


def _has_folder() -> bool:
    try:
        return bool(os.getcwd())
    except FileNotFoundError:
        return False


def _unexpected(error: Exception) -> SignoffError:
    """Its traceback goes to a file, for a bug report."""
    cause = traceback.format_exception_only(error)[0].strip().partition("\n")[0][:300]
    try:
        from signoff.config.home import home  # It does not load on Windows, which must still get its message.

        log = home() / "crash.log"
        heading = f"Signoff {__version__}, {time.strftime('%F %T')}\n"
        log.write_text(heading + "".join(traceback.format_exception(error)), "utf-8", "replace")
        where = f", with {log}"
    except (SignoffError, OSError, ImportError):
        where = ""
    return SignoffError(f"Unexpected {cause}\nIf `signoff doctor` finds no cause, report this as a bug{where}.")
