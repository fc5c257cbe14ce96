"""Replacing a file at once: a reader, a killed process or a full disk leaves the old content or the new."""

import os
from pathlib import Path


def write(file: Path, content: bytes, *, mode: int = 0o600, durable: bool = False) -> None:
    """`durable` waits for the disk, so that the content also survives a loss of power."""
    draft = file.with_name(f".{file.name}.{os.urandom(4).hex()}")
    try:
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            os.fchmod(stream.fileno(), mode)
            stream.write(content)
            stream.flush()
            if durable:
                os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def edit(file: Path, content: bytes) -> None:
    """For a person's file, which keeps its mode and any link to it."""
    target = file.resolve()
    write(target, content, mode=target.stat().st_mode if target.exists() else 0o600, durable=True)
