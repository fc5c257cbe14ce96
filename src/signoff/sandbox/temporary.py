"""A short name for a sandbox's temporary folder, where it cannot be /tmp itself."""

import contextlib
import os
import stat
from pathlib import Path

_LONGEST = 40


def short_name(folder: Path) -> str:
    """A Unix socket's path has about 100 bytes, and multiprocessing, browsers and databases make theirs in TMPDIR."""
    links = Path(f"/tmp/signoff-{os.getuid()}")
    if len(os.fsencode(folder)) > _LONGEST:
        with contextlib.suppress(OSError):
            links.mkdir(mode=0o700, exist_ok=True)
            facts = links.lstat()
            if stat.S_ISDIR(facts.st_mode) and facts.st_uid == os.getuid() and not facts.st_mode & 0o077:
                for old in os.scandir(links):
                    if not os.path.exists(old):
                        Path(old).unlink(missing_ok=True)
                (link := links / os.urandom(4).hex()).symlink_to(folder)
                return str(link)
    return str(folder)
