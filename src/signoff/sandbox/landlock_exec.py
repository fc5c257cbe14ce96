"""Restricts this process with Landlock, then becomes the command: `[files] [offline] [r|w|s]PATH... -- COMMAND`.

A script on the kernel's own interface (`linux/landlock.h`). The wrappers on PyPI cannot let a folder be listed
without letting it be read, nor close Unix sockets.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` would import `enum`, a third of our start-up
import ctypes
import os
import stat
import sys

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR, MAKE_CHAR, MAKE_BLOCK = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 6, 1 << 11
TRUNCATE, IOCTL_DEV, RESOLVE_UNIX = 1 << 14, 1 << 15, 1 << 16
FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX
RIGHTS = {"l": READ_DIR, "r": EXECUTE | READ_FILE | READ_DIR, "w": ~(MAKE_CHAR | MAKE_BLOCK), "s": RESOLVE_UNIX}
TCP, UDP = 0b0011, 0b1100
ABSTRACT_SOCKETS_AND_SIGNALS = 0b11
PR_SET_NO_NEW_PRIVS, CAPABILITY_VERSION = 38, 0x20080522

libc = ctypes.CDLL(None, use_errno=True)


def abi() -> int:
    return max(0, int(libc.syscall(CREATE_RULESET, None, ctypes.c_size_t(0), 1)))


def checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def restrict(rules: list[str]) -> None:
    version = abi()
    files = (1 << (17 if version >= 9 else 16 if version >= 5 else 15)) - 1 if "files" in rules else 0
    network = TCP | (UDP if version >= 10 else 0) if "offline" in rules else 0
    scopes = ABSTRACT_SOCKETS_AND_SIGNALS if version >= 6 else 0
    if not (files or scopes):
        return
    handled = (ctypes.c_uint64 * 3)(files, network, scopes)
    ruleset = checked(libc.syscall(CREATE_RULESET, handled, ctypes.c_size_t(ctypes.sizeof(handled)), 0))
    for rule in ["l/", *rules]:
        if rule[1] == "/":
            allow(ruleset, rule[1:], RIGHTS[rule[0]] & files)
    checked(libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    checked(libc.syscall(RESTRICT_SELF, ruleset, 0))
    # Root keeps its user id but none of its powers; with no new privileges, exec cannot bring them back.
    if files:  # Otherwise bubblewrap is next, which needs them, and drops them itself.
        checked(libc.capset((ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)()))


def allow(ruleset: int, path: str, rights: int) -> None:
    try:
        target = os.open(path, os.O_PATH)
    except OSError:
        return
    if not stat.S_ISDIR(os.fstat(target).st_mode):
        rights &= FILE_RIGHTS
    if rights:
        beneath = rights.to_bytes(8, sys.byteorder) + target.to_bytes(4, sys.byteorder)
        checked(libc.syscall(ADD_RULE, ruleset, 1, beneath, 0))
    os.close(target)


def main() -> None:
    split = sys.argv.index("--")
    words = sys.argv[split + 1 :]
    try:
        restrict(sys.argv[1:split])
    except OSError as error:
        print(f"Landlock cannot apply the [sandbox] settings on this kernel: {error.strerror}", file=sys.stderr)
        sys.exit(126)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(words[0], words)
    except OSError as error:
        print(f"{words[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)
