"""Files in a folder that a sandbox writes. Any name in it may have become a link, and none is followed."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import BinaryIO

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Untrusted:
    """The sandbox must be unable to replace `root` itself."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def open(self, name: PurePath) -> BinaryIO:
        with self._folder(name.parent, make=False) as folder:
            file = os.open(name.name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        if not stat.S_ISREG(os.fstat(file).st_mode):
            os.close(file)
            raise OSError(errno.EINVAL, "Not a regular file", str(name))
        return open(file, "rb")

    def write(self, name: PurePath, content: bytes) -> None:
        draft = f".{os.urandom(8).hex()}"
        with self._folder(name.parent, make=True) as folder:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
                file.write(content)
            _move_folder_aside(name.name, folder)
            os.replace(draft, name.name, src_dir_fd=folder, dst_dir_fd=folder)

    def link(self, name: PurePath, target: Path) -> None:
        with self._folder(name.parent, make=True) as folder:
            _remove(name.name, folder)
            os.symlink(target, name.name, dir_fd=folder)

    def remove(self, name: PurePath) -> None:
        with contextlib.suppress(OSError), self._folder(name.parent, make=False) as folder:
            _remove(name.name, folder)

    def make_folder(self, name: PurePath) -> None:
        with self._folder(name, make=True):
            pass

    @contextlib.contextmanager
    def _folder(self, name: PurePath, make: bool) -> Iterator[int]:
        with contextlib.ExitStack() as opened:
            folder = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
            opened.callback(os.close, folder)
            for part in name.parts:
                if make:
                    with contextlib.suppress(FileNotFoundError):
                        if not stat.S_ISDIR(os.lstat(part, dir_fd=folder).st_mode):
                            os.unlink(part, dir_fd=folder)
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(part, 0o700, dir_fd=folder)
                folder = os.open(part, _FOLDER, dir_fd=folder)
                opened.callback(os.close, folder)
            yield folder


def _move_folder_aside(name: str, folder: int) -> None:
    """Deleting it would mean opening what is in it, and a pipe put there would block us."""
    with contextlib.suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
            os.rename(name, f".{os.urandom(8).hex()}", src_dir_fd=folder, dst_dir_fd=folder)


def _remove(name: str, folder: int) -> None:
    _move_folder_aside(name, folder)
    with contextlib.suppress(FileNotFoundError):
        os.unlink(name, dir_fd=folder)
