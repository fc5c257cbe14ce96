"""The paths in an index file (gitformat-index, versions 2 and 3), read as data, with no git involved."""

import os

_EXTENDED = 0x40


def names(content: bytes, hash_size: int) -> set[str]:
    """Empty for another version; a damaged file gives the paths before the damage."""
    if content[:8] not in (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3"):
        return set()
    found, entry = [], 12
    for _ in range(int.from_bytes(content[8:12])):
        flags = entry + 40 + hash_size
        if flags >= len(content):
            break
        start = flags + (4 if content[flags] & _EXTENDED else 2)
        if (end := content.find(0, start)) < 0:
            break
        found.append(content[start:end])
        entry += (end - entry + 8) & ~7
    return set(os.fsdecode(b"\0".join(found)).split("\0")) - {""}
