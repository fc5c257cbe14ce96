"""`signoff outline` on generated logs of each format, beside `agentsview sync`. Linux only.

`--quick` leaves out the log of ten times the size.
"""

import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

import measuring
import zstandard
from measuring import ROOT, SIGNOFF

from signoff.conversations.logs import Log
from signoff.conversations.outline import Outline, body
from signoff.conversations.search import Index

PEER = ROOT / ".tools/agentsview"
TURNS, CALLS, OUTPUT = 2000, 4, 9400
"""Calls in a turn, and the mean characters of one's output."""
AS_FAST = 1.2
"""How much dearer a byte may be and count as no dearer: the formats differ in their records for each byte."""
TIME, SESSION = "2026-03-01T12:00:00.000Z", "7d1f0c52-90aa-4b7e-8d65-3f1c2b9e4a10"
RANDOM = random.Random(1)
SOURCE = "".join(path.read_text(errors="replace") for path in sorted(Path(os.__file__).parent.glob("[a-t]*.py")))
PROSE = " ".join(SOURCE[:400_000].split())


def some(text, length):
    start = RANDOM.randrange(len(text) - 2 * length)
    return text[start : start + RANDOM.randrange(length // 4, 7 * length // 4)]


def name():
    return str(uuid.UUID(int=RANDOM.getrandbits(128), version=4))


def text(words, kind="text"):
    return [{"type": kind, "text": words}]


def claude(prompt, calls, answer, chain=[None]):  # noqa: B006
    def record(kind, content, **message):
        chain[:] = chain[-1], name()
        head = {"parentUuid": chain[0], "isSidechain": False, "message": {"role": kind, "content": content, **message}}
        return head | {"type": kind, "uuid": chain[1], "timestamp": TIME, "cwd": "/project", "sessionId": SESSION}

    def said(content, stop):
        usage = {"input_tokens": 100, "cache_read_input_tokens": 4000, "output_tokens": 70}
        return record("assistant", content, id=name(), model="claude-opus-4-5", stop_reason=stop, usage=usage)

    yield record("user", prompt)
    for call, command, output in calls:
        yield said([{"type": "tool_use", "id": call, "name": "Bash", "input": {"command": command}}], "tool_use")
        yield record("user", [{"type": "tool_result", "tool_use_id": call, "content": output}])
    yield said(text(answer), "end_turn")


def codex(prompt, calls, answer):
    def record(kind, inner, **payload):
        return {"timestamp": TIME, "type": kind, "payload": {"type": inner, **payload}}

    def counted():
        last = {"input_tokens": 4100, "cached_input_tokens": 4000, "output_tokens": 70}
        total = last | {"input_tokens": RANDOM.getrandbits(30)}
        return record("event_msg", "token_count", info={"total_token_usage": total, "last_token_usage": last})

    yield record("event_msg", "task_started")
    yield record("response_item", "message", role="user", content=text(prompt, "input_text"))
    yield record("event_msg", "user_message", message=prompt)
    for call, command, output in calls:
        yield record(
            "response_item", "function_call", name="shell", call_id=call, arguments=json.dumps({"cmd": command})
        )
        yield record("response_item", "function_call_output", call_id=call, output=f"Exit code: 0\nOutput:\n{output}")
        yield counted()
    yield record("event_msg", "agent_message", message=answer)
    yield record("response_item", "message", role="assistant", content=text(answer, "output_text"))
    yield counted()
    yield record("event_msg", "task_complete")


def dsh(prompt, calls, answer):
    def record(kind, **data):
        return {"type": kind, "seq": 1, "time": 1772366400000, "data": {"turn": 1, **data}}

    def said(content):
        usage = {"inputTokens": 100, "outputTokens": 70, "cacheReadTokens": 4000}
        return record("assistant/message", message={"role": "assistant", "content": content}, usage=usage)

    yield record("turn/start")
    yield record("user/message", content=text(prompt), source={"kind": "user"})
    for call, command, output in calls:
        given = {"name": "bash", "arguments": json.dumps({"command": command})}
        yield said([{"type": "tool-call", "id": call, **given}])
        yield record("tool/call", callId=call, **given)
        yield record("tool/result", message={"toolCallId": call, "content": text(output), "isError": False})
    yield said(text(answer))
    yield record("turn/end", reason={"kind": "completed"})


def kimi(prompt, calls, answer):
    def record(kind, **fields):
        return {"type": kind, "agentId": "main", **fields, "time": 1772366400000}

    def loop(kind, **fields):
        return record("context.append_loop_event", event={"type": kind, "uuid": name(), **fields})

    counted = record("usage.record", usage={"inputOther": 100, "output": 70, "inputCacheRead": 4000})
    yield record("turn.prompt", input=text(prompt), origin={"kind": "user"})
    for call, command, output in calls:
        yield counted
        yield loop("tool.call", toolCallId=call, name="Bash", args={"command": command})
        yield loop("tool.result", toolCallId=call, result={"output": output})
    yield counted
    yield loop("content.part", part=text(answer)[0])
    yield record("turn.ended", reason="completed")


def write(path, format, turns, pack=bytes):
    """Returns the megabytes of text. A zstd frame holds three records, about as DSH flushes them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    size = 0
    with path.open("wb") as file:
        for number in range(turns):
            calls = [(name(), f"grep -rn {some(PROSE, 30)}", some(SOURCE, OUTPUT)) for _ in range(CALLS)]
            records = format(f"任务 {number}: {some(PROSE, 200)}", calls, f"Done.\n\n{some(PROSE, 1200)}")
            lines = [
                f"{json.dumps(record, ensure_ascii=False, separators=(',', ':'))}\n".encode() for record in records
            ]
            size += sum(map(len, lines))
            file.writelines(pack(b"".join(lines[start : start + 3])) for start in range(0, len(lines), 3))
    return size / 1e6


def timed(argv, env, folder):
    """Wall seconds, CPU seconds and peak megabytes, with no state left from before. A child of ours would inherit
    our own peak, so a small process starts the command."""
    shutil.rmtree(folder / "state", ignore_errors=True)
    starter = (
        "import os, sys, time; start = time.perf_counter();"
        "_, code, use = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0); assert code == 0;"
        "print(time.perf_counter() - start, use.ru_utime + use.ru_stime, use.ru_maxrss / 1024, file=sys.stderr)"
    )
    with (folder / "out").open("wb") as out:
        argv = [sys.executable, "-ISc", starter, *map(str, argv)]
        done = subprocess.run(argv, env=env, stdout=out, stderr=subprocess.PIPE, text=True, check=True)
    return tuple(map(float, done.stderr.splitlines()[-1].split()))


def library(path, folder):
    def report(label, work):
        start, result = time.perf_counter(), work()
        print(f"{label:34}{(time.perf_counter() - start) * 1000:9.1f} ms")
        return result

    view = Outline(Log(path))
    report(f"{path.name[-12:]}: newest 50 turns", lambda: view.newest(50))
    report("  all turns", view.refresh)
    report("  a body in the middle", lambda: body(view.source, view.turns[TURNS // 2].rows()[1].anchor))
    if path.suffix == ".jsonl":
        index = Index(folder)
        report("  building the search index", lambda: index.update([view.source]))
        assert report("  a search", lambda: index.search("任务 1234"))
        write(folder / "more", claude, 1)
        with path.open("ab") as file:
            file.write((folder / "more").read_bytes())
        assert report("  one more turn", view.refresh)[-1].number == TURNS + 1


def main(folder, quick):
    if not (PEER / "bin/agentsview").exists():
        subprocess.run([sys.executable, "-m", "venv", PEER], check=True)
        subprocess.run([PEER / "bin/pip", "install", "-q", "agentsview==0.46.1"], check=True)
    env = {"HOME": str(folder), "PATH": "/usr/bin:/bin", "SIGNOFF_HOME": str(folder / "state")}
    env |= {"AGENTSVIEW_DATA_DIR": str(folder / "state"), "AGENTSVIEW_NO_DAEMON": "1"}
    env |= {"AGENTSVIEW_TELEMETRY_ENABLED": "0", "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1"}
    first, packed = folder / f".claude/projects/-project/{SESSION}.jsonl", folder / "dsh.zstd"
    logs = {
        "Claude Code": (first, claude, TURNS),
        "Codex": (folder / "codex.jsonl", codex, TURNS),
        "DSH": (folder / "dsh.jsonl", dsh, TURNS),
        "DSH, zstd": (packed, dsh, TURNS, zstandard.ZstdCompressor(write_checksum=True).compress),
        "Kimi": (folder / "kimi.jsonl", kimi, TURNS),
        "Claude Code, 10 turns": (folder / "small.jsonl", claude, 10),
        **({} if quick else {"Claude Code, 10x": (folder / "large.jsonl", claude, 10 * TURNS)}),
    }
    sizes = {label: write(*log) for label, log in logs.items()}
    commands = {label: [SIGNOFF, "outline", "--json", log[0]] for label, log in logs.items()}
    if not quick:
        commands["Claude Code, 10x, --last 20"] = [*commands["Claude Code, 10x"], "--last", 20]
    # The peer runs with no network at all.
    commands["agentsview sync"] = [shutil.which("unshare"), "-rn", PEER / "bin/agentsview", "sync"]
    runs = {label: [] for label in commands}
    for _ in range(3 if quick else 5):
        for label, argv in commands.items():
            runs[label].append(timed(argv, env, folder))
            if label in logs:
                assert len(json.loads((folder / "out").read_bytes())["turns"]) == logs[label][2]
    assert (folder / "state/sessions.db").stat().st_size > 1e6, "the peer did not read the log"
    medians = {label: [*map(statistics.median, zip(*times, strict=True))] for label, times in runs.items()}
    peer, _, peers_peak = medians.pop("agentsview sync")
    measure = medians["Claude Code"][0] / sizes["Claude Code"]
    for label, (wall, cpu, peak) in medians.items():
        beside, is_usual = f"{wall:.3f} s, {cpu:.3f} s of processor time", label in logs and logs[label][2] == TURNS
        if is_usual:
            title = f"{label}, {sizes[label]:.0f} MB"
            measuring.record(title, wall / peer, "x", most=0.1, beside=f"{beside}; agentsview sync {peer:.2f} s")
        else:
            measuring.record(label, wall, beside=f"{peak:.0f} MB of memory")
        if label == "Claude Code":
            measuring.record("its peak memory", peak, "MB", most=100, beside=f"agentsview sync {peers_peak:.0f} MB")
        elif sizes.get(label, 0) > 1:
            measuring.record(
                f"{label}, for each byte, against Claude Code", wall / sizes[label] / measure, "x", most=AS_FAST
            )
    library(first, folder)
    library(packed, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), "--quick" in sys.argv)
