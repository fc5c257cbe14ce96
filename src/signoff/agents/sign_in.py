"""A sign-in file of the user's, and its copy in a sandbox's home."""

import contextlib
import fcntl
import hashlib
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

from signoff import atomic
from signoff.agents import grants
from signoff.agents.untrusted import Untrusted

_SIZE_LIMIT = 1 << 20


class SignInFile:
    def __init__(self, real: Path, home: Path, name: PurePath, ledger: Path) -> None:
        """The copy is `name` in `home`. `ledger`, out of the sandbox's reach, remembers what both last agreed on."""
        self.words = [str(real), str(home), str(name), str(ledger)]
        self._real, self._home, self._name = real, Untrusted(home), name
        self._ledger = ledger / hashlib.sha256(bytes(name)).hexdigest()[:16]
        self._seen: tuple[bytes | None, bytes | None] | None = None

    def outside(self) -> bytes | None:
        try:
            return self._real.read_bytes()
        except FileNotFoundError:
            return None

    def expires(self) -> float:
        return grants.expires(_parse(self.outside()))

    def is_due(self) -> bool:
        """Whether all the agents that share it will soon want to refresh it."""
        return bool(grants.hastened(document := _parse(self.outside()), time.time()) != document)

    def hasten(self) -> None:
        """Has this copy's agent refresh at its next request. The user's file keeps the true expiry."""
        with self._locked():
            if (inside := _parse(self._inside())) and _same(inside, self.outside()):
                self._home.write(self._name, json.dumps(grants.hastened(inside, time.time()), indent=2).encode())

    def exchange(self, running: bool) -> None:
        """Carries refreshed tokens out, and any change in. Unless the agent is `running`, the copy is made afresh."""
        if running and (self.outside(), self._inside()) == self._seen:
            return
        with self._locked():
            outside, inside = seen = self.outside(), self._inside()
            if outside is None:  # The user has signed out.
                self._home.remove(self._name)
                self._ledger.unlink(missing_ok=True)
            elif (document := _parse(outside)) is not None or not running:  # Codex writes in place: it may be half.
                agreed = json.loads(self._ledger.read_bytes()) if self._ledger.exists() else {}
                merged = grants.merged(document, _parse(inside), agreed.get("grants", {}))
                if refreshed := merged != document:
                    outside = json.dumps(merged, indent=2).encode()
                    atomic.write(self._real.resolve(), outside, durable=True)
                digest = hashlib.sha256(outside).hexdigest()
                # The copy comes before the ledger: after a kill between them, its old tokens must not look new.
                if not running or (digest != agreed.get("digest") and not (refreshed and _same(merged, inside))):
                    self._home.write(self._name, outside)
                atomic.write(
                    self._ledger,
                    json.dumps({"digest": digest, "grants": grants.fingerprints(merged)}).encode(),
                    durable=True,
                )
            self._seen = seen

    def _inside(self) -> bytes | None:
        try:
            with self._home.open(self._name) as file:
                return file.read(_SIZE_LIMIT)
        except OSError:
            return None

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """Against other runs. The folder serves as the lock, so that nothing of ours is left in it."""
        folder = os.open(self._real.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)


def _same(document: object, content: bytes | None) -> bool:
    return grants.fingerprints(document) == grants.fingerprints(_parse(content))


def _parse(content: bytes | None) -> Any:
    try:
        return json.loads(content or b"")
    except (ValueError, RecursionError):
        return None
