"""Recognises, in a failed command's output, that the sandbox was in its way."""

import re
from collections.abc import Iterable
from pathlib import Path

from signoff.sandbox.policy import Policy

_REFUSED = re.compile(r"Read-only file system|Permission denied|EROFS|EACCES", re.I)
_OFFLINE = re.compile(r"Network is unreachable|name resolution|Could not resolve host|EAI_AGAIN|ENETUNREACH", re.I)
_UNSET = re.compile(r"KeyError|not set|unset|missing|required|undefined|unbound", re.I)
_PATH = re.compile(r"(?<![\w.:/])/[\w.@+-]+(?:/[\w.@+-]+)+")
_SOCKET = re.compile(r"(?:/[\w.@+-]+)*/(?:[\w.-]+\.sock(?:et)?|\.s\.PGSQL\.\d+)\b")


def explain(output: str, policy: Policy, withheld: Iterable[str]) -> str | None:
    """A sentence that names the setting to change, or None when nothing points to the sandbox."""
    secrets = set(withheld)
    for line in (line[:2000] for line in output.splitlines()):
        for socket in map(Path, _SOCKET.findall(line)):
            if socket.is_socket() and not _within(socket, (*policy.sockets, *policy.write, policy.temporary)):
                return _advice(f"the socket {socket}", "sockets")
        if refusal := _REFUSED.search(line):
            # The path follows the words in Python's and Node's messages, and precedes them in a shell's.
            for path in map(Path, _PATH.findall(line, refusal.end()) or _PATH.findall(line)[-1:]):
                if not _within(path, (*policy.write, policy.temporary)):
                    hidden = _within(path, policy.hidden) and not _within(path, policy.read)
                    return _advice(str(path.resolve()), "read` or `write" if hidden else "write")
        if not policy.network and (_OFFLINE.search(line) or (refusal and re.search("connect|urlopen", line, re.I))):
            return "The sandbox has no network. Set `network = true` under [sandbox] in config.toml."
        if _UNSET.search(line) and (names := secrets.intersection(re.findall(r"\w+", line))):
            return _advice(f"the variable {min(names)}", "variables")
    return None


def _within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.resolve().is_relative_to(folder) for folder in folders)


def _advice(denied: str, setting: str) -> str:
    return f"The sandbox denied {denied}. To allow it, add it to `{setting}` under [sandbox] in config.toml."
