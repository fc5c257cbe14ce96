"""The jobs that run the gate."""

import os
import re
import secrets
import threading

from pathspec import GitIgnoreSpec

from signoff import lessons, scopes
from signoff.conversations.events import Notice
from signoff.copies import dependencies
from signoff.copies.copy import Copy, discard
from signoff.errors import SignoffError
from signoff.gate import verify as gate
from signoff.gate.records import CheckResult, Report, listed
from signoff.sandbox import Sandbox
from signoff.worker.duty import Duty
from signoff.worker.jobs import Prepare, Prepared, Result, Unfit, Verified, Verify
from signoff.worker.workshop import Workshop

_CONFLICT = re.compile(rb"^(<{7}|>{7}) [0-9a-f]{40}", re.M)


def prepare(job: Prepare, shop: Workshop, duty: Duty) -> Result:
    origin = shop.store.origin
    if not job.checks:
        return Prepared(origin.head, origin.start, Report("pending"))
    duty.tell_from_thread(Notice("Trying the checks on a copy, before the agent starts"))
    copy, box = shop.make_copy(job.copy, origin.start, duty.cancel_threads)
    report = _gate(Verify(origin.start, origin.start, everything=True), copy, box, shop, duty, duty.cancel_threads)
    copy.disown_changes()
    shop.note_position(copy, origin.start)
    return Prepared(origin.head, origin.start, report)


def verify(job: Verify, shop: Workshop, duty: Duty, cancel: threading.Event) -> Verified | Unfit:
    duty.tell_from_thread(Notice(f"Checking a clean copy of {job.commit[:8]}"))
    name = f"check-{duty.id}-{secrets.token_hex(2)}"
    try:
        copy, box = shop.make_copy(name, job.commit, cancel)
        if fault := _unfit(job, copy):
            return Unfit(fault)
        report = _gate(job, copy, box, shop, duty, cancel)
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


def _unfit(job: Verify, copy: Copy) -> str | None:
    if job.scopes is not None:
        changed = copy.git.names("diff-tree", "-r", "-z", "--name-only", "--no-commit-id", "--no-renames", job.commit)
        if strayed := scopes.outside(job.scopes, changed):
            return f"These changes are {scopes.OUTSIDE} ({', '.join(job.scopes)}). Undo them: {listed(strayed, 20)}"
    if marked := [name for name in job.conflicts if _CONFLICT.search(copy.read(name))]:
        return f"Conflict markers are left in {', '.join(marked)}."
    if (copy.root / lessons.FOLDER).exists() and copy.git.run(
        "diff-tree", "-r", job.base, job.commit, "--", lessons.FOLDER
    ):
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
    if report.setup_faults:
        raise SignoffError("A check cannot run.\n" + "\n".join(report.setup_faults))
    return report
