"""Whether a connected agent really loads the tools and the hook. It is started, and sent no prompt."""

import asyncio
import contextlib
import json
import shutil
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from signoff import inside
from signoff.agents.agent import Json
from signoff.inside.connections import Connection, Env
from signoff.processes import Command, Process
from signoff.text import last_words

_LIMIT = 40
_GRACE = 12
"""Seconds for the second part to load, once the first has."""


class Loaded(NamedTuple):
    tools: bool
    hook: bool
    remark: str
    """What the agent said, if it tells why."""


def locate(connection: Connection, env: Env) -> str | None:
    return shutil.which(connection.waking[0], path=f"{env.get('PATH', '')}:{sysconfig.get_path('scripts')}")


async def wake(connection: Connection, program: str, env: Env) -> Loaded:
    """In an empty folder, so that no project's own hooks run unasked."""
    with tempfile.TemporaryDirectory(prefix="signoff-") as made, tempfile.TemporaryFile() as errors:
        folder, answers = Path(made), Path(made, "answers")
        env = {**env, **connection.agent.variables(env, False), inside.PROBE: made}
        with open(answers, "wb") as output:
            command = Command([program, *connection.waking[1:]], folder, env)
            process = Process(command, stdin=subprocess.PIPE, stdout=output, stderr=errors)
        assert process.popen.stdin
        try:
            await _converse(process, connection, folder)
        finally:
            await asyncio.to_thread(process.end)
            with contextlib.suppress(BrokenPipeError):
                process.popen.stdin.close()
        heard = _answers(answers)
        said = [str(answer["error"]) for answer in heard if "error" in answer]
        remark = " ".join([*said, last_words(errors, 500)]).strip()
        fault = connection.hook_fault(heard) if connection.hook_fault else None
        hook = not fault if connection.hook_fault else (folder / "hook").exists()
        return Loaded((folder / "tools").exists(), hook, fault or remark)


async def _converse(process: Process, connection: Connection, folder: Path) -> None:
    requests, sent, deadline = connection.greeting(folder), 0, time.monotonic() + _LIMIT
    awaited = ["tools"] if connection.hook_fault else ["tools", "hook"]
    assert process.popen.stdin
    while process.popen.poll() is None and time.monotonic() < deadline:
        answers, seen = _answers(folder / "answers"), [(folder / part).exists() for part in awaited]
        if all(seen) or any("error" in answer for answer in answers):
            return
        if any(seen) or (requests and len(answers) == len(requests)):
            # The hook starts sooner than the server, so once the tools are there it needs little more time.
            deadline = min(deadline, time.monotonic() + (_GRACE / 4 if seen[0] else _GRACE))
        if len(answers) == sent < len(requests):
            with contextlib.suppress(BrokenPipeError):
                process.popen.stdin.write(json.dumps({"jsonrpc": "2.0", "id": sent, **requests[sent]}).encode() + b"\n")
                process.popen.stdin.flush()
            sent += 1
        await asyncio.sleep(0.05)


def _answers(file: Path) -> list[Json]:
    found = []
    for line in file.read_bytes().splitlines():
        with contextlib.suppress(ValueError):
            found.append(json.loads(line))
    return [message for message in found if isinstance(message, dict) and "id" in message and "method" not in message]
