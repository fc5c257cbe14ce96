"""Records shaped like those that the four agents write, and a short notation for outlines."""

import json

import zstandard


def lines(*records) -> bytes:
    return b"".join(r if isinstance(r, bytes) else f"{json.dumps(r, ensure_ascii=False)}\n".encode() for r in records)


def frames(*records) -> bytes:
    return b"".join(zstandard.ZstdCompressor(write_checksum=True).compress(lines(record)) for record in records)


def save(path, *records, pack=lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(pack(*records))
    return path


def shape(turns):
    """Turns, from JSON, as lists such as ["user: Hi", "tool-group: 2", "user/steering: Stop"]."""

    def row(item):
        return f"{'/'.join(filter(None, (item['kind'], item.get('mark'))))}: {item.get('count', item['preview'])}"

    return [[row(item) for item in turn["items"]] for turn in turns]


def text(words, kind="text"):
    return [{"type": kind, "text": words}]


def user(content, **fields):
    message = {"role": "user", "content": content}
    return {"type": "user", "message": message, "cwd": "/project", "timestamp": "2026-03-01T12:00:00Z", **fields}


def assistant(content, stop="end_turn", **fields):
    content = text(content) if isinstance(content, str) else content
    return {"type": "assistant", "message": {"content": content, "model": "gpt-5.5", "stop_reason": stop, **fields}}


def call(name, tool="Bash", **arguments):
    block = {"type": "tool_use", "id": name, "name": tool, "input": arguments or {"command": name}}
    return assistant([block], "tool_use")


def result(name, output="ok", error=False):
    return user([{"type": "tool_result", "tool_use_id": name, "content": output, "is_error": error}])


def codex(kind, inner=None, **payload):
    return {"timestamp": "2026-03-01T12:00:00Z", "type": kind, "payload": {"type": inner or "", **payload}}


def dsh(kind, /, **data):
    return {"type": kind, "seq": 0, "time": 1772366400000, "data": data}


def dsh_user(words, source="user"):
    return dsh("user/message", content=text(words), source={"kind": source})


def dsh_turn(prompt, answer):
    said = dsh("assistant/message", message={"content": text(answer)})
    return [dsh("turn/start"), dsh_user(prompt), said, dsh("turn/end", reason={"kind": "completed"})]


def dsh_header(version=4):
    return {"type": "session", "version": version, "id": "s", "createdAt": 1, "cwd": "/project"}


def kimi(kind, **fields):
    return {"type": kind, "agentId": "main", "time": 1772366400000, **fields}


def kimi_loop(kind, **fields):
    return kimi("context.append_loop_event", event={"type": kind, **fields})
