"""What a sandboxed command may touch."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct


class Policy(Struct, frozen=True):
    """All is readable and nothing writable, but for these resolved paths. The deepest path that covers a file wins."""

    temporary: Path
    write: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    read: tuple[Path, ...] = ()
    """Readable although inside a hidden folder, or the machine's own temporary folder."""
    sockets: tuple[Path, ...] = ()
    network: bool = True

    def hides(self, path: Path) -> Path | None:
        """The hidden folder that keeps `path` out of sight, if any."""
        for folder in (path, *path.parents):
            if folder in self.read or folder in self.write:
                break
            if folder in self.hidden:
                return folder
        return None

    def readable(self) -> list[str]:
        """The same reading rights as a list of whole trees, for the back ends that can only allow."""
        return self._around([Path("/"), *self.read])

    def writable(self) -> list[str]:
        """Likewise. A folder that holds a hidden one is given entry by entry, so nothing new can be made in it."""
        return self._around([self.temporary, *self.write])

    def _around(self, starts: Iterable[Path]) -> list[str]:
        # On text, not on Path, which would take longer than the launch itself.
        hidden = {*map(str, self.hidden)} - {*map(str, (*self.read, *self.write))}
        above = {"/"} | {path[:at] for path in hidden for at, letter in enumerate(path) if letter == "/"}

        def around(folder: str) -> list[str]:
            if folder not in above:
                return [folder]
            try:
                entries = [entry.path for entry in os.scandir(folder) if not entry.is_symlink()]
            except OSError:
                return []
            return [tree for entry in entries if entry not in hidden for tree in around(entry)]

        return [tree for start in starts for tree in around(str(start))]
