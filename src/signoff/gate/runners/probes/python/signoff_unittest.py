"""The probe in unittest: it listens to the result object of `TextTestRunner`, which Django's runner uses too."""

from __future__ import annotations

import re
import sys
from typing import Any

import signoff_record as shared

_STATUS = {
    "addSuccess": "passed",
    **dict.fromkeys(("addFailure", "addError", "addUnexpectedSuccess", "addSubTest"), "failed"),
    **dict.fromkeys(("addSkip", "addExpectedFailure"), "skipped"),
}


def attach(module: Any, running: list[bool]) -> None:
    original = module.TextTestRunner.run

    def run(runner: Any, suite: Any) -> Any:
        if running:
            return original(runner, suite)
        running.append(True)
        record, make = shared.begin("unittest"), runner._makeResult
        runner._makeResult = lambda: _listen(make(), record)
        runner.failfast = runner.failfast and not shared.THOROUGH
        shared.withdraw()
        _narrow(suite)
        result = original(runner, suite)
        record.end("stopped before its last test" if result.shouldStop else "")
        del runner._makeResult
        running.clear()
        return result

    module.TextTestRunner.run = run


def _file(test: Any) -> str:
    """Empty for the stand-ins that unittest makes for a module or class that failed to load."""
    name = type(test).__module__
    return "" if name.startswith("unittest.") else getattr(sys.modules.get(name), "__file__", None) or ""


def _narrow(suite: Any) -> None:
    if shared.ONLY is not None and hasattr(suite, "_tests"):
        suite._tests = [
            test for test in suite if hasattr(test, "_tests") or not _file(test) or shared.wanted(_file(test))
        ]
        for test in suite:
            _narrow(test)


def _listen(result: Any, record: shared.Record) -> Any:
    def wrap(name: str, original: Any) -> Any:
        def method(test: Any, *details: Any) -> Any:
            if name != "addSubTest" or details[-1]:
                whole = getattr(test, "test_case", test)
                error = details[-1][1] if details and isinstance(details[-1], tuple) else None
                message = f"{type(error).__name__}: {str(error).strip()}" if error else ""
                id = re.sub(r"^unittest\.loader\.\w+\.|^\w+ \((.*)\)$", r"\1", whole.id())
                code = getattr(getattr(whole, getattr(whole, "_testMethodName", ""), None), "__code__", None)
                line = code.co_firstlineno if code and code.co_filename == _file(whole) else 0
                record.case(id, _STATUS[name], _file(whole), line, message, group=id != whole.id())
            return original(test, *details)

        return method

    for name in _STATUS:
        setattr(result, name, wrap(name, getattr(result, name)))
    return result
