"""The jobs that run the gate."""

from signoff.conversations.events import Notice
from signoff.copies import dependencies, plan
from signoff.copies.copy import Copy, remove
from signoff.errors import SignoffError
from signoff.gate import verify as gate
from signoff.gate.records import CheckResult, Report
from signoff.sandbox import Sandbox
from signoff.worker.duty import Duty
from signoff.worker.jobs import Prepare, Prepared, Result, Unbuildable, Verified, Verify
from signoff.worker.workshop import Workshop


def prepare(job: Prepare, shop: Workshop, duty: Duty) -> Result:
    origin = shop.store.origin
    duty.tell_from_thread(Notice("Trying the checks on a copy, before the agent starts"))
    copy, box = shop.make_copy(job.copy, origin.start, duty.cancel_threads)
    report = _gate(copy, box, shop, duty, ())
    copy.disown_changes()
    shop.mark_ready(copy)
    return Prepared(origin.head, origin.start, report)


def verify(job: Verify, shop: Workshop, duty: Duty) -> Result:
    duty.tell_from_thread(Notice(f"Checking a clean copy of {job.commit[:8]}"))
    name = f"check-{duty.id}"
    try:
        copy, box = shop.make_copy(name, job.commit, duty.cancel_threads)
        return Verified(_gate(copy, box, shop, duty, job.known_failures))
    except dependencies.SetupFailed as failure:
        if plan.changed(shop.copy(name), dependencies.MANIFESTS):
            return Unbuildable(str(failure))
        raise
    finally:
        remove(shop.copy(name).folder)


def _gate(copy: Copy, box: Sandbox, shop: Workshop, duty: Duty, known_failures: tuple[str, ...]) -> Report:
    def progress(check: CheckResult) -> None:
        tone = "good" if check.status == "passed" else "bad" if check.status == "failed" else "plain"
        duty.tell_from_thread(Notice(f"{check.id}: {check.status}", tone))  # type: ignore[arg-type]

    options = gate.Options(
        base=shop.store.origin.start,
        sandbox=box,
        state=shop.folder / "receipts",
        known_failures=known_failures,
        progress=progress,
        cancel=duty.cancel_threads,
    )
    report = gate.verify(copy.git, options)
    if report.setup_faults:
        raise SignoffError("A check cannot run.\n" + "\n".join(report.setup_faults))
    return report
