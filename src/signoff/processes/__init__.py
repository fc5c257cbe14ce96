"""Child processes that cannot outlive their purpose, however they detach."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Literal, NamedTuple, Protocol

from signoff import limits

Stream = IO[bytes] | int
_MARK = "SIGNOFF_PROCESS"


class Command(NamedTuple):
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]


class Log(Protocol):
    def write(self, piece: bytes, /) -> object:
        """The last piece is empty."""

    def flush(self) -> None: ...


class Exit(NamedTuple):
    code: int
    """127 when the program is missing, 126 when it cannot be run, 128 + N after signal N."""
    seconds: float
    cut_short: Literal["timeout", "cancelled"] | None


def script(file: str | Path) -> list[str]:
    """The command for a standard-library-only script of ours: quick to start, and deaf to the environment."""
    return [sys.executable, "-I", "-S", str(file)]


def launcher(file: Path) -> list[str]:
    """Like `script`, for a module whose `main` ends by becoming another command. It starts from cached bytecode, and
    a keeper runs it in its own fork, which saves the start of a second Python."""
    code = "import sys; sys.path.append(sys.argv.pop(1)); __import__(sys.argv.pop(1)).main()"
    return [sys.executable, "-I", "-S", "-c", code, str(file.parent), file.stem]


def anchored(env: Mapping[str, str]) -> dict[str, str]:
    """`env` for a program of ours that starts among an agent's files: no search path leads to the current folder."""
    return dict(env) | {
        name: os.pathsep.join(filter(os.path.isabs, env[name].split(os.pathsep))) or os.devnull
        for name in ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
        if name in env
    }


class Process:
    """A command under a keeper, which ends all that the command started when it exits, or when we do."""

    def __init__(self, command: Command, *, stdin: Stream, stdout: Stream, stderr: Stream) -> None:
        self._mark = os.urandom(8).hex()
        lifeline, self._lifeline = os.pipe()
        self._lock = threading.Lock()
        self._ended = False
        # The command travels in the environment, so that a `pkill -f` aimed at it spares its keeper.
        words = {f"SIGNOFF_WORD_{index}": word for index, word in enumerate(command.argv)}
        try:
            self.popen = subprocess.Popen(
                [*launcher(Path(__file__).with_name("keeper.py")), str(lifeline)],
                cwd=command.cwd,
                env={**command.env, **words, _MARK: self._mark},
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[lifeline],
                start_new_session=True,
            )
        except BaseException:
            os.close(self._lifeline)
            raise
        finally:
            os.close(lifeline)

    def end(self) -> int:
        """Returns the exit code once every process is gone. Safe to call again, and from any thread."""
        with self._lock:
            if not self._ended:
                self._ended = True
                os.close(self._lifeline)
                self.popen.send_signal(signal.SIGCONT)  # In case the command has stopped its keeper.
                if self.popen.wait() < 0 or sys.platform != "linux":
                    _sweep(self._mark)
        code = self.popen.returncode
        return code if code >= 0 else 128 - code


def run(command: Command, log: Log, timeout: float, cancel: threading.Event | None = None) -> Exit:
    """Runs to the end with no input, and both outputs in `log`. Of a flood, the start and the end are kept."""
    started = time.monotonic()
    # A pipe, not the file: `> /dev/stderr` opens it anew, which would empty a file, or be denied in a sandbox.
    process = Process(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert process.popen.stdout
    cut_short: Literal["timeout", "cancelled"] | None = None
    with recording(process.popen.stdout, log) as copying:
        try:
            # The keeper holds the pipe to the last, so the thread ends with it, and joining wakes at once.
            while copying.is_alive() and process.popen.poll() is None and not cut_short:
                if cancel and cancel.is_set():
                    cut_short = "cancelled"
                elif time.monotonic() - started > timeout:
                    cut_short = "timeout"
                else:
                    copying.join(0.05)
        finally:
            code = process.end()
    return Exit(code, time.monotonic() - started, cut_short)


@contextlib.contextmanager
def recording(pipe: IO[bytes], log: Log, *, vital: bool = True) -> Iterator[threading.Thread]:
    """Copies from `pipe` until it ends, or until this is left and it is empty.

    If the disk is full, a `vital` log ends the thread, and its error is raised on leaving. Any other gets a gap.
    """
    over, failures = threading.Event(), list[OSError]()

    def copy() -> None:
        while not failures:
            try:
                _record(pipe.fileno(), log, over)
                return
            except OSError as error:
                failures.extend([error] * vital)
                if over.is_set():
                    return
                time.sleep(0.01)

    with pipe:
        copying = threading.Thread(target=copy, daemon=True)
        copying.start()
        try:
            yield copying
        finally:
            over.set()
            copying.join()
    if failures:
        raise failures[0]


def _record(pipe: int, log: Log, over: threading.Event) -> None:
    room, tail, waiting = limits.OUTPUT_START, bytearray(), select.poll()
    waiting.register(pipe, select.POLLIN)
    last_reads = 64  # Enough to empty the pipe, should a process that escaped still hold it.
    while last_reads := last_reads - over.is_set():
        if not waiting.poll(0 if over.is_set() else 200):
            continue
        if not (chunk := os.read(pipe, 1 << 16)):
            break
        if room > 0:
            log.write(chunk)
            log.flush()
        else:
            tail += chunk
            del tail[: -limits.OUTPUT_END]
        room -= len(chunk)
    log.write((b"\n[output left out]\n" if len(tail) == limits.OUTPUT_END else b"") + tail)
    log.write(b"")
    log.flush()


def _sweep(mark: str) -> None:
    """Finds descendants by their mark, where no keeper could adopt them: it was killed, or this is not Linux."""
    import psutil

    while marked := [p for p in psutil.process_iter(["environ"]) if (p.info["environ"] or {}).get(_MARK) == mark]:
        for process in marked:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGKILL)
        time.sleep(0.01)
