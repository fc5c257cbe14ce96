"""A server that plays a script in place of a model, for the real agent programs. Each script has a URL of its own.

A script is a list of turns, each a list of actions. A turn ends with its `say`, or else with "Done."; so does every
turn past the script's end. An action is one of:

    {"sh": COMMAND}             {"write": {PATH: TEXT}}  with the agent's own edit tool
    {"say": TEXT}               {"tool": NAME, "arguments": {...}}  any tool; name the "server" of another's MCP tool
    {"wait": NAME}              no answer until `release(NAME)`
    {"status": 429}             every request fails until `release(429)`; it may have a "body" and "headers"

An answer costs 100 input, 40 cached and 7 output tokens, unless its action has "usage": {"input": ..., ...}.
"""

import contextlib
import json
import threading
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import model_apis
from support.model_apis import Answer

_ERRORS = {
    401: ("authentication_error", "Invalid credentials"),
    429: ("rate_limit_error", "Slow down, please"),
}


class Script:
    def __init__(self, turns, program):
        self._program, self._steps = program, deque()
        self._released = defaultdict(threading.Event)
        self.requests = []
        """The bodies of the conversation's requests, without side requests such as those for a title."""
        self.headers = []
        self.answers = []
        self.waiting = []
        self.add(*turns)

    def add(self, *turns):
        for turn in turns:
            for action in turn:
                self._steps += self._program.writing(action["write"]) if "write" in action else [action]
            if not any("say" in action for action in turn):
                self._steps.append({"say": "Done."})

    def clear(self):
        """Drops what is left of the script."""
        self._steps.clear()

    def release(self, name):
        self._released[name].set()

    def heard(self, text) -> bool:
        """Whether the latest request, which holds the whole conversation, has this text."""
        return json.dumps(text)[1:-1] in json.dumps(self.requests[-1:])

    @property
    def tokens(self):
        return sum(answer.input + answer.cached + answer.output for answer in self.answers)

    def answer(self, request, headers) -> Answer | dict:
        """An answer, or the action that refuses the request."""
        offered = model_apis.tools(request)
        if not offered or request.get("text", {}).get("format", {}).get("type") == "json_schema":
            return Answer('{"title": "A title"}', input=0, cached=0, output=0)
        self.requests.append(request)
        self.headers.append(headers)
        while True:
            step = self._steps.popleft() if self._steps else {"say": "Done."}
            if "wait" in step:
                self.waiting.append(step["wait"])
                self._released[step["wait"]].wait()
            elif "status" not in step:
                self.answers.append(self._play(step, offered)._replace(**step.get("usage", {})))
                return self.answers[-1]
            elif not self._released[step["status"]].is_set():
                self._steps.appendleft(step)
                return step

    def _play(self, step, offered) -> Answer:
        if "say" in step:
            return Answer(step["say"])
        if "sh" in step:
            step = self._program.shell(step["sh"])
        names = [name for name in offered if name == step["tool"] or name.endswith(f"_{step['tool']}")]
        name = min(names, key=len, default=step["tool"])
        # Codex offers MCP tools only through a search, but takes a call to one at once.
        namespace = offered.get(name, step.get("namespace", f"mcp__{step.get('server', 'signoff')}"))
        return Answer(tool=name, arguments=step["arguments"], namespace=namespace)


class ModelServer(ThreadingHTTPServer):
    def __init__(self, listener):
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket, self.url = listener, "http://{}:{}".format(*listener.getsockname())
        self.scripts: dict[str, Script] = {}
        self.routes = {}
        """For other services: the end of a path, and a function from headers and body to a status and JSON."""
        self.tls = None
        self.admits = lambda headers: True
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        path, body = self.path.partition("?")[0], self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if route := next((route for end, route in self.server.routes.items() if path.endswith(end)), None):
            return self._send(*route(self.headers, body))
        api = next((api for end, api in model_apis.BY_PATH.items() if path.endswith(end)), None)
        if not (api and body and (script := self.server.scripts.get(path.split("/")[1]))):
            return self._send(404, {"error": {"message": "No such route"}})
        request = json.loads(body)
        answer = script.answer(request, self.headers) if self.server.admits(self.headers) else {"status": 401}
        if isinstance(answer, dict):
            kind, message = _ERRORS.get(answer["status"], ("api_error", "Something broke"))
            error = {"type": "error", "error": {"type": kind, "message": message, "code": answer["status"]}}
            return self._send(answer["status"], answer.get("body", error), answer.get("headers", {}))
        return self._send(200, "".join(map(_event, api(answer, request.get("model")))))

    do_GET = do_POST

    def do_CONNECT(self):
        """Plays a proxy, but answers what comes through the tunnel itself."""
        self.send_response(200)
        self.end_headers()
        with contextlib.suppress(OSError), self.server.tls.wrap_socket(self.connection, server_side=True) as tunnel:
            _Handler(tunnel, self.client_address, self.server)

    def _send(self, status, content, headers=None):
        streamed = isinstance(content, str)
        data = (content if streamed else json.dumps(content)).encode()
        headers = {"Content-Type": "text/event-stream" if streamed else "application/json", **(headers or {})}
        with contextlib.suppress(ConnectionError):  # Tests kill agents.
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(data)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *args):
        pass


def _event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
