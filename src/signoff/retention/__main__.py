"""One automatic sweep, in a process of its own: see `daemons.sweep`."""

import contextlib
import os

from signoff import retention
from signoff.config import user
from signoff.config.home import home
from signoff.errors import SignoffError

if __name__ == "__main__":
    os.nice(10)
    with contextlib.suppress(SignoffError):  # With settings that cannot be read, nothing is deleted.
        if (keep := user.load().keep).automatic:
            retention.sweep(home(), keep)
