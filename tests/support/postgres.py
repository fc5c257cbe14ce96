"""A real PostgreSQL server on loopback, in a folder of its own."""

import glob
import itertools
import os
import shutil
import socket
import subprocess
import tempfile

import psycopg


def programs() -> str | None:
    """The folder with `initdb`; Debian keeps it off the PATH."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return found and os.path.dirname(found)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self):
        self._folder, self._port, self._names = tempfile.mkdtemp(prefix="postgres-"), free_port(), itertools.count()
        self._user = {"user": "nobody"} if os.geteuid() == 0 else {}  # It refuses to run as root.
        if self._user:
            shutil.chown(self._folder, "nobody")
        self._run("initdb", "--no-sync", "--auth=trust", "--username=signoff", "--encoding=UTF8", "--no-locale")
        self.start()

    def database(self) -> str:
        """The URL of a new, empty one."""
        name, server = f"test{next(self._names)}", f"postgresql://signoff@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{server}/{name}"

    def start(self):
        settings = f"-c port={self._port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "--wait", "--log=log", f"--options={settings}")

    def stop(self, mode="immediate"):
        """`immediate` is a crash: the next start recovers from the log."""
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def _run(self, program, *args):
        argv = [os.path.join(programs(), program), "--pgdata=data", *args]
        done = subprocess.run(argv, cwd=self._folder, capture_output=True, text=True, **self._user)
        assert done.returncode == 0, done.stdout + done.stderr
