"""The jobs that run the gate."""

import os
import re
import secrets
import threading

from pathspec import GitIgnoreSpec

from signoff import lessons, scopes
from signoff.conversations.events import Notice
from signoff.copies import dependencies, private
from signoff.copies.copy import Copy, discard
from signoff.errors import SignoffError
from signoff.gate import discovery
from signoff.gate import verify as gate
from signoff.gate.records import CheckResult, Report, listed
from signoff.sandbox import Sandbox, denials
from signoff.worker.duty import Duty
from signoff.worker.jobs import Prepare, Prepared, Result, Unfit, Verified, Verify
from signoff.worker.workshop import Workshop

_CONFLICT = re.compile(rb"^(<{7}|>{7}) [0-9a-f]{40}", re.M)
_UNINSTALLED = "uninstalled"


def prepare(job: Prepare, shop: Workshop, duty: Duty) -> Result:
    origin = shop.store.origin
    if not job.checks:
        return Prepared(origin.head, origin.start, Report("pending"))
    duty.tell_from_thread(Notice("Trying the checks on a copy, before the agent starts"))
    copy, box = shop.make_copy(job.copy, origin.start, duty.cancel_threads)
    wanted = Verify(origin.start, origin.start, everything=True, checks=job.named)
    report = _baseline(wanted, copy, box, shop, duty, duty.cancel_threads)
    declared = gate.checks(copy.git, gate.Options(origin.start, box, shop.folder / "receipts")).checks
    others = sorted({check.id for check in declared} - {check.id for check in report.checks})
    copy.disown_changes()
    shop.note_position(copy, origin.start)
    return Prepared(origin.head, origin.start, report, tuple(others))


def verify(job: Verify, shop: Workshop, duty: Duty, cancel: threading.Event) -> Verified | Unfit:
    duty.tell_from_thread(Notice(f"Checking a clean copy of {job.commit[:8]}"))
    name = f"check-{duty.id}-{secrets.token_hex(2)}"
    try:
        copy, box = shop.make_copy(name, job.commit, cancel)
        if fault := _unfit(job, copy, bool(shop.lessons)):
            return Unfit(fault)
        report = _gate(job, copy, box, shop, duty, cancel)
        if _unable(report, shop):
            # If they cannot run on the base either, the fault is the machine's and goes to the person.
            before = Verify(job.base, job.base, everything=True, checks=job.checks)
            _baseline(before, *shop.make_copy(name, job.base, cancel), shop, duty, cancel)
            if unable := _unable(report, shop):
                return Unfit(f"This work keeps a check from running.\n{_why(unable)}")
        # After the checks, since a build may be what makes one.
        missing = [name for name in job.artifacts if not _exists(name, copy)] if report.verdict != "failed" else []
        return (
            Unfit(f"These artifacts are missing from a clean copy: {', '.join(missing)}")
            if missing
            else Verified(report)
        )
    except dependencies.SetupFailed as failure:
        # If this fails too, the fault is the machine's and goes to the person.
        shop.make_copy(name, job.base, cancel)
        return Unfit(f"A copy of this work cannot be set up, although one of its base can. {failure}")
    finally:
        discard(shop.copy(name).folder)


def _baseline(job: Verify, copy: Copy, box: Sandbox, shop: Workshop, duty: Duty, cancel: threading.Event) -> Report:
    """Many projects configure linters that their user has not installed. Those only leave the work unproven."""
    report = _gate(job, copy, box, shop, duty, cancel)
    if unable := _unable(report, shop):
        declared = discovery.settings(shop.store.git, shop.store.origin.start).checks
        asked_for = {*declared, *job.checks}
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


def _gate(job: Verify, copy: Copy, box: Sandbox, shop: Workshop, duty: Duty, cancel: threading.Event) -> Report:
    def progress(check: CheckResult) -> None:
        tone = "good" if check.status == "passed" else "bad" if check.status == "failed" else "plain"
        duty.tell_from_thread(Notice(f"{check.id}: {check.status}", tone))  # type: ignore[arg-type]

    options = gate.Options(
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
    report = gate.verify(copy.git, options)
    # Only a person can change what the sandbox allows.
    if denied := [fault for fault in report.setup_faults if denials.TABLE in fault.partition("\n")[0]]:
        raise SignoffError("\n".join(["A check cannot run.", *denied]))
    return report
