"""The probe around `cargo test`. Stable Rust has no structured output, so it reads the lines of the test harness."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterable

import relay
from signoff_record import Record


def follow(lines: Iterable[str], record: Record) -> str:
    target, early, listing = "", "", False
    tests: dict[str, str] | None = None
    said: defaultdict[str, str] = defaultdict(str)
    speaker = ""
    for printed in lines:
        sys.stdout.write(printed)
        line = re.sub(r"\x1b(\[[\d;]*m|\(B)", "", printed).rstrip()
        if found := re.match(r" +(?:Running (?:unittests )?\S+ \(.*/(.+)-\w+\)|Doc-tests (\S+))$", line):
            early = early or ("" if tests is None else f"never finished the tests of {target}")
            target, tests = found[1] or found[2], None
        elif tests is None:
            if re.fullmatch(r"running \d+ tests?", line):
                tests, listing, speaker = {}, False, ""
            elif found := re.match(r"error: could not compile `(.+?)`", line):
                record.case(found[1], "failed", message=line, group=True)
        elif found := re.match(r"test (.+?)(?: - (?:should panic|compile(?: fail)?))? \.\.\. ?(.*)", line):
            tests[found[1]] = "skipped" if found[2].startswith("ignored") else "passed"
        elif line.startswith("test result: "):
            for name, status in tests.items():
                # A documentation test is named for its line, which any edit above it changes.
                record.case(f"{target}::{re.sub(r' .line [0-9]+.$', '', name)}", status, message=said.pop(name, ""))
            tests = None
        elif listing and line.strip() in tests:  # Surer than the word after the dots, which a test's output displaces.
            tests[line.strip()] = "failed"
        elif line == "failures:":
            listing, speaker = True, ""
        elif found := re.match(r"---- (.+) stdout ----|thread '(.+)' (?:\(\d+\) )?panicked at", line):
            speaker = found[1] or found[2]
            said[speaker] = ""  # What it printed before it panicked is no cause.
        elif speaker and line and not line.startswith("note: run with"):
            said[speaker] = f"{said[speaker]}{line}\n"[:1000]
    return early or ("" if tests is None else f"never finished the tests of {target}")


if {"--no-run", "--list", "--help", "-h"} & set(sys.argv):
    os.execvp("cargo", ["cargo", *sys.argv[1:]])
# Quiet, the harness prints dots for names. Without --no-fail-fast, a known failure would hide the later targets.
_words = [word for word in sys.argv[1:] if word not in ("-q", "--quiet", "--no-fail-fast")]
_words.insert(_words.index("test") + 1, "--no-fail-fast")
relay.run(["cargo", *_words], follow, stderr=True)
