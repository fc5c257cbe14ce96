"""A machine whose network has only loopback, for the real agent programs. Only their model is scripted."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support.machine import SIGNOFF, Machine
from support.model_server import ModelServer, Script
from support.real_agents import PROGRAMS
from support.repos import Repo

TOOLS = Path(os.environ.get("SIGNOFF_TEST_TOOLS") or Path(__file__).parents[2] / ".tools/agents").resolve()

# Runs in the new namespace. A socket stays in the namespace that made it, so the tests can serve it from outside.
_HOLDER = """
import fcntl, socket, struct, sys
SET_FLAGS, UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
parent, listener = socket.socket(fileno=0), socket.create_server(("127.0.0.1", 0))
socket.send_fds(parent, [b"."], [listener.fileno()])
parent.recv(1)
"""


def unavailable(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


class OfflineMachine(Machine):
    def __init__(self, folder: Path, within: "OfflineMachine | None" = None):
        """`within` lends its user namespace, so that a cable can join the two networks."""
        if not (shutil.which("unshare") and shutil.which("nsenter")):
            unavailable("real agents run only in a network namespace, which needs `unshare` and `nsenter`")
        super().__init__(folder)
        self._lifeline, theirs = socket.socketpair()
        isolated = ["unshare", "--user", "--map-current-user", "--keep-caps", "--net"]
        isolated = [*within.enter, "unshare", "--net"] if within else isolated
        with theirs:
            self._holder = subprocess.Popen([*isolated, sys.executable, "-ISc", _HOLDER], stdin=theirs)
        if not (listeners := socket.recv_fds(self._lifeline, 1, 1)[1]):
            unavailable("this system does not let us make a network namespace")
        self.server = ModelServer(socket.socket(fileno=listeners[0]))
        self.enter = [shutil.which("nsenter"), f"--target={self._holder.pid}", "-U", "-n", "--preserve-credentials"]
        """The prefix that runs a command in the namespace."""
        self.namespace = str(self._holder.pid)
        self.programs = folder / "bin"
        self.programs.mkdir()
        self.env["PATH"] = os.pathsep.join([str(self.programs), str(TOOLS / "node/bin"), self.env["PATH"]])

    def real(self, name, *turns) -> Script:
        """Installs a real agent program, with a model that plays these turns; see model_server.py."""
        program = PROGRAMS[name]
        self.install(program.program)
        self.env |= program.point(self.home, f"{self.server.url}/{name}")
        self.server.scripts[name] = Script(turns, program)
        return self.server.scripts[name]

    def install(self, program):
        path = os.pathsep.join([str(TOOLS / "node_modules/.bin"), str(Path(SIGNOFF).parent)])
        if not (found := shutil.which(program, path=path)) or not (TOOLS / "node/bin/node").exists():
            unavailable(f"`{program}` or its Node is not in {TOOLS}; run scripts/install-agents")
        if not (self.programs / program).exists():
            (self.programs / program).symlink_to(found)

    def converse(self, name, backend, cwd, **options):
        """One turn with no hub; see conversation.py."""
        script = Path(__file__).with_name("conversation.py")
        done = self.finish(self.spawn(sys.executable, "-P", script, name, backend, json.dumps(options), cwd=cwd))
        assert done.code == 0, done
        return json.loads(done.out)

    def start(self, *args, **options):
        return self.spawn(SIGNOFF, *args, **options)

    def spawn(self, *argv, cwd=None, env=None, **options):
        """Starts any command as the user would, in the namespace."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        cwd = cwd.root if isinstance(cwd, Repo) else cwd or self.folder
        return subprocess.Popen([*self.enter, *argv], cwd=cwd, env=self.env | (env or {}), text=True, **pipes)

    def close(self):
        super().close()
        self.server.close()
        self._lifeline.close()
        self._holder.wait()
