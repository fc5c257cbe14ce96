"""Recognises, in a failed command's output, that the sandbox was in its way.

Words alone prove nothing, for tests print them too. The error must be the one that this back end gives, about
something that the policy forbids and that the user could do outside.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from signoff.sandbox import private_home
from signoff.sandbox.policy import Policy

TABLE = "[sandbox] in config.toml"
"""Every explanation names it."""
_DENIED = re.compile(r"Permission denied|EACCES|Operation not permitted|EPERM", re.I)
_READ_ONLY = re.compile(r"Read-only file system|EROFS", re.I)
_MISSING = re.compile(r"No such file|ENOENT|Directory nonexistent", re.I)
_NO_CONTACT = re.compile(r"connect|dial unix", re.I)
_OFFLINE = re.compile(r"Network is unreachable|name resolution|Could not resolve host|EAI_AGAIN|ENETUNREACH", re.I)
_UNSET = re.compile(r"KeyError|not set|must be set|unset|missing|required|undefined|unbound", re.I)
# Source code, comparisons, skips and warnings: a runner shows them, but they are not why the command failed.
_QUOTED = re.compile(
    r"\bassert|\b(raise|throw|expected|received|skip(ped|ping)?|warn(ing)?)\b|\bexpect\(|^E?\s*[>+-] |Error\(", re.I
)
_PATH = re.compile(r"""(?<=['"‘`])/[^'"’`\n]+|(?:(?<=unix://)|(?<![\w.:/'"‘`]))/[\w.@+-]+(?:/[\w.@+-]+)*""")
_SPACED_PATH = re.compile(r"(?<= )/[^:]+(?=: )")


def explain(output: str, policy: Policy, withheld: Iterable[str], backend: str) -> str | None:
    """A sentence that names the setting to change, or None when nothing points to the sandbox."""
    secrets, mounts = set(withheld), backend == "bubblewrap"
    if mounts and output.startswith("bwrap: "):
        return f"The sandbox cannot start ({output.splitlines()[0]}). Try another `backend` under {TABLE}."
    unwritable, unreadable = (_READ_ONLY, _MISSING) if mounts else (_DENIED, _DENIED)
    for line in (line[:2000] for line in output.splitlines()):
        if _QUOTED.search(_PATH.sub("", line)):
            continue
        if _NO_CONTACT.search(line):
            for path in _paths(line):
                # Bubblewrap leaves a socket in reach unless it hides its folder.
                out_of_reach = not mounts or _within(path, (Path("/run"), Path("/tmp"), *policy.hidden))
                if out_of_reach and os.path.exists(path) and path.is_socket() and not _within(path, policy.sockets):
                    return _advice(f"the socket {path}", "sockets")
        reading, writing = unreadable.search(line), unwritable.search(line)
        for path in _paths(line) if reading or writing else ():
            # A single name under the root is a route or an example, not a file.
            if _within(path, (*policy.write, policy.temporary)) or (len(path.parts) < 3 and not os.path.exists(path)):
                continue
            if folder := policy.hides(path):
                # Signoff's state and the user's checkout are hidden for good, and no setting should open them.
                if reading and os.access(path, os.R_OK) and _holds_credentials(folder):
                    return _advice(str(path), "read")
            elif writing and os.access(target := path if os.path.exists(path) else path.parent, os.W_OK):
                return _advice(f"writing to {target}", "write")
        if not policy.network and (
            _OFFLINE.search(line) or (_DENIED.search(line) and re.search("connect|urlopen", line))
        ):
            return f"The sandbox has no network. Set `network = true` under {TABLE}."
        if _UNSET.search(line) and (names := secrets.intersection(re.findall(r"\w+", line))):
            return _advice(f"the variable {min(names)}", "variables")
    return None


def _paths(line: str) -> Iterator[Path]:
    """The last one in the line, which is the object of the error. One that opens the line is the program's own."""
    line = line.replace("\0", "").lstrip().removeprefix("/")
    found = _PATH.findall(line)[-1:]
    spaced = [path for path in _SPACED_PATH.findall(line)[-1:] if found and path.startswith(found[0])]
    return (Path(os.path.realpath(path)) for path in spaced or found)


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def _holds_credentials(folder: Path) -> bool:
    return any(str(folder).endswith(f"/{name}") for name in private_home.CREDENTIALS)


def _advice(denied: str, setting: str) -> str:
    return f"The sandbox denied {denied}. To allow it, add it to `{setting}` under {TABLE}."
