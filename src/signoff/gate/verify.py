"""Runs the checks that a change requires, and judges it."""

import os
import shlex
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

from msgspec import Struct

from signoff import processes
from signoff.gate import discovery
from signoff.gate.records import Check, CheckResult, Finding, Reason, Receipt, Report, Tests, Verdict
from signoff.git import Repository
from signoff.sandbox import Sandbox


class Options(Struct, frozen=True):
    base: str
    sandbox: Sandbox
    state: Path
    """Where receipts and logs are kept."""
    known_failures: tuple[str, ...] = ()
    progress: Callable[[CheckResult], None] = lambda _: None
    """Called when a check starts, with status `running`, and when it ends."""
    cancel: threading.Event | None = None


def verify(repo: Repository, options: Options) -> Report:
    demanded = {check.id: check for check in discovery.discover(repo, options.base)}
    declared = {check.id: check for check in discovery.discover(repo, "HEAD")}
    findings = tuple(
        Finding("check-changed", check.workspace, f"The change alters or removes the check {check.id}.")
        for check in demanded.values()
        if declared.get(check.id) != check
    )
    results = []
    for check in (declared | demanded).values():
        options.progress(CheckResult(check.id, check.purpose, check.workspace, "running"))
        receipt = _run(check, repo, options)
        result = CheckResult(check.id, check.purpose, check.workspace, receipt.outcome, receipt)
        if result.failures and set(result.failures) <= set(options.known_failures):
            result = CheckResult(check.id, check.purpose, check.workspace, "accepted", receipt)
        options.progress(result)
        results.append(result)
    return _judge(tuple(results), findings)


def _judge(results: tuple[CheckResult, ...], findings: tuple[Finding, ...]) -> Report:
    codes = {"failed": "unsuccessful-receipt", "no-tests": "no-tests-ran", "setup-fault": "setup-fault"}
    reasons = [Reason(codes[r.status], f"{r.id}: {r.status}") for r in results if r.status in codes]
    if not results:
        reasons.append(Reason("no-required-tasks", "The repository declares no checks."))
    if findings:
        reasons.append(Reason("review-required", "The change alters what passing means."))
    verdict: Verdict = "failed" if any(r.status == "failed" for r in results) else "pending" if reasons else "passed"
    return Report(verdict, tuple(reasons), results, findings)


def _run(check: Check, repo: Repository, options: Options) -> Receipt:
    options.state.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(dir=options.state) as results,
        tempfile.NamedTemporaryFile(dir=options.state, suffix=".log", delete=False) as log,
    ):
        junit = Path(results, "junit.xml")
        sandbox = options.sandbox.changed(write=[junit.parent])
        env = {"PYTEST_ADDOPTS": shlex.quote(f"--junitxml={junit}")}
        ended = processes.run(sandbox.command(check.argv, repo.root, env), log, check.timeout, options.cancel)
        log.seek(max(0, log.seek(0, os.SEEK_END) - 4000))
        digest = log.read().decode(errors="replace") + (f"\n[{ended.cut_short}]" if ended.cut_short else "")
        tests = _tests(junit) if junit.is_file() else None
    facts = (repo.resolve("HEAD^{tree}") or "", ended.code, ended.seconds, log.name, tests)
    denial = sandbox.denial(digest) if ended.code else None
    if denial or ended.code in (126, 127):
        return Receipt("setup-fault", *facts, denial or digest)
    if tests and not tests.passed and not tests.failed and ended.code in (0, 5):
        return Receipt("no-tests", *facts)
    return Receipt("failed", *facts, digest) if ended.code or ended.cut_short else Receipt("passed", *facts)


def _tests(junit: Path) -> Tests:
    cases = list(ElementTree.parse(junit).iter("testcase"))
    failed = [case for case in cases if case.find("failure") is not None or case.find("error") is not None]
    skipped = sum(case.find("skipped") is not None for case in cases)
    names = tuple(f"{case.get('classname')}::{case.get('name')}" for case in failed)
    return Tests(len(cases) - len(failed) - skipped, skipped, names)
