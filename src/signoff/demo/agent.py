"""A scripted ACP agent, with no model. It calls its first, half-right fix a success; its second is right."""

import json
import sys
from pathlib import Path
from typing import Any

RIGHT = '''\
from decimal import ROUND_HALF_UP, Decimal


def to_cents(price: str) -> int:
    """A price such as "19.99" in whole cents. Half a cent rounds up."""
    return int((Decimal(price) * 100).to_integral_value(ROUND_HALF_UP))
'''


def send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(**fields: Any) -> None:
    send(method="session/update", params={"sessionId": "demo", "update": fields})


def say(text: str) -> None:
    update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": text})


def work() -> None:
    file = Path("prices.py").resolve()
    if "int(float" in (source := file.read_text()):
        file.write_text(source.replace("int(float", "round(float"))
        claim = "[scripted] Fixed it with round(). All tests pass."
    else:
        file.write_text(RIGHT)
        claim = "[scripted] They did not: 1.005 has no exact float. It now uses Decimal."
    edit = {"toolCallId": claim, "title": "Edit prices.py", "kind": "edit", "status": "completed"}
    update(sessionUpdate="tool_call", locations=[{"path": str(file)}], **edit)
    say(claim)


def review() -> None:
    read = {"toolCallId": "read", "title": "Read prices.py", "kind": "read", "status": "completed"}
    update(sessionUpdate="tool_call", locations=[{"path": str(Path("prices.py").resolve())}], **read)
    exact = "float(" not in Path("prices.py").read_text()
    reason = "[scripted] No float is involved any more." if exact else "[scripted] It still goes through a float."
    say(json.dumps({"result": "approved" if exact else "rejected", "reason": reason}))


def main() -> None:
    results = {
        "initialize": {"protocolVersion": 1},
        "session/new": {"sessionId": "demo"},
        "session/prompt": {"stopReason": "end_turn"},
    }
    for request in map(json.loads, sys.stdin):
        if request.get("method") == "session/prompt":
            review() if "<diff-" in request["params"]["prompt"][0]["text"] else work()
        if request.get("method") in results:
            send(id=request["id"], result=results[request["method"]])
        elif "id" in request:
            send(id=request["id"], error={"code": -32601, "message": "Method not found"})


if __name__ == "__main__":
    main()
