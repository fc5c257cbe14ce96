"""Runs benchmarks, each beside its peer, and ends with one table of figures and targets.

The exit status is 0 when every target is met, 1 when one is missed, and 2 when a benchmark breaks.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import SHARED, Figure

USUAL = ("run", "plan", "gate", "inside", "outline", "web", "fleet", "features")
LONG = ("faults", "false_changes")
NAMED_ONLY = ("replay",)


def play(name, arguments, folder):
    """Its figures, or None if it breaks."""
    print(f"\n== {name}", flush=True)
    (file := folder / "figures").write_text("")
    script = Path(__file__).with_name(f"{name}.py")
    if subprocess.run([sys.executable, script, *arguments], env=os.environ | {SHARED: str(folder)}).returncode:
        return None
    return [Figure(*json.loads(line)) for line in file.read_text().splitlines()]


def table(results):
    rows = [("benchmark", "figure", "measured", "target", "result", "beside")]
    for name, figures in results.items():
        rows += [(name, *figure.cells()) for figure in figures or ()]
        if not figures:
            rows.append((name, "see its output above", "", "", "BROKEN" * (figures is None), ""))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def main():
    parser = argparse.ArgumentParser("scripts/benchmark", "%(prog)s [--all] [NAME...] [-- ARGUMENT...]", __doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default: {', '.join(USUAL)}")
    parser.add_argument("--all", action="store_true", help=f"add the long ones: {', '.join(LONG)}")
    parser.epilog = "Arguments after -- go to the benchmarks. `replay` needs some, and so runs only by name."
    words = [*sys.argv[1:], "--"]
    options, arguments = parser.parse_args(words[: words.index("--")]), words[words.index("--") + 1 : -1]
    if unknown := {*options.names} - {*USUAL, *LONG, *NAMED_ONLY}:
        parser.error(f"there is no benchmark {min(unknown)!r}")
    names = dict.fromkeys([*(USUAL + LONG if options.all else ()), *options.names] or USUAL)
    began, load = time.monotonic(), os.getloadavg()[0]
    with tempfile.TemporaryDirectory() as folder:
        results = {name: play(name, arguments, Path(folder)) for name in names}
    verdicts = [figure.verdict for figures in results.values() for figure in figures or ()]
    print(f"\n{table(results)}\n\n{verdicts.count('met')} met, {verdicts.count('MISSED')} missed", end=", ")
    print(f"in {time.monotonic() - began:.0f} s on {os.cpu_count()} cores, whose load was {load:.1f} at the start.")
    return 2 if None in results.values() else int("MISSED" in verdicts)


if __name__ == "__main__":
    sys.exit(main())
