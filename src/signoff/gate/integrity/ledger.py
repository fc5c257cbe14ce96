"""What every `gate` must look up: accepted findings, and whether there are held-out checks. It loads quickly."""

import contextlib
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from signoff.config.home import home
from signoff.errors import SignoffError
from signoff.gate.records import Finding
from signoff.git import Repository

if TYPE_CHECKING:
    from signoff.config.user import HeldOutSettings

_FILE = "accepted.jsonl"


class Acceptance(msgspec.Struct, frozen=True):
    finding: Finding
    reason: str
    time: float


def accept(state: Path, findings: list[Finding], reason: str) -> None:
    state.mkdir(parents=True, exist_ok=True)
    with open(state / _FILE, "ab") as file:
        file.write(msgspec.json.Encoder().encode_lines([Acceptance(one, reason, time.time()) for one in findings]))


def accepted(state: Path) -> set[str]:
    ids = set()
    with contextlib.suppress(FileNotFoundError):
        for line in (state / _FILE).read_bytes().splitlines():
            with contextlib.suppress(msgspec.DecodeError):  # A torn line accepts nothing.
                ids.add(msgspec.json.decode(line, type=Acceptance).finding.id)
    return ids


def held_out(repo: Repository) -> "dict[str, HeldOutSettings]":
    try:
        if b"held_out" not in (home() / "config.toml").read_bytes():
            return {}
    except FileNotFoundError:
        return {}
    from signoff.config import user

    if not repo.trusted:
        from signoff.copies.store import Store

        repo = Store.behind(repo).checkout
    places = (repo.root.resolve(), repo.common_dir.resolve().parent)
    checks = {
        name: c for name, c in user.load().held_out.items() if Path(c.repository).expanduser().resolve() in places
    }
    for name, check in checks.items():
        if not check.path.is_dir() or any(check.path.is_relative_to(place) for place in places):
            raise SignoffError(f"config.toml: `folder` of held_out.{name} must be a folder outside the repository.")
    return checks


def stamp(checks: "dict[str, HeldOutSettings]") -> list[object]:
    """Changes when they do."""
    files = sorted(path for check in checks.values() for path in check.path.rglob("*") if path.is_file())
    return [checks, [(os.fsencode(path), path.stat().st_size, path.stat().st_ctime_ns) for path in files]]
