"""What Signoff must know of an agent program. Each well-known one is described in `programs`."""

import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from signoff.conversations.events import Usage

Json = dict[str, Any]
Env = Mapping[str, str]

INSTRUCTIONS = ("*.md", "skills", "agents", "commands", "rules", "prompts")
SCRIPTS = ("hooks", "scripts", "bin", "*.sh", "*.py", "*.js", "*.mjs", "*.ts", "*.txt")
_REFERENCE = re.compile(r"""(?:\$\{|"\$|\{env:|process\.env\.|(?:EnvVar|KeyEnv|key_env)"?\s*[:=]\s*["']?)(\w+)""")


class Folder(Struct, frozen=True):
    """Where an agent keeps settings and state. In the sandbox it has a private one, with only what is named here.

    The names are glob patterns, relative to the folder.
    """

    default: str
    """Relative to the home."""
    variable: str | None = None
    """Moves it: to the variable's value, joined with `below`."""
    below: str = ""
    linked: tuple[str, ...] = ()
    """What it only reads."""
    copied: tuple[str, ...] = ()
    """Settings that it rewrites. Its changes last until its next start."""
    sign_in: tuple[str, ...] = ()
    """JSON files with tokens, which are kept in step with the user's."""
    locks: tuple[str, ...] = ()
    """Cleared at each start. They name a process, and under bubblewrap a restarted agent has its old number."""

    def place(self, env: Env) -> Path:
        if moved := env.get(self.variable or ""):
            return Path(moved, self.below)
        return Path(env.get("HOME") or Path.home(), self.default)


class SignIn(NamedTuple):
    """What files and variables show. Only a request, which costs tokens, could prove that the provider agrees."""

    status: Literal["yes", "no", "unknown"]
    detail: str = ""


class Spent(NamedTuple):
    request: str
    """A later record of the same request replaces this one."""
    usage: Usage


class Ended(NamedTuple):
    error: str | None = None


class Refused(NamedTuple):
    """The provider refuses, and the agent would go on asking for minutes."""

    error: str


class CallFailed(NamedTuple):
    id: str


Fact = Spent | Ended | Refused | CallFailed


class Log(Struct, frozen=True):
    """An agent's own record of a session, for what it does not tell over ACP."""

    files: tuple[str, ...]
    """Glob patterns in its first folder, with `{session}` for the id."""
    facts: Callable[[Json], Iterable[Fact]]
    has_ends: bool = False
    """Whether each turn leaves an `Ended`."""
    query: str | None = None
    """For an SQLite file: gives the session's id and a JSON record in each row."""


def references(text: str) -> Iterable[str]:
    """The variables that a settings file asks for."""
    return _REFERENCE.findall(re.sub(r"(?m)^[ \t]*(#|//).*", "", text))


def failed(message: object, *codes: object) -> Ended:
    said = ", ".join(str(code) for code in codes if code)
    return Ended(f"{message} ({said})" if said else str(message))


def has_key(env: Env, *names: str) -> SignIn | None:
    return next((SignIn("yes", f"{name} is set") for name in names if env.get(name)), None)


def text_of(file: Path) -> str:
    """Nothing for a file that cannot be read: the agent will say what is wrong with its own settings."""
    try:
        return file.read_text("utf-8-sig", errors="replace")
    except OSError:
        return ""


class Agent(Struct, frozen=True):
    name: str
    title: str
    command: tuple[str, ...]
    install: str = ""
    """The shell command that installs it."""
    login: str = ""
    """How a person signs it in."""
    native: str | None = None
    """The vendor's own program, where `command` is an adapter for it."""
    model: str | None = None
    env: dict[str, str] = {}
    secrets: tuple[str, ...] = ("*_API_KEY",)
    """Patterns of the secret variables that it may see."""
    wanted: Callable[[str], Iterable[str]] = references
    """Further variables that it may see, from the text of one of the user's settings files."""
    folders: tuple[Folder, ...] = ()
    home_files: tuple[str, ...] = ()
    """Settings that it rewrites, directly in the home."""
    variables: Callable[[Env, bool], Env] = lambda env, confined: {}
    """What to add to its environment, given that and whether it runs in a sandbox."""
    signed_in: Callable[[Path, Env], SignIn] = lambda folder, env: SignIn("unknown")
    """Given the user's first folder."""
    mode: str | None = None
    """The ACP mode in which it leaves confinement to us: a sandbox of its own cannot start under Landlock."""
    mend: Callable[[Json], Json] = lambda fields: {}
    """Given the fields of a tool call as it sends them, those that it should have sent, and `subagent`."""
    log: Log | None = None
