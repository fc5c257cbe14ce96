"""The web app's port. A browser trusts it with the token, so no agent may listen there while the app does not."""

import contextlib
import socket
from pathlib import Path

from signoff.errors import SignoffError

HOST = "127.0.0.1"
_FILE = "ui.port"
_held: dict[int, socket.socket] = {}


def hold(home: Path) -> int | None:
    """Takes the port of last time, if it is free. Connections are still refused."""
    with contextlib.suppress(OSError, ValueError, OverflowError):
        if (port := int((home / _FILE).read_text())) not in _held:
            _held[port] = _bound(port)
        return port
    return None


def listen(home: Path, wanted: int | None) -> socket.socket:
    """By default on the port of last time, so that links outlast the hub."""
    port = wanted or hold(home) or 0
    try:
        listener = _held.pop(port, None) or _bound(port)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.listen()
    except OSError as error:
        raise SignoffError(f"Cannot listen on {HOST}:{port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    (home / _FILE).write_text(str(listener.getsockname()[1]))
    return listener


def _bound(port: int) -> socket.socket:
    with contextlib.ExitStack() as unless_bound:
        bound = unless_bound.enter_context(socket.socket())
        # On, to get past the last hub's closing connections; then off, or another process could share the port.
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind((HOST, port))
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 0)
        unless_bound.pop_all()
    return bound
