"""Serves bare repositories on loopback, in git's plain-file HTTP protocol. Those under /private/ want a login."""

import functools
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.repos import Repo


class GitServer(ThreadingHTTPServer):
    def __init__(self, folder: Path, listener=None):
        super().__init__(("127.0.0.1", 0), functools.partial(_Handler, directory=folder))
        if listener:
            self.socket.close()
            self.socket = listener
        self._folder, self.asked = folder, []
        self.url = "http://{}:{}".format(*self.socket.getsockname())
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def publish(self, repo: Repo, name="team/project.git") -> str:
        """Pushes `main`, and makes this the repository's `origin`."""
        bare, url = self._folder / name, f"{self.url}/{name}"
        subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", bare], check=True)
        repo.git("push", "--quiet", str(bare), "main")
        Repo(bare).git("update-server-info")
        repo.git("config", "remote.origin.url", url)
        return url

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if not self.path.startswith("/private/"):
            return super().do_GET()
        self.send_response(401)
        self.send_header("WWW-Authenticate", "Basic")
        return self.end_headers()

    def log_message(self, *args):
        pass
