"""The probe in pytest: a plugin, registered before any of the project's."""

from __future__ import annotations

import os
import sys
from typing import Any

import signoff_record as shared


def attach(module: Any, running: list[bool]) -> None:
    original = module.get_config

    def get_config(*args: Any, **keywords: Any) -> Any:
        config = original(*args, **keywords)
        if not running:
            running.append(True)
            shared.withdraw("PYTEST_ADDOPTS")
            config.pluginmanager.register(_plugin(config, module.hookimpl), "signoff")
            config.add_cleanup(running.clear)
        return config

    module.get_config = get_config


def _plugin(config: Any, hookimpl: Any) -> object:
    # A worker of pytest-xdist sends its reports to the process that started it.
    record = None if "PYTEST_XDIST_WORKER" in os.environ and _is_worker() else shared.begin("pytest")
    due: set[str] = set()
    seen: set[str] = set()

    def report_case(report: Any, status: str, group: bool = False) -> None:
        crash = getattr(report.longrepr, "reprcrash", None)
        message = crash.message if crash else str(report.longrepr or "").strip().rpartition("\n")[2]
        file = os.path.join(str(getattr(config, "rootpath", None) or config.rootdir), report.nodeid.partition("::")[0])
        line = 0 if group else (report.location[1] or 0) + 1
        seen.add(report.nodeid)
        if record:
            record.case(report.nodeid or ".", status, file, line, message if status == "failed" else "", group)

    class Plugin:
        def pytest_configure(self) -> None:
            if shared.THOROUGH:
                config.option.maxfail, config.option.continue_on_collection_errors = 0, True

        def pytest_collection_modifyitems(self, items: list[Any]) -> None:
            if shared.ONLY is not None:
                items[:] = [item for item in items if _wanted(item)]

        def pytest_collectstart(self, collector: Any) -> None:
            if type(collector).__name__ == "Module" and not _wanted(collector):
                collector.collect = list  # Spares the import.

        def pytest_collectreport(self, report: Any) -> None:
            if not report.passed:
                report_case(report, "failed" if report.failed else "skipped", group=True)

        def pytest_collection_finish(self, session: Any) -> None:
            due.update(item.nodeid for item in session.items)

        @hookimpl(tryfirst=True)  # type: ignore[untyped-decorator]
        def pytest_collection(self) -> None:
            shared.withdraw()  # No sooner: the workers of pytest-xdist start just before this.

        def pytest_runtest_logreport(self, report: Any) -> None:
            if report.failed:
                report_case(report, "failed")
            elif report.skipped or (report.passed and report.when == "call"):
                report_case(report, "skipped" if report.skipped else "passed")

        def pytest_unconfigure(self) -> None:
            left = 0 if config.option.collectonly else len(due - seen)
            if record:
                record.end(f"stopped with {left} of {len(due)} tests not run" if left else "")

    return Plugin()


def _wanted(node: Any) -> bool:
    return bool(shared.wanted(str(getattr(node, "path", None) or node.fspath)))


def _is_worker() -> bool:
    return sys.argv[:1] == ["-c"] and "execnet" in sys.modules
