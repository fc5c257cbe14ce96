"""Which of the shell's variables a sandboxed command sees."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase

_SECRET = re.compile(
    r"(TOKEN|SECRETS?|PASS(WORD|WD|PHRASE)|(SQL|DB)_PWD|CREDENTIALS?|KEY|WEBHOOK|(^|_)(PAT|PASS|AUTH|COOKIE|DSN))(_|$)",
    re.I,
)
# Git numbers its settings GIT_CONFIG_KEY_0 and so on, and fails when one is missing.
_HARMLESS = re.compile(r"GIT_CONFIG_KEY_\d+")
# Each leads to a process outside that would run commands for its caller, or to a folder that is not writable inside.
_LEADS_OUTSIDE = re.compile(
    r"TMUX.*|STY|DISPLAY|XAUTHORITY|WAYLAND_DISPLAY|DBUS_.*|DOCKER_HOST|VSCODE_.*|KITTY_.*|NVIM.*|GPG_.*"
    r"|XDG_(RUNTIME_DIR|CACHE_HOME|STATE_HOME)|(PIP|UV|POETRY)_CACHE_DIR|npm_config_cache|YARN_CACHE_FOLDER"
    r"|GOCACHE|GOMODCACHE|GOPATH|CARGO_HOME|CARGO_TARGET_DIR",
    re.I,
)
# True of the caller's shell only: passed on, they would aim a copy's tools at the user's checkout or at the hub.
_OF_THE_CALLER = re.compile(
    r"SIGNOFF_.*|PWD|OLDPWD|_|UV_PROJECT_ENVIRONMENT|GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|PREFIX)"
)


def is_secret(name: str) -> bool:
    return bool(_SECRET.search(name)) and not _HARMLESS.fullmatch(name)


def portable(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if not _OF_THE_CALLER.fullmatch(name)}


def admitted(env: Mapping[str, str], granted: Iterable[str]) -> dict[str, str]:
    """All but secrets and ways out of the sandbox, unless a pattern in `granted` matches their name."""
    patterns = tuple(granted)
    return {
        name: value
        for name, value in portable(env).items()
        if not (is_secret(name) or _LEADS_OUTSIDE.fullmatch(name)) or any(fnmatchcase(name, p) for p in patterns)
    }
