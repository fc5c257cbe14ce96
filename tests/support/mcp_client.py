"""An agent's side of `signoff mcp`, over the real streams."""

import itertools
import json
import subprocess


class ToolError(Exception):
    pass


class Client:
    def __init__(self, machine, cwd, env=None):
        self.process = machine.start("mcp", cwd=cwd, env=env, stdin=subprocess.PIPE, stderr=None)
        self.notifications, self._ids = [], itertools.count(1)
        client = {"name": "test", "version": "1"}
        self.greeting = self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.send(method="notifications/initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=60)

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def request(self, method, **params):
        self.send(id=(id := next(self._ids)), method=method, params=params)
        while (message := json.loads(self.process.stdout.readline())).get("id") != id:
            self.notifications.append(message)
        assert "result" in message, message
        return message["result"]

    def call(self, tool, **arguments):
        result = self.request("tools/call", name=tool, arguments=arguments, _meta={"progressToken": tool})
        if result.get("isError"):
            raise ToolError(result["content"][0]["text"])
        return json.loads(result["content"][0]["text"])
