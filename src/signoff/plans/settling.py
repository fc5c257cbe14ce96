"""How a run comes to rest: its jobs are cancelled, then its work is saved, and delivered if it may be."""

from signoff.plans import markdown, planning, prompts, showing
from signoff.plans.records import Run
from signoff.worker import jobs

_DELIVERS = ("unproven", "iteration", "acceptance")


def assign(run: Run) -> Run:
    if run.assignments:
        return run.cancelling(jobs.Prepare, jobs.Plan, *planning.WORK)
    return run if run.settled else run.assigning(_job(run))


def settled(run: Run, job: jobs.Settle, result: jobs.Result, now: float) -> Run:
    if isinstance(result, jobs.Settled):
        run = run.but(ref=result.ref, diff=result.diff, pull_request=result.pull_request or run.pull_request)
        run = run.but(branch=result.branch, delivered=job.commit) if result.branch else run
    if run.state == "running":  # The person has moved it on meanwhile.
        return run
    if isinstance(result, jobs.Fault) and (job.branch or not run.hold):
        run = run.held(result.code, result.message)
    elif isinstance(result, jobs.Settled) and result.problem:
        run = run.held("setup", result.problem)
    return run.but(settled=now, seconds=run.seconds + now - run.since)


def _job(run: Run) -> jobs.Settle:
    done, commit = run.state == "done", run.commit
    delivers = commit and (done or (run.hold and run.hold.code in _DELIVERS))
    others = {
        f"step{step.serial}": str(step.commit)
        for step in run.steps
        if step.phase != "approved" and step.commit not in (step.base, commit)
    }
    if run.spec.iterations > 1:
        others |= {f"v{number}": version for number, version in enumerate(run.versions, 1)}
    proposal = None
    if delivers and done and run.spec.pull_request:
        proposal = prompts.title(run.spec.goal), markdown.report(showing.view(run, None, run.since), public=True)
    return jobs.Settle(commit, prompts.branch(run) if delivers else None, done, others | run.dropped, proposal)
