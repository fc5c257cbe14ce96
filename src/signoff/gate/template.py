"""The signoff.toml that `signoff init` writes. It is all comments, so it changes nothing until it is edited."""

import json
import shlex
from collections.abc import Iterable

from signoff.gate.records import ROOT, Check

_OPENING = """\
Settings for Signoff. The checks below were found without them, and stay up to date by themselves.
To alter one, uncomment its heading and the keys that should differ.

setup = "make install"        # prepares the dependencies of a fresh copy
known_failures = []           # ids of tests or checks that may fail

[checks.example]              # a check of your own
command = "./scripts/test"    # shell text, or a program and its arguments
purpose = "test"              # or lint, typecheck, build, other
workspace = "."               # the folder that it runs in
automatic = true              # false: it runs only when named
enabled = true                # false: it is dropped
timeout = 1800                # seconds
depends = []                  # ids of checks that must pass first
inputs = []                   # further files that it reads, such as ignored ones
variables = []                # further variables of the shell that alter it
junit = []                    # JUnit XML reports that it writes"""


def render(checks: Iterable[Check]) -> str:
    lines = _OPENING.split("\n")
    for check in checks:
        values: dict[str, object] = {"command": shlex.join(check.argv), "purpose": check.purpose}
        if check.purpose not in ("test", "lint", "typecheck", "build"):
            values["purpose"] = "other"
        values |= {"workspace": check.workspace} if check.workspace != ROOT else {}
        values |= {"depends": check.depends} if check.depends else {}
        values |= {} if check.automatic else {"automatic": False}
        lines += ["", f"[checks.{_value(check.id)}]", *(f"{key} = {_value(value)}" for key, value in values.items())]
    return "".join(f"# {line}\n" if line else "\n" for line in lines)


def _value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
