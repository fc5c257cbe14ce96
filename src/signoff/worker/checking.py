"""The jobs that run the gate."""

import os
import re
import secrets
import threading
from collections.abc import Sequence

from pathspec import GitIgnoreSpec

from signoff import lessons, scopes
from signoff.conversations.events import Notice
from signoff.copies import dependencies, private
from signoff.copies.copy import Copy, discard
from signoff.errors import SignoffError
from signoff.gate import judging
from signoff.gate import verify as gate
from signoff.gate.integrity import ledger
from signoff.gate.records import CheckResult, Report, listed
from signoff.sandbox import Sandbox, denials
from signoff.worker.duty import Duty
from signoff.worker.jobs import Prepare, Prepared, Result, Unfit, Verified, Verify
from signoff.worker.workshop import Workshop

_CONFLICT = re.compile(rb"^(<{7}|>{7}) [0-9a-f]{40}", re.M)
_UNINSTALLED = "uninstalled"
_FEW_WORKSPACES = 10
"""With checks in more, a run does not try them before its agent starts."""


def prepare(job: Prepare, shop: Workshop, duty: Duty) -> Result:
    origin = shop.store.origin
    if not job.checks:
        return Prepared(origin.head, origin.start, Report("pending"))
    copy, box = shop.make_copy(job.copy, origin.start, duty.cancel_threads)
    wanted = Verify(origin.start, origin.start, everything=True, checks=job.named)
    options = _options(wanted, box, shop, duty, duty.cancel_threads)
    listing = gate.checks(copy.git, options)
    workspaces = {check.workspace for check in listing.checks if check.id in listing.required}
    # Held-out checks run only after all others, and a step is held to those that passed at the start.
    if deferred := len(workspaces) > _FEW_WORKSPACES and not ledger.held_out(copy.git):
        duty.tell_from_thread(Notice(f"{len(workspaces)} workspaces: a check runs on the base only once it has failed"))
        unrun = gate.judge(copy.git, options)
        gaps = tuple(reason for reason in unrun.reasons if reason.code == "discovery-incomplete")
        report = Report("pending", gaps, diagnostics=unrun.diagnostics, base=unrun.base, snapshot=unrun.snapshot)
    else:
        duty.tell_from_thread(Notice("Trying the checks on a copy, before the agent starts"))
        report = _baseline(gate.verify(copy.git, options), job.named, shop)
    others = sorted({check.id for check in listing.checks} - {check.id for check in report.checks})
    copy.disown_changes()
    shop.note_position(copy, origin.start)
    return Prepared(origin.head, origin.start, report, tuple(others), deferred, listing.required if deferred else ())


def verify(job: Verify, shop: Workshop, duty: Duty, cancel: threading.Event) -> Verified | Unfit:
    duty.tell_from_thread(Notice(f"Checking a clean copy of {job.commit[:8]}"))
    name = f"check-{duty.id}-{secrets.token_hex(2)}"

    def earlier(commit: str, ids: Sequence[str]) -> Report:
        """If they cannot run there either, the fault is the machine's and goes to the person."""
        duty.tell_from_thread(Notice(f"Trying on the base: {listed(list(ids))}"))
        copy, box = shop.make_copy(f"{name}-base", commit, cancel)
        options = _options(Verify(commit, commit, everything=True), box, shop, duty, cancel)
        declared = {check.id for check in gate.checks(copy.git, options).checks}
        results = gate.run(copy.git, options, [id for id in ids if id in declared])
        return _baseline(judging.of_some(results), job.checks, shop)

    try:
        copy, box = shop.make_copy(name, job.commit, cancel)
        if fault := _unfit(job, copy, bool(shop.lessons)):
            return Unfit(fault)
        report = _allowed(gate.verify(copy.git, _options(job, box, shop, duty, cancel)))
        wrong = [c.id for c in report.checks if c.receipt and c.status != "passed" and c.id in job.untried]
        before = earlier(shop.store.origin.start, wrong) if wrong and not cancel.is_set() else None
        if unable := _unable(report, shop):
            earlier(job.base, [check.id for check in unable])
            if unable := _unable(report, shop):
                return Unfit(f"This work keeps a check from running.\n{_why(unable)}")
        # After the checks, since a build may be what makes one.
        missing = [name for name in job.artifacts if not _exists(name, copy)] if report.verdict != "failed" else []
        return (
            Unfit(f"These artifacts are missing from a clean copy: {', '.join(missing)}")
            if missing
            else Verified(report, before)
        )
    except dependencies.SetupFailed as failure:
        # If this fails too, the fault is the machine's and goes to the person.
        shop.make_copy(name, job.base, cancel)
        return Unfit(f"A copy of this work cannot be set up, although one of its base can. {failure}")
    finally:
        discard(shop.copy(name).folder)
        discard(shop.copy(f"{name}-base").folder)


