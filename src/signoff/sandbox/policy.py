"""What a sandboxed command may touch."""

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

    def readable(self) -> list[Path]:
        """The same reading rights as a list of whole trees, for the back ends that can only allow."""
        hidden = [path for path in self.hidden if path not in self.read]
        above = {parent for path in hidden for parent in path.parents}

        def around(folder: Path) -> list[Path]:
            if folder not in above:
                return [folder]
            try:
                entries = [entry for entry in folder.iterdir() if entry not in hidden and not entry.is_symlink()]
            except OSError:
                return []
            return [tree for entry in entries for tree in around(entry)]

        return [tree for start in (Path("/"), *self.read) for tree in around(start)]
