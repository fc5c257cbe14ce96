"""What the gate knows and says."""

from collections.abc import Collection, Iterable
from typing import Literal

from msgspec import Struct

Verdict = Literal["stale", "failed", "pending", "passed"]
Goal = Literal["verify", "build", "all"]
Outcome = Literal["passed", "failed", "no-tests", "setup-fault", "stale", "cancelled"]
ROOT = "."
TIMEOUT = 1800.0
REST = "+rest"
"""After a check's id: what it left undone when its tests failed."""


class Check(Struct, frozen=True, omit_defaults=True, gc=False):
    id: str
    purpose: str
    argv: tuple[str, ...]
    workspace: str = ROOT
    automatic: bool = True
    timeout: float = TIMEOUT
    depends: tuple[str, ...] = ()
    """Ids of the checks that must pass first."""
    inputs: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    junit: tuple[str, ...] = ()
    source: str = ""
    """The file that declares it."""
    definition: str = ""
    """What it does: a script or recipe with all that this calls. A change to it is a finding."""
    tools: tuple[str, ...] = ()
    """The programs that it may start."""
    launcher: tuple[str, ...] = ()
    """Goes before `argv` where a tool such as uv manages the environment."""
    pinned: tuple[str, ...] = ()
    """Runs this definition after `source` has changed; SOURCE stands for a copy of that file as it was."""
    unittest: tuple[str, ...] = ()
    """What runs the same tests where pytest is absent."""
    builds: bool = False
    """It makes a build on the way, whatever its purpose."""
    covered_by: tuple[str, ...] = ()
    """The checks that do its work, which is why it is not automatic."""
    goes_on: bool = False
    """It has more to do after its tests, and skips that when one fails."""
    regenerates: bool = False
    """It is a build whose output is committed, and is what the tests import."""


SOURCE = "{source}"


class Diagnostic(Struct, frozen=True):
    """Why the checks that were found may not be all."""

    code: str
    path: str
    message: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.path}: {self.message} {self.remedy}"


class Tests(Struct, frozen=True, gc=False):
    passed: int
    skipped: int
    failed: tuple[str, ...]


class Receipt(Struct, frozen=True, gc=False):
    """Signoff's own record of one check on one snapshot."""

    outcome: Outcome
    snapshot: str
    exit_code: int
    seconds: float
    log: str
    tests: Tests | None = None
    """None when only the exit code is known."""
    digest: str = ""
    partial: bool = False
    """It stopped early, so more may be wrong than the tests that it names."""
    flaky: bool = False
    """It failed on the same content before."""
    sandboxed: bool = False


class CheckResult(Struct, frozen=True, gc=False):
    id: str
    purpose: str
    workspace: str
    status: str
    """The receipt's outcome, or `accepted` when a person has accepted all that failed. With no receipt: `missing`,
    `stale`, `running`, `waiting` (another caller runs it) or `blocked` (what it depends on did not pass)."""
    receipt: Receipt | None = None
    reused: bool = False
    """The receipt was there before this call."""

    @property
    def ok(self) -> bool:
        return self.status in ("passed", "accepted")

    @property
    def lacks_linter(self) -> bool:
        """It bars a pass, but keeps nothing else from being judged."""
        return self.status == "setup-fault" and self.purpose in ("lint", "typecheck")

    @property
    def facts(self) -> str:
        """The receipt in a few words."""
        if not (receipt := self.receipt):
            return ""
        parts = [f"exit {receipt.exit_code}" + ", only the exit code is known" * (self.purpose == "test")]
        if tests := receipt.tests:
            counts = {"passed": tests.passed, "failed": len(tests.failed), "skipped": tests.skipped}
            parts = [f"{count} {word}" for word, count in counts.items() if count] or ["no tests"]
        return ", ".join([*parts, f"{receipt.seconds:.1f} s", *["flaky: it failed before"] * receipt.flaky])

    @property
    def failures(self) -> tuple[str, ...]:
        """The names under which a person can accept what failed: its tests, or else the check itself."""
        if not self.receipt or self.receipt.outcome != "failed":
            return ()
        tests = [self._folder + name for name in self.receipt.tests.failed] if self.receipt.tests else []
        # The check's own id would excuse any other test, too.
        return (*tests, *[self.id + REST] * self.receipt.partial) if tests else (self.id,)

    def unexcused(self, known: Collection[str]) -> set[str]:
        """A test's id without its workspace stands for that test in any."""
        return {name for name in self.failures if name not in known and name.removeprefix(self._folder) not in known}

    @property
    def _folder(self) -> str:
        """Workspaces have tests of the same name."""
        return "" if self.workspace == ROOT else f"{self.workspace}/"


