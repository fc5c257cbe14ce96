"""The gate inside an agent that Signoff did not start: its stop hook, its sandbox for checks, and `connect`."""

import contextlib
import os
from pathlib import Path

from signoff import __version__
from signoff.config.home import home
from signoff.gate import base
from signoff.gate.looking import LOCAL, REMOTE, UPSTREAM, resolve
from signoff.gate.state import State, folder_for
from signoff.git import Repository

RUN = "SIGNOFF_RUN"
"""Set within Signoff's own runs."""
PROBE = "SIGNOFF_PROBE"
"""Set when `doctor` starts an agent: the folder in which to leave word that the agent loaded us."""


def notes() -> contextlib.closing[State]:
    """What is remembered of conversations and jobs. It cannot be made again, so it outlasts a build."""
    return contextlib.closing(State(home() / "inside", name=__version__))


def default_base(repo: Repository) -> str | None:
    with contextlib.closing(State(folder_for(repo))) as state:
        return base.choose(repo, state, None, resolve(repo, ["HEAD", *REMOTE, *LOCAL, UPSTREAM]))


def answer_probe(part: str) -> None:
    if folder := os.environ.get(PROBE):
        with contextlib.suppress(OSError):
            Path(folder, part).touch()
