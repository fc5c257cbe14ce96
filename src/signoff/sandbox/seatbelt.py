"""The macOS back end, through `nono-py`. Run as a module, it restricts itself and becomes the command."""

import json
import os
import sys
from pathlib import Path

from signoff.processes import Command
from signoff.sandbox.policy import Policy


def unusable() -> str | None:
    return None if sys.platform == "darwin" else "it needs macOS"


def limits() -> list[str]:
    return ["/tmp is read-only; TMPDIR names a private folder", "this back end has not been tried on macOS"]


def wrap(command: Command, policy: Policy) -> Command:
    writable = [*policy.writable(), *policy.sockets, Path(os.devnull)]
    rules = json.dumps([policy.readable(), writable, policy.network], default=str)
    return command._replace(argv=[sys.executable, "-I", "-m", __name__, rules, *command.argv])


def _become(rules: str, words: list[str]) -> None:
    import nono_py

    readable, writable, network = json.loads(rules)
    rights = nono_py.CapabilitySet()
    for paths, mode in ((readable, nono_py.AccessMode.READ), (writable, nono_py.AccessMode.READ_WRITE)):
        for path in filter(os.path.exists, paths):
            (rights.allow_path if os.path.isdir(path) else rights.allow_file)(path, mode)
    if not network:
        rights.block_network()
    nono_py.apply(rights)
    os.execvp("env", ["env", "--", *words])  # `env` exits 127 for a missing program, as the other back ends do.


if __name__ == "__main__":
    _become(sys.argv[1], sys.argv[2:])
