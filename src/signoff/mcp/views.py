"""The gate's answers as an agent gets them: short, and with no more than the digest and the reasons tell."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from signoff.gate.records import CheckResult, Report
from signoff.gate.verify import Listing

ROWS = 50


def verdict(report: Report, goal: str) -> dict[str, Any]:
    action = report.next.replace("Run `signoff verify`", "Call task_run").replace(
        "run `signoff verify`", "call task_run"
    )
    if goal == "build" and not action:
        action = "This shows only that it builds. Call task_run with the goal verify before you finish."
    return {
        "verdict": report.verdict,
        "goal": goal,
        "reasons": report.reasons,
        **results(report.checks),
        "findings": report.findings[:ROWS],
        "digest": _digest(report),
        "next": action.replace("`signoff verify`", "task_run"),
        "base": report.base,
    }


def results(checks: Sequence[CheckResult]) -> dict[str, Any]:
    shown = sorted(checks, key=lambda check: (check.ok, not check.receipt))[:ROWS]
    return {
        "counts": Counter(check.status for check in checks),
        "checks": [{"id": c.id, "status": c.status, "facts": c.facts, "reused": c.reused} for c in shown],
    }


def named(checks: tuple[CheckResult, ...]) -> dict[str, Any]:
    action = "This is no verdict. Call task_run without `checks` before you finish."
    return results(checks) | {"digest": _digest(Report("pending", checks=checks)), "next": action}


def declared(listing: Listing, offset: int) -> dict[str, Any]:
    rows = listing.rows()
    more = {"next_offset": offset + ROWS} if len(rows) > offset + ROWS else {}
    return {"checks": rows[offset : offset + ROWS], "total": len(rows), **more, "diagnostics": listing.diagnostics}


def plan(listing: Listing) -> dict[str, Any]:
    position = listing.position
    return {
        "base": position.base,
        "changed": position.changed[:ROWS],
        "changed_total": len(position.changed),
        "required": listing.required[:ROWS],
        "required_total": len(listing.required),
        "diagnostics": listing.diagnostics,
        "findings": listing.findings[:ROWS],
    }


def _digest(report: Report) -> str:
    return "\n\n".join(filter(None, (*report.setup_faults[:3], report.digest())))
