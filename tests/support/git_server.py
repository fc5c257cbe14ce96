"""Serves bare repositories on loopback, in git's plain-file HTTP protocol. Those under /private/ want a login."""

import functools
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.repos import Repo


def push(repo: Repo, bare: Path):
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", bare], check=True)
    repo.git("push", "--quiet", str(bare), "main")
    Repo(bare).git("update-server-info")


class GitServer(ThreadingHTTPServer):
    def __init__(self, folder: Path):
        super().__init__(("127.0.0.1", 0), functools.partial(_Handler, directory=folder))
        self._folder = folder
        self.url = "http://{}:{}".format(*self.socket.getsockname())
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def publish(self, repo: Repo, name="team/project.git") -> str:
        """Pushes `main`, and makes this the repository's `origin`."""
        push(repo, self._folder / name)
        url = f"{self.url}/{name}"
        repo.git("config", "remote.origin.url", url)
        return url

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if not self.path.startswith("/private/"):
            return super().do_GET()
        self.send_response(401)
        self.send_header("WWW-Authenticate", "Basic")
        return self.end_headers()

    def log_message(self, *args):
        pass
