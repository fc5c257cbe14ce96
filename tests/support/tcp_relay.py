"""A TCP relay on loopback that stands between a worker and a hub, and fails as networks do."""

import contextlib
import socket
import threading


class Relay:
    def __init__(self, port: int):
        self._target, self._listener = ("127.0.0.1", port), socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._open: set[socket.socket] = set()
        self._deaf: set[socket.socket] = set()
        self._passing = True
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Ends all connections, and refuses new ones until `mend`."""
        self._passing = False
        for end in list(self._open):
            _end(end)

    def go_silent(self, direction: int | None = None):
        """The present connections stay open, and swallow what is sent: by the worker (0), the hub (1) or both."""
        self._deaf |= {end for end in list(self._open) if direction in (None, self._is_upstream(end))}

    def mend(self):
        self._passing = True

    def close(self):
        self.cut()
        _end(self._listener)
        self._listener.close()

    def _is_upstream(self, end):
        with contextlib.suppress(OSError):
            return int(end.getpeername() == self._target)
        return None

    def _accept(self):
        with contextlib.suppress(OSError):
            while near := self._listener.accept()[0]:
                threading.Thread(target=self._join, args=[near], daemon=True).start()

    def _join(self, near):
        with near, contextlib.suppress(OSError), socket.create_connection(self._target) as far:
            self._open |= {near, far}
            if self._passing:
                back = threading.Thread(target=self._copy, args=[far, near], daemon=True)
                back.start()
                self._copy(near, far)
                back.join()
            self._open -= {near, far}

    def _copy(self, source, target):
        with contextlib.suppress(OSError):
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                if source not in self._deaf:
                    target.sendall(data)
        if source not in self._deaf:
            _end(target)


def _end(end):
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
