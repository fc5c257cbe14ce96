"""Python imports this at start-up. It attaches a probe when a test runner is imported, and otherwise does nothing."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(__file__)
_PROBES = {"_pytest.config": "signoff_pytest", "unittest.runner": "signoff_unittest"}
_running: list[bool] = []


def _load(name: str) -> Any:
    sys.path.insert(0, _HERE)
    try:
        return __import__(name)
    finally:
        sys.path.remove(_HERE)


class _Watcher:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name not in _PROBES or "SIGNOFF_RESULTS" not in os.environ:
            return None
        from importlib.machinery import PathFinder

        probe = _PROBES.pop(name)
        spec: Any = PathFinder.find_spec(name, path)
        if spec:
            execute = spec.loader.exec_module

            def execute_and_attach(module: Any) -> None:
                execute(module)
                _load(probe).attach(module, _running)

            spec.loader.exec_module = execute_and_attach
        return spec


sys.path[:] = [entry for entry in sys.path if entry != _HERE]
if "SIGNOFF_RESULTS" in os.environ:
    sys.meta_path.insert(0, _Watcher())
    # Results are due from here on, even if a module of the project stands in for the runner, or exits on import.
    _words = getattr(sys, "orig_argv", [])[1:]
    if _words[:2] in (["-m", "pytest"], ["-m", "unittest"]) and not {"--version", "--help", "-h"} & set(_words):
        _load("signoff_record").begin(_words[1])

# The installation may have a module of this name too.
_own = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = _own
