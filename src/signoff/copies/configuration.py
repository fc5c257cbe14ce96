"""The part of the user's git configuration and environment that applies to copies."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from signoff import processes

_INHERITED = re.compile(
    r"core\.(autocrlf|eol|excludesfile|attributesfile|ignorecase|precomposeunicode)|user\.(name|email)"
)
_FILTER = re.compile(r"filter\.(.+)\.(clean|smudge|process|required)")


def environment(env: Mapping[str, str]) -> dict[str, str]:
    """No configuration but ours applies, for it could name programs that an agent's files would then run."""
    kept = {name: value for name, value in processes.anchored(env).items() if not name.startswith("GIT_")}
    return {**kept, "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


def shared(settings: Mapping[str, str]) -> str:
    values = {"user.name": "Signoff", "user.email": "signoff@localhost", "core.logallrefupdates": "true"}
    # The sandbox hides signing keys, and Signoff reads only a plain index.
    values |= dict.fromkeys(("commit.gpgsign", "tag.gpgsign", "core.fsmonitor", "core.splitindex"), "false")
    values |= {"index.version": "2", "gc.auto": "0", "maintenance.auto": "false"}
    values |= {key: value for key, value in settings.items() if _INHERITED.fullmatch(key) and value}
    if algorithm := settings.get("extensions.objectformat"):
        values |= {"core.repositoryformatversion": "1", "extensions.objectformat": algorithm}
    return "".join("[{}]\n{} = {}\n".format(*key.split("."), _quoted(value)) for key, value in values.items())


def filters(settings: Mapping[str, str], root: Path) -> str:
    """The user's content filters (LFS, encryption), run in the user's checkout and never among an agent's files."""
    ours = "GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_CONFIG_GLOBAL GIT_CONFIG_NOSYSTEM"
    there = f"unset {ours}; cd {shlex.quote(str(root))} || exit; "
    return "".join(
        f"[filter {_quoted(found[1])}]\n{found[2]} = {_quoted(_program(found[2], there, value))}\n"
        for key, value in settings.items()
        if (found := _FILTER.fullmatch(key)) and value
    )


def _program(key: str, prefix: str, value: str) -> str:
    # Git expands `%` in all but a long-running filter's command.
    return value if key == "required" else (prefix if key == "process" else prefix.replace("%", "%%")) + value


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
