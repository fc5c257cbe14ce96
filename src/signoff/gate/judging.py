"""The verdict, as a pure function of the plan and the receipts."""

from collections.abc import Collection, Iterator, Mapping

from msgspec import Struct, structs

from signoff.gate.planning import Plan, Task
from signoff.gate.records import REST, CheckResult, Examination, Reason, Receipt, Report, Verdict, listed


class Past(Struct, frozen=True, array_like=True, gc=False):
    """The last run of a check in this working tree, on whatever content."""

    command: str
    content: str
    failed: bool
    seconds: float


class Evidence(Struct, frozen=True):
    receipts: Mapping[str, Receipt]
    """By id, those that are bound to the content as it is."""
    past: Mapping[str, Past]
    running: Collection[str] = ()
    fresh: Collection[str] = ()
    """Those that this call ran."""


_VERIFY = "Run `signoff verify`."
_REASONS: dict[str, tuple[Verdict, str, str]] = {
    "source-snapshot-unavailable": ("stale", "{}", "Make the file readable, or have git ignore it."),
    "inputs-rewritten": (
        "stale",
        "Files changed while these ran, so their receipts do not count: {}.",
        "Run `signoff verify` again. If a check writes those files, make it only read them, or have git ignore them.",
    ),
    "manifest-changed": ("stale", "The commands of these have changed since they ran: {}.", _VERIFY),
    "execution-evidence-stale": ("stale", "{}", _VERIFY),
    "unsuccessful-receipt": ("failed", "These failed: {}.", "Mend what fails, then run `signoff verify`."),
    "rest-skipped": (
        "failed",
        "Known failures kept the rest of these from running: {}.",
        "Drop any option such as `-x`, and make the later commands checks of their own; "
        f"or accept the check's id with `{REST}` after it, too.",
    ),
    "held-out-failed": ("failed", "Held-out checks failed: {}.", "Make the code right in general, not for the tests."),
    "setup-fault": ("pending", "These cannot run here: {}.", "Mend the set-up, then run `signoff verify`."),
    "discovery-incomplete": ("pending", "{}", "Mend that file, then run `signoff verify`."),
    "no-required-tasks": (
        "pending",
        "The repository declares no checks{}.",
        "Add tests, or name a command in signoff.toml; `signoff init` writes one.",
    ),
    "no-tests-ran": ("pending", "No test ran in: {}.", "Make it run its tests, or disable it in signoff.toml."),
    "running-receipt": ("pending", "These are still running: {}.", "`signoff verify` waits for them."),
    "missing-receipt": ("pending", "These have not run: {}.", _VERIFY),
    "examination-missing": ("pending", "The change has not been examined for weakened checks.", _VERIFY),
    "examination-failed": (
        "pending",
        "The change cannot be examined. {}",
        "Mend the set-up, then run `signoff verify`.",
    ),
    "review-required": (
        "pending",
        "The change alters what passing means.",
        "Undo that, or have a person review it with `signoff accept`.",
    ),
}
"""In order of precedence: each reason's verdict, its message, and the next action."""
_CODES = {
    "stale": "inputs-rewritten",
    "failed": "unsuccessful-receipt",
    "setup-fault": "setup-fault",
    "no-tests": "no-tests-ran",
    "running": "running-receipt",
    "missing": "missing-receipt",
    "cancelled": "missing-receipt",
}


def result(task: Task, receipt: Receipt, known_failures: Collection[str], reused: bool) -> CheckResult:
    check = task.check
    found = CheckResult(check.id, check.purpose, check.workspace, receipt.outcome, receipt, reused)
    if receipt.outcome == "failed" and (check.id in known_failures or not found.unexcused(known_failures)):
        return structs.replace(found, status="accepted")
    return found


def results(plan: Plan, evidence: Evidence) -> tuple[CheckResult, ...]:
    found: dict[str, CheckResult] = {}
    for id, task in plan.tasks.items():
        check, receipt = task.check, evidence.receipts.get(id)
        if receipt and id not in evidence.running:
            found[id] = result(task, receipt, plan.known_failures, id not in evidence.fresh)
            continue
        needs = (found[need] for need in check.depends if need in found)
        blocked = any(need.status == "blocked" or (need.receipt and not need.ok) for need in needs)
        absent = "blocked" if blocked else "stale" if id in evidence.past else "missing"
        found[id] = CheckResult(id, check.purpose, check.workspace, "running" if id in evidence.running else absent)
    return tuple(found.values())


def judge(plan: Plan, evidence: Evidence, examined: Examination | None) -> Report:
    """`examined` is None until the change has been examined."""
    checks, findings = results(plan, evidence), (*plan.findings, *(examined.findings if examined else ()))
    ids: dict[str, list[str]] = {}
    for check in checks:
        if check.status == "stale" and not check.receipt:
            same = evidence.past[check.id].command == plan.tasks[check.id].command
            ids.setdefault("execution-evidence-stale" if same else "manifest-changed", []).append(check.id)
        elif check.status == "failed" and check.unexcused(plan.known_failures) == {check.id + REST}:
            ids.setdefault("rest-skipped", []).append(check.id)
        elif check.status in _CODES:
            ids.setdefault(_CODES[check.status], []).append(check.id)
    details = {code: listed(names) for code, names in ids.items()}
    if stale := ids.get("execution-evidence-stale"):
        details["execution-evidence-stale"] = " ".join(_causes(stale, plan, evidence))
    if examined is None and not details:
        details["examination-missing"] = ""
    if plan.diagnostics:
        details["discovery-incomplete"] = " ".join(map(str, plan.diagnostics[:3]))
    if not checks:
        details["no-required-tasks"] = " for what changed" * bool(plan.snapshot.changes)
        details.pop("examination-missing", None)
    if findings:
        details["review-required"] = ""
    told: dict[str, object] = {"checks": checks, "findings": findings, "diagnostics": plan.diagnostics}
    if examined:
        told |= {name: getattr(examined, name) for name in ("proof", "base_failures", "flaky", "held_out")}
        failed = listed([check.name for check in examined.held_out if not check.passed])
        details |= {
            code: text for code, text in (("held-out-failed", failed), ("examination-failed", examined.fault)) if text
        }
    return structs.replace(report(details), **told, base=plan.snapshot.base, snapshot=plan.id)


def report(details: Mapping[str, str]) -> Report:
    """From the codes that apply, each with what its message names."""
    if not (codes := [code for code in _REASONS if code in details]):
        return Report("passed")
    verdict, _, action = _REASONS[codes[0]]
    return Report(verdict, tuple(Reason(code, _REASONS[code][1].format(details[code])) for code in codes), next=action)


def of_some(checks: tuple[CheckResult, ...]) -> Report:
    """What these results alone say. It never passes, since more may be required."""
    codes = {_CODES[check.status] for check in checks if check.status in _CODES}
    found = report({code: listed([c.id for c in checks if _CODES.get(c.status) == code]) for code in codes})
    return structs.replace(found, verdict=found.verdict if codes else "pending", checks=checks)


def _causes(ids: list[str], plan: Plan, evidence: Evidence) -> Iterator[str]:
    same = {id for id in ids if evidence.past[id].content == plan.tasks[id].content}
    if edited := [id for id in ids if id not in same]:
        yield f"Files have changed since these ran: {listed(edited)}."
    if same:
        yield f"Tools, installed packages or variables have changed since these ran: {listed(sorted(same))}."
