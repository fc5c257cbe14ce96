"""What the gate knows and says."""

from typing import Literal

from msgspec import Struct

Verdict = Literal["stale", "failed", "pending", "passed"]


class Check(Struct, frozen=True):
    id: str
    purpose: str
    argv: tuple[str, ...]
    workspace: str = "."
    automatic: bool = True
    timeout: float = 1800


class Tests(Struct, frozen=True):
    passed: int
    skipped: int
    failed: tuple[str, ...]


class Receipt(Struct, frozen=True):
    """Signoff's own record of one check on one snapshot."""

    outcome: Literal["passed", "failed", "no-tests", "setup-fault"]
    snapshot: str
    exit_code: int
    seconds: float
    log: str
    tests: Tests | None = None
    """None when only the exit code is known."""
    digest: str = ""


class CheckResult(Struct, frozen=True):
    id: str
    purpose: str
    workspace: str
    status: str
    """The receipt's outcome, or `accepted` when a person has accepted all that failed."""
    receipt: Receipt | None = None

    @property
    def failures(self) -> tuple[str, ...]:
        """The names under which a person can accept what failed: its tests, or else the check itself."""
        if not self.receipt or self.receipt.outcome != "failed":
            return ()
        return self.receipt.tests.failed if self.receipt.tests and self.receipt.tests.failed else (self.id,)


class Finding(Struct, frozen=True):
    code: str
    path: str
    message: str


class Reason(Struct, frozen=True):
    code: str
    message: str


class Report(Struct, frozen=True):
    verdict: Verdict
    reasons: tuple[Reason, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    findings: tuple[Finding, ...] = ()

    @property
    def failures(self) -> tuple[str, ...]:
        return tuple(name for check in self.checks if check.status == "failed" for name in check.failures)

    @property
    def setup_faults(self) -> tuple[str, ...]:
        return tuple(f"{c.id}: {c.receipt.digest}" for c in self.checks if c.receipt and c.status == "setup-fault")

    def digest(self) -> str:
        """What an agent needs in order to mend the change."""
        failed = (check for check in self.checks if check.status == "failed")
        parts = [f"{check.id} failed:\n{check.receipt.digest}" for check in failed if check.receipt]
        return "\n\n".join([*parts, *(f"{finding.path}: {finding.message}" for finding in self.findings)])
