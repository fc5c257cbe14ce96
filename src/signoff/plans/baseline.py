"""What the checks said before the run. In a large repository, that is learnt only of those that fail later."""

from msgspec import structs

from signoff.gate.records import Report
from signoff.plans.records import Run
from signoff.worker import jobs


def learnt(run: Run, before: Report) -> Run:
    """Takes in results on the run's start, as if they had been there from the beginning."""
    assert run.origin
    origin, old = run.origin, run.origin.report
    checks = [check for check in before.checks if check.id in origin.untried]
    reasons = tuple(dict.fromkeys((*old.reasons, *before.reasons)))
    report = structs.replace(old, checks=(*old.checks, *checks), reasons=reasons)
    found = {check.id: check.failures for check in checks}
    # An approved step may have mended one. Then it is excused only on an older base, until the gate after the merge.
    still = {id: names for id, names in found.items() if id not in run.failing}
    for step in run.open_steps:
        if step.base and not step.is_whole:
            failing = still if step.base == run.head else found
            left = (name for id, names in failing.items() if id not in step.spec.checks for name in names)
            run = run.with_step(step, tolerated=(*step.tolerated, *left))
    accepted = [name for check in checks if check.status == "failed" for name in check.failures]
    return run.but(
        origin=structs.replace(origin, report=report, untried=tuple(id for id in origin.untried if id not in found)),
        failing=run.failing | still,
        known_failures=(*run.known_failures, *(accepted if run.spec.accept_failing else ())),
    )


def is_outdated(job: jobs.Verify, gate: Report, excused: tuple[str, ...]) -> bool:
    """Whether the gate held a failure against the work that has been excused since the job was assigned."""
    return not {*excused}.difference(job.known_failures).isdisjoint(gate.failures)
