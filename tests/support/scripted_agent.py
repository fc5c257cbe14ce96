"""An ACP agent that plays a script in place of a model: `scripted_agent.py STAGE NAME`.

`STAGE/NAME.json` holds `turns`, each a list of actions; the last turn repeats. `when` maps markers to other
turns, for the conversations whose first prompt holds the marker; `greeting` has fields for `initialize`. What the
agent sees is appended to `STAGE/NAME.jsonl`. A turn that is cut off counts as played. An action is one of:

    {"write": {PATH: TEXT}}     {"sh": COMMAND}       {"say": TEXT}        {"update": ACP_UPDATE}
    {"ask": ACP_TOOL_CALL, "then": ACTIONS}           {"tool": NAME, "arguments": {...}}
    {"wait": FILE}   until STAGE/FILE exists, or a cancel, unless "deaf" is set
    {"stdout": TEXT}            {"stderr": TEXT}      {"exit": CODE}       {"error": JSON_RPC_ERROR}
    {"result": FIELDS}   for the prompt's result
"""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path

STAGE, NAME = Path(sys.argv[1]), sys.argv[2]
SCRIPT = json.loads((STAGE / f"{NAME}.json").read_text())
LOG = STAGE / f"{NAME}.jsonl"
requests, answers, cancelled = queue.Queue(), queue.Queue(), threading.Event()
session = {}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def note(kind, **facts):
    with open(LOG, "a") as log:
        log.write(json.dumps({"kind": kind, **facts}) + "\n")


def update(fields):
    send(method="session/update", params={"sessionId": session["id"], "update": fields})


def call_tool(name, arguments):
    (server,) = session["mcpServers"]
    env = os.environ | {variable["name"]: variable["value"] for variable in server["env"]}
    pipe = subprocess.PIPE
    with subprocess.Popen([server["command"], *server["args"]], env=env, stdin=pipe, stdout=pipe, text=True) as mcp:

        def ask(method, params, **number):
            print(
                json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **number}), file=mcp.stdin, flush=True
            )
            return json.loads(mcp.stdout.readline()) if number else None

        client = {"name": "scripted", "version": "1"}
        ask("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}, id=1)
        ask("notifications/initialized", {})
        offered = [tool["name"] for tool in ask("tools/list", {}, id=2)["result"]["tools"]]
        note("tool", offered=offered, answer=ask("tools/call", {"name": name, "arguments": arguments}, id=3))


def play(actions):
    """Returns the answer to the prompt."""
    result = {"stopReason": "end_turn"}
    for action in actions:
        match action:
            case {"write": files}:
                for name, text in files.items():
                    Path(name).parent.mkdir(parents=True, exist_ok=True)
                    Path(name).write_text(text)
            case {"sh": command}:
                done = subprocess.run(command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True)
                note("sh", command=command, code=done.returncode, output=done.stdout + done.stderr)
                call = {"toolCallId": os.urandom(4).hex(), "title": command, "rawInput": {"command": command}}
                call["content"] = [{"type": "content", "content": {"type": "text", "text": done.stdout + done.stderr}}]
                status = "failed" if done.returncode else "completed"
                update({"sessionUpdate": "tool_call", "kind": "execute", "status": status, **call})
            case {"say": text}:
                update({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}})
            case {"update": fields}:
                update(fields)
            case {"ask": call}:
                options = [{"optionId": f"id-{k}", "name": k, "kind": k} for k in ("reject_once", "allow_once")]
                params = {"sessionId": session["id"], "toolCall": {"toolCallId": "asked", **call}, "options": options}
                send(id="ask", method="session/request_permission", params=params)
                outcome = answers.get()["result"]["outcome"]
                note("answer", outcome=outcome.get("optionId", "cancelled").removeprefix("id-"))
                if outcome.get("optionId") == "id-allow_once":
                    play(action.get("then", []))
            case {"tool": name, "arguments": arguments}:
                call_tool(name, arguments)
            case {"wait": name}:
                note("waiting", name=name)
                while not (STAGE / name).exists() and (action.get("deaf") or not cancelled.is_set()):
                    time.sleep(0.01)
            case {"stdout": text}:
                print(text, flush=True)
            case {"stderr": text}:
                print(text, file=sys.stderr, flush=True)
            case {"exit": code}:
                os._exit(code)
            case {"error": error}:
                return {"error": error}
            case {"result": fields}:
                result |= fields
        if cancelled.is_set():
            return {"result": {"stopReason": "cancelled"}}
    return {"result": result}


def answer(method, params):
    match method:
        case "initialize":
            abilities = {"sessionCapabilities": {"resume": {}}} if SCRIPT.get("resumes", True) else {}
            return {"result": {"protocolVersion": 1, "agentCapabilities": abilities, **SCRIPT.get("greeting", {})}}
        case "session/new" | "session/resume":
            session.update(params, id=params.get("sessionId") or os.urandom(4).hex())
            note(method, session=session["id"])
            models = [{"value": value, "name": value} for value in ("small", "large")]
            model = {"id": "model", "name": "Model", "type": "select", "currentValue": "small", "options": models}
            mode = model | {"id": "how", "category": "mode", "options": [{"value": "bold", "name": "Bold"}]}
            return {"result": {"sessionId": session["id"], "configOptions": [model, mode]}}
        case "session/set_config_option" if params["configId"] == "how":
            note("mode", value=params["value"])
            return {"result": {"configOptions": []}}
        case "session/set_config_option" if params["value"] in ("small", "large"):
            note("model", value=params["value"])
            return {"result": {"configOptions": []}}
        case "session/prompt":
            text, turns = params["prompt"][0]["text"], {**SCRIPT.get("when", {}), "": SCRIPT["turns"]}
            seen = [entry for entry in map(json.loads, LOG.read_text().splitlines()) if entry["kind"] == "prompt"]
            earlier = (entry["marker"] for entry in seen if entry["session"] == session["id"])
            marker = next(earlier, next(marker for marker in turns if marker in text))
            note("prompt", text=text, session=session["id"], marker=marker)
            cancelled.clear()
            return play(turns[marker][min(sum(e["marker"] == marker for e in seen), len(turns[marker]) - 1)])
    return {"error": {"code": -32602, "message": "Invalid params"}}


def listen():
    for message in map(json.loads, sys.stdin):
        if message.get("method") == "session/cancel":
            cancelled.set()
        elif "method" in message and "id" in message:
            requests.put(message)
        elif message.get("id") == "ask":
            answers.put(message)
    requests.put(None)


threading.Thread(target=listen, daemon=True).start()
while request := requests.get():
    send(id=request["id"], **answer(request["method"], request["params"]))
