"""A hub and its workers, each a machine with a home of its own."""

import contextlib
import http.client
import json
import signal
import subprocess
from pathlib import Path

import psutil

from signoff.worker.address import Endpoint
from support.machine import Machine, eventually
from support.repos import Repo
from support.tcp_relay import Relay


def api(machine: Machine, path: str, body=None, token=None):
    """Asks that machine's hub directly, which is much faster than starting a command. Returns status and content."""
    address = json.loads(eventually((machine.state / "hub.lock").read_text))
    url = address["leader"] or f"http://{address['host']}:{address['port']}"
    with contextlib.closing(Endpoint.parse(url).connection(30)) as connection:
        headers = {"Authorization": f"Bearer {token or address['token']}"}
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        answer: http.client.HTTPResponse = connection.getresponse()
        content = answer.read().decode()
    return answer.status, json.loads(content) if "json" in answer.getheader("content-type", "") else content


class Lent:
    """A machine that runs `signoff worker`."""

    def __init__(self, machine: Machine, name: str, token: str, hubs: list[str]):
        self.machine, self.name, self.token, self.hubs = machine, name, token, hubs
        self.root, self._log = machine.folder / "root", machine.folder / "worker.log"
        self.root.mkdir()
        self.process, self.relay, self.options = None, None, ()

    def start(self, *options):
        self.options = options or self.options
        hubs = [word for url in self.hubs for word in ("--hub", url)]
        arguments = ("worker", *hubs, "--name", self.name, "--root", str(self.root), *self.options)
        with open(self._log, "a") as log:
            self.process = self.machine.start(
                *arguments, env={"SIGNOFF_WORKER_TOKEN": self.token}, stdout=log, stderr=log
            )
        return self

    def connected(self, times=1):
        eventually(lambda: self.said.count("Connected to") >= times or self.process.poll() is not None, 150)
        assert self.process.poll() is None, self.said
        return self

    def stop(self, number=signal.SIGTERM):
        if self.process:
            self.process.send_signal(number)
            self.process.wait(60)

    def clone(self, url, name="project") -> Repo:
        subprocess.run(["git", "clone", "--quiet", url, self.root / name], check=True)
        return Repo(self.root / name)

    def processes(self) -> list[psutil.Process]:
        """All that still works in a copy."""
        found = []
        for process in psutil.process_iter(["name"]):
            with contextlib.suppress(psutil.Error):
                if process.cwd().startswith(str(self.root)):
                    found.append(process)
        return found

    @property
    def said(self) -> str:
        return self._log.read_text()


class Fleet:
    def __init__(self, folder: Path, make=Machine):
        self._folder, self._make, self._cleanup = folder, make, contextlib.ExitStack()
        self.hub = self.machine("hub")
        self.urls: list[str] = []

    def machine(self, name, *args) -> Machine:
        (self._folder / name).mkdir()
        return self._make(self._folder / name, *args)

    def serve(self, *options, machine=None, lease=None) -> subprocess.Popen:
        machine = machine or self.hub
        if lease:
            machine.configure("hub", lease=lease)
        with open(machine.folder / "serve.log", "a") as log:
            process = machine.start("serve", "--json", *options, stderr=log)
        self._cleanup.callback(process.communicate)
        self._cleanup.callback(machine.close)
        said = json.loads(process.stdout.readline() or "{}")
        assert "url" in said, (said, (machine.folder / "serve.log").read_text())
        self.urls += [said["url"]] * (said["url"] not in self.urls)
        return process

    def worker(self, name, /, *turns, relayed=False, **options) -> Lent:
        """Not started yet. With `turns`, it has the scripted agent, as `.agent`."""
        lent = Lent(
            self.machine(name), name, api(self.hub, "/api/tokens/create", {"name": name})[1]["token"], self.urls
        )
        if relayed:
            hub = Endpoint.parse(self.urls[0])
            lent.relay = Relay(hub.port)
            lent.hubs = [hub._replace(port=lent.relay.port).url]
            self._cleanup.callback(lent.relay.close)
        if turns:
            lent.agent = lent.machine.agent(*turns, **options)
        self._cleanup.callback(lent.stop)
        return lent

    def on_close(self, callback):
        self._cleanup.callback(callback)

    def close(self):
        self._cleanup.close()


def started(*workers: Lent):
    for worker in workers:
        worker.start()
    return [worker.connected() for worker in workers]
