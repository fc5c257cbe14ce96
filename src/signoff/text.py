"""Text from outside, made fit to store, send and show."""

import os
import re
from typing import IO

COLOURS = re.compile(r"\x1b\[[0-9;]*m")


def encodable(text: str) -> str:
    """JSON and file names can carry a lone surrogate, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def markdown_line(text: str) -> str:
    """One line that Markdown shows as it is."""
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))


def last_words(log: IO[bytes], size: int) -> str:
    """The end of a log, in at most `size` bytes."""
    log.seek(max(0, log.seek(0, os.SEEK_END) - size))
    return log.read().decode(errors="replace").strip()