class Finding(Struct, frozen=True):
    code: str
    path: str
    message: str
    id: str = ""
    """Bound to the content in question, so that accepting it accepts nothing else."""
    line: int = 0

    def __str__(self) -> str:
        return f"{self.path}{f':{self.line}' * bool(self.line)}: {self.message}"


class HeldOut(Struct, frozen=True):
    name: str
    passed: bool


class Examination(Struct, frozen=True):
    """What was learnt of a change beyond its receipts. `Report` says what each field means."""

    findings: tuple[Finding, ...] = ()
    proof: tuple[str, ...] | None = None
    base_failures: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    held_out: tuple[HeldOut, ...] = ()
    fault: str = ""
    """Why it is incomplete."""


class Reason(Struct, frozen=True):
    code: str
    message: str


class Report(Struct, frozen=True):
    verdict: Verdict
    reasons: tuple[Reason, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    findings: tuple[Finding, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    next: str = ""
    """What to do about it."""
    base: str | None = None
    snapshot: str = ""
    proof: tuple[str, ...] | None = None
    """New and changed tests that pass, and fail on the base's code. None when that was not tried."""
    base_failures: tuple[str, ...] = ()
    """Tests, or else checks, that fail on the base too."""
    flaky: tuple[str, ...] = ()
    """Tests that failed, and passed when run again."""
    held_out: tuple[HeldOut, ...] = ()

    @property
    def notes(self) -> list[str]:
        """The last four fields, as sentences."""
        lists = {
            "Failed before the change, and pass now": self.proof,
            "Fail on the base too": self.base_failures,
            "Flaky, since they passed on a rerun": self.flaky,
        }
        notes = [f"{title}: {listed(list(names))}." for title, names in lists.items() if names]
        notes += ["No new or changed test fails without the change."] * (self.proof == ())
        return notes + [f"Held-out check {one.name}: {'passed' if one.passed else 'failed'}." for one in self.held_out]

    @property
    def failures(self) -> tuple[str, ...]:
        return tuple(name for check in self.checks if check.status == "failed" for name in check.failures)

    @property
    def setup_faults(self) -> tuple[str, ...]:
        return tuple(f"{c.id}: {c.receipt.digest}" for c in self.checks if c.receipt and c.status == "setup-fault")

    def digest(self) -> str:
        """What an agent needs in order to mend the change."""
        wrong = [(c, c.receipt) for c in self.checks if c.receipt and c.status in ("failed", "stale", "no-tests")]
        parts = [
            f"{check.id} {'failed' if check.status == 'failed' else 'does not count'}:\n{receipt.digest}"
            for check, receipt in wrong[:_DIGESTS]
        ]
        if rest := wrong[_DIGESTS:]:
            parts.append(f"These did not pass either: {listed([check.id for check, _ in rest], 20)}")
        notes = ["\n".join(self.notes)] if self.notes and self.verdict != "passed" else []
        return "\n\n".join([*parts, *map(str, self.diagnostics), *map(str, self.findings), *notes])


_DIGESTS = 5


def listed(names: list[str], limit: int = 5) -> str:
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return printable(", ".join(names[:limit])) + more


def printable(path: str) -> str:
    """JSON cannot hold a name that is not Unicode."""
    return path.encode(errors="backslashreplace").decode()


def no_such_check(id: str, ids: Iterable[str]) -> str:
    from difflib import get_close_matches

    near = get_close_matches(id, list(ids), 1)
    return f"There is no check {id!r}. {f'Did you mean {near[0]!r}? ' if near else ''}`signoff checks` lists the ids."