def _baseline(report: Report, named: Sequence[str], shop: Workshop) -> Report:
    """Many projects configure linters that their user has not installed. Those only leave the work unproven."""
    if unable := _unable(_allowed(report), shop):
        declared = shop.project.checks
        asked_for = {*declared, *named}
        if needed := [check for check in unable if not check.lacks_linter or check.id in asked_for]:
            raise SignoffError(f"A check cannot run.\n{_why(needed)}")
        with open(shop.folder / _UNINSTALLED, "a") as file:
            file.writelines(f"{check.id}\n" for check in unable)
    return report


def _unable(report: Report, shop: Workshop) -> list[CheckResult]:
    """The checks that cannot run, but for those that the run does without."""
    file = shop.folder / _UNINSTALLED
    spared = file.read_text().split("\n") if file.exists() else []
    return [check for check in report.checks if check.status == "setup-fault" and check.id not in spared]


def _why(checks: list[CheckResult]) -> str:
    return "\n".join(f"{check.id}: {check.receipt.digest}" for check in checks if check.receipt)


def _unfit(job: Verify, copy: Copy, had_lessons: bool) -> str | None:
    if leaks := private.withheld(copy, job.base):
        return (
            f"These files hold the user's secrets, which no commit may: {listed(leaks, 20)}. "
            "Take them out, and have the code read them from the environment or from their own file."
        )
    if job.scopes is not None:
        changed = copy.git.names("diff-tree", "-r", "-z", "--name-only", "--no-commit-id", "--no-renames", job.commit)
        if strayed := scopes.outside(job.scopes, changed):
            return f"These changes are {scopes.OUTSIDE} ({', '.join(job.scopes)}). Undo them: {listed(strayed, 20)}"
    if marked := [name for name in job.conflicts if _CONFLICT.search(copy.read(name))]:
        return f"Conflict markers are left in {', '.join(marked)}."
    has_lessons = had_lessons or (copy.root / lessons.FOLDER).exists()
    if has_lessons and copy.git.run("diff-tree", "-r", job.base, job.commit, "--", lessons.FOLDER):
        return f"Only a person may change {lessons.FOLDER}. Undo your change there."
    return None


def _exists(artifact: str, copy: Copy) -> bool:
    name = os.path.normpath(artifact)
    if name.startswith(("/", "../")):
        return False
    return os.path.lexists(copy.root / name) or any(GitIgnoreSpec.from_lines([f"/{name}"]).match_files(copy.files()))


def _options(job: Verify, box: Sandbox, shop: Workshop, duty: Duty, cancel: threading.Event) -> gate.Options:
    def progress(check: CheckResult) -> None:
        tone = "good" if check.status == "passed" else "bad" if check.status == "failed" else "plain"
        duty.tell_from_thread(Notice(f"{check.id}: {check.status}", tone))  # type: ignore[arg-type]

    return gate.Options(
        base=job.base,
        sandbox=box,
        state=shop.folder / "receipts",
        known_failures=job.known_failures,
        checks=job.checks,
        everything=job.everything,
        progress=progress,
        accepted=job.accepted,
        cancel=cancel,
    )


def _allowed(report: Report) -> Report:
    """Only a person can change what the sandbox allows."""
    if denied := [fault for fault in report.setup_faults if denials.TABLE in fault.partition("\n")[0]]:
        raise SignoffError("\n".join(["A check cannot run.", *denied]))
    return report
