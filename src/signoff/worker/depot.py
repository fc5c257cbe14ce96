"""A worker's calls to the hub's store of git bundles. They wait out a broken link."""

import contextlib
import http.client
import os
import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec

from signoff import disk, limits
from signoff.errors import SignoffError
from signoff.worker import messages
from signoff.worker.address import Endpoint
from signoff.worker.offers import Manifest, Stored, Wish

T = TypeVar("T")
_TIMEOUT, _PAUSE, _PATIENCE = 30, 0.25, 24 * 3600


class Door:
    """The hub that the worker was last linked to."""

    endpoint: Endpoint
    token: str


class Depot:
    def __init__(self, door: Door, ticket: str, give_up: threading.Event) -> None:
        """`ticket` is the assignment or errand that entitles the worker to a run's bundles."""
        self._door, self._path, self.give_up = door, f"{messages.PATH}/{ticket}", give_up

    def listing(self) -> list[Stored]:
        return self._call("GET", "bundles", lambda answer: msgspec.json.decode(answer.read(), type=list[Stored]))

    def wish(self, wish: Wish) -> Stored:
        """Returns once the machine with the checkout has stored the bundle."""
        while not (stored := self._call("POST", "wish", _stored, msgspec.json.encode(wish))):
            if self.give_up.is_set():
                raise SignoffError("The job ended while it waited for its commits.")
        return stored

    def download(self, bundle: str, file: Path) -> None:
        def save(answer: http.client.HTTPResponse) -> None:
            try:
                with open(file, "wb") as target:
                    shutil.copyfileobj(answer, target)
            except OSError as error:  # A broken link is waited out, but not this.
                raise disk.Full(file.parent) if error.errno in disk.FULL else error from None
            if answer.length:
                raise http.client.IncompleteRead(b"")

        self._call("GET", f"bundles/{bundle}", save)

    def upload(self, manifest: Manifest, file: Path | None) -> None:
        if file and (size := file.stat().st_size) > limits.BUNDLE:
            raise SignoffError(f"The commits take {size >> 20} MiB, and {limits.BUNDLE >> 20} can travel.")
        self._call("POST", "bundles", lambda answer: None, file or b"", manifest)

    def _call(
        self,
        method: str,
        path: str,
        read: Callable[[http.client.HTTPResponse], T],
        body: bytes | Path = b"",
        manifest: Manifest | None = None,
    ) -> T:
        headers = {"Content-Length": str(os.path.getsize(body) if isinstance(body, Path) else len(body))}
        headers |= {messages.MANIFEST_HEADER: msgspec.json.encode(manifest).hex()} if manifest else {}
        deadline = time.monotonic() + _PATIENCE
        while True:
            with contextlib.suppress(OSError, http.client.HTTPException), contextlib.ExitStack() as stack:
                connection = stack.enter_context(contextlib.closing(self._door.endpoint.connection(_TIMEOUT)))
                content = stack.enter_context(open(body, "rb")) if isinstance(body, Path) else body
                credential = {"Authorization": f"Bearer {self._door.token}"}
                connection.request(method, f"{self._path}/{path}", content, headers | credential)
                answer = connection.getresponse()
                if answer.status == 200:
                    return read(answer)
                if answer.status == 400:
                    raise SignoffError(msgspec.json.decode(answer.read())["error"])
            if isinstance(body, Path):  # A refusal breaks off a long upload before it can be read.
                self.listing()
            if self.give_up.wait(_PAUSE) or time.monotonic() > deadline:
                raise SignoffError("Commits could not be exchanged with the hub.")


def _stored(answer: http.client.HTTPResponse) -> Stored | None:
    stored: Stored | None = msgspec.json.decode(answer.read(), type=Stored | None)
    return stored
