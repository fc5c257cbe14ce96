"""The probe around `go test`: it asks for JSON events, and prints what plain `go test` would."""

import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterable

import relay
from signoff_record import Record

_STATUS = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_FLAGS = {word.lstrip("-").partition("=")[0] for word in sys.argv[2:] if word.startswith("-")}
_VERBOSE = bool(_FLAGS & {"json", "v"})


def _passed(test: str, output: list[str]) -> bool:
    return any(f"--- PASS: {test}" in text for text in output)


def follow(lines: Iterable[str], record: Record) -> str:
    output: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    running, failing, concluded = set(), set(), set()
    for line in lines:
        try:
            event = json.loads(line) if line.startswith("{") else {"Output": line}
        except ValueError:
            event = {"Output": line}
        package, test, action = (event.get(key, "") for key in ("Package", "Test", "Action"))
        text = event.get("Output", "")
        if _VERBOSE or not test:
            sys.stdout.write(line if "json" in _FLAGS else text)
        if not text.startswith("=== "):
            output[package, test].append(text)
        if text == "PASS\n":
            concluded.add(package)
        elif action == "pass" and package not in concluded and not (test and _passed(test, output[package, test])):
            running.add((package, test))  # Go counts an exit with 0 as a pass of whatever was under way.
        elif action == "run":
            running.add((package, test))
        elif action in _STATUS and test:
            running.discard((package, test))
            said = "".join(output.pop((package, test), ())) if action == "fail" else ""
            sys.stdout.write("" if _VERBOSE else said)
            failing |= {package} if action == "fail" else set()
            record.case(f"{package}.{test}", _STATUS[action], message=said)
        elif action == "fail" and package not in failing:
            record.case(package, "failed", message="the package does not build, or its tests crash", group=True)
    unfinished = sorted(key for key in running if not key[1].startswith("Benchmark"))
    sys.stdout.writelines(text for key in unfinished for text in output[key])
    return f"never finished {'.'.join(filter(None, unfinished[0]))}" if unfinished else ""


if _FLAGS & {"c", "list", "n", "h"}:
    os.execvp("go", ["go", *sys.argv[1:]])
# -C is only valid as the first flag.
_at = 4 if sys.argv[2:3] == ["-C"] else 2
relay.run(["go", *sys.argv[1:_at], "-json", *sys.argv[_at:]], follow, stderr=False)
