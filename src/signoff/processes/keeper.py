"""Runs one command, adopts its orphans, and ends them all when the command exits or the lifeline closes.

Started for every check and agent, so it imports as little as it can.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` would import `enum`, a third of our start-up
import ctypes
import os
import select
import sys
import time

GRACE = 2.0
PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    lifeline = int(sys.argv[1])
    os.set_inheritable(lifeline, False)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)

    child = start()
    codes: dict[int, int] = {}
    events = select.poll()
    events.register(lifeline, select.POLLIN)
    events.register(woken, select.POLLIN)
    while reap(codes) and child not in codes:
        if lifeline in dict(events.poll()) or signal.SIGTERM in os.read(woken, 4096):
            break

    deadline = time.monotonic() + GRACE
    if reap(codes):
        send(child, signal.SIGTERM)
    while reap(codes):
        if time.monotonic() > deadline:
            send(child, signal.SIGKILL)
        time.sleep(0.002)
    os._exit(codes[child] if codes[child] >= 0 else 128 - codes[child])


def start() -> int:
    words: list[str] = []
    while (word := os.environ.pop(f"SIGNOFF_WORD_{len(words)}", None)) is not None:
        words.append(word)
    if child := os.fork():
        return child
    os.setsid()
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and that would be inherited.
        signal.signal(number, signal.SIG_DFL)
    if words[:5] == sys.orig_argv[:5]:  # Another of `processes.launcher`'s, which is how we were started too.
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        sys.argv = ["-c", *words[5:]]
        exec(words[4], {})
    try:
        os.execvp(words[0], words)
    except OSError as error:
        print(f"{words[0]}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)


def reap(codes: dict[int, int]) -> bool:
    """Records the children that have ended, and says whether any is left."""
    try:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            codes[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    except ChildProcessError:
        return False
    return True


def send(child: int, number: int) -> None:
    for target in descendants() if sys.platform == "linux" else [-child]:
        try:  # noqa: SIM105  # contextlib is slow to import
            os.kill(target, number)
        except OSError:
            pass


def descendants() -> list[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                parent = int(stat.read().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue
        children.setdefault(parent, []).append(int(name))
    found = [os.getpid()]
    for pid in found:
        found += children.get(pid, [])
    return found[1:]
