"""The life of a step: work, verify, review, merge. `assign` starts what is due; the rest takes results."""

from msgspec import structs

from signoff import scopes
from signoff.gate.records import Report
from signoff.plans import budget, evidence, prompts, reviewing, roles, team
from signoff.plans.records import Backoff, HoldCode, Planning, Run, Step
from signoff.worker import jobs

RESTARTS, REPLANS = 3, 10


def assign(run: Run, now: float) -> Run:
    """Moves the first step that can move. Returns `run` itself when none can."""
    approved = {step.id for step in run.steps if step.phase == "approved"}
    room = bool(run.members) or len(run.assignments) < run.spec.parallel
    merging = any(step.phase == "recheck" or (step.phase == "merge" and step.assignment) for step in run.steps)
    for step in run.open_steps:
        if step.assignment or step.stalled or step.backoff.until > now:
            continue
        if step.backoff.until:
            return run.with_step(step, backoff=step.backoff.but(until=0))
        match step.phase:
            case "waiting" if room and approved.issuperset(step.spec.depends_on) and _may_start(run, step):
                step = step if step.commit != step.base else _on_head(run, step).but(commit=run.head)
                if step.origin == "goal" and not (step.since or step.words):
                    step = step.but(words=jobs.Words(prompts.topic(run, step)))
                if step.origin in ("person", "planner"):
                    run = run.but(scouted=False)
                return run.with_step(step, phase="work", since=step.since or run.head)
            case "work" | "verify" if step.base != run.head and roles.party(run, step) == "lead":
                # A lead goes on from what its members have merged.
                if step.commit == step.base:
                    return run.with_step(step, base=run.head, commit=run.head)
                return _assigned(run, step, _merge(run, step))
            case "merge" if step.base != run.head and roles.party(run, step) == "lead":
                # A member merged during the review, which therefore has not seen the whole.
                return run.with_step(step, phase="verify", reviewed_by=None)
            case "work" if room:
                step = step.but(feedback="\n\n".join([step.feedback, *step.mail]).strip(), mail=(), unread=False)
                return _assigned(run, step.but(words=None), _turn(run, step))
            case "verify" | "recheck":
                return _assigned(run, step, _verify(run, step))
            case "review":
                return reviewing.assign(run, step)
            case "merge" if step.commit == step.base or (not merging and step.base == run.head):
                return _land(run, step)
            case "merge" if not merging:
                return _assigned(run, step, _merge(run, step))
    return run


def turned(run: Run, step: Step, job: jobs.Turn, turn: jobs.Turned, now: float) -> Run:
    if turn.commit != step.commit:
        step = step.but(commit=turn.commit, gate=None, restarts=0)
    if turn.ending not in ("cancelled", "limit", "signed-out"):
        run = run.but(rounds=run.rounds + 1)
    match turn.ending:
        case "cancelled":
            return run.with_step(step)
        case "limit":
            return run.with_step(step, backoff=step.backoff.longer(run.spec.limit_wait, now))
        case "signed-out":
            return give_up(run, step, "signed-out", f"{job.agent} is not signed in: {turn.text}")
        case "crashed" | "silent":
            # Restarting in the same conversation wakes a silent agent; if that does not help, it is replaced.
            replaced = turn.ending == "silent" and step.restarts > 0
            step = step.but(restarts=step.restarts + 1, replaced=step.replaced + replaced)
            reason = f"{job.agent} failed {RESTARTS} times with no progress. Last time: {turn.text}"
            return give_up(run, step, "restarts", reason) if step.restarts >= RESTARTS else run.with_step(step)
        case "blocked":
            return give_up(run, step.but(feedback=prompts.RESUMED), "blocked", f"Blocked, because: {turn.text}")
        case "restructure":
            run = run.with_step(step, feedback=prompts.PLAN_STANDS)
            report = f"The agent of step {step.id} reports that the plan is wrong: {turn.text}"
            has_planner = not step.is_whole and (run.spec.auto_plan or run.spec.planner or step.origin == "planner")
            # Each new step raises the cap on rounds, so that cap alone would never end a plan that keeps growing.
            if has_planner and run.replans < REPLANS:
                return run.but(planning=run.planning or Planning(report), replans=run.replans + 1)
            return run.held("restructure", report)
    # With mail unread, its last message answers an older request.
    account = step.account or (None if step.mail else turn.account)
    step = step.but(attempts=step.attempts + 1, restarts=0, backoff=Backoff(), summary=turn.text, account=account)
    return _ended_turn(run, step, demoted=roles.of(run, step).writes and not job.role.writes)


def give_up(run: Run, step: Step, code: HoldCode, reason: str) -> Run:
    """A member's trouble goes to its lead; any other step's, to the person."""
    if step.origin == "member" and code != "environment":
        return team.rest(run, step.but(summary=reason), reason)
    return run.with_step(step).held(code, prompts.label(run, step) + reason)


def _ended_turn(run: Run, step: Step, demoted: bool) -> Run:
    party = roles.party(run, step)
    if step.unread or step.phase == "idle":
        return run.with_step(step)
    step = step.but(feedback="")
    if step.mail:
        return run.with_step(step)
    if party == "lead" and team.is_active(run):
        return run.with_step(step, phase="leading")
    if demoted and roles.now(run, step).writes:  # The budget was raised during its turn.
        return run.with_step(step, feedback=prompts.MAY_GO_ON)
    if party == "member" and (demoted or step.commit == step.base):
        return team.rest(run, step)
    if demoted and run.tier >= budget.REPORT_ONLY:
        return run.with_step(step, stalled=True, feedback=prompts.MAY_GO_ON)
    if step.commit != step.base or step.origin == "closing" or (party == "lead" and run.head != step.since):
        return run.with_step(step, phase="verify")
    if step.spec.question or not roles.of(run, step).writes:
        step = step.but(spec=structs.replace(step.spec, question=True))
        owes_proof = step.spec.artifacts or step.spec.checks
        return run.with_step(step, phase="verify") if owes_proof else reviewing.begin(run, step)
    return _failed(run, step, prompts.NOTHING_CHANGED, "the agent changed nothing")


def finished(run: Run, step: Step, result: jobs.Result) -> Run:
    match result:
        case jobs.Merged(commit, conflicts):
            step = _on_head(run, step).but(commit=commit, conflicts=conflicts, gate=None)
            if conflicts:
                return run.with_step(step, phase="work", feedback=prompts.conflicted(conflicts), reviewed_by=None)
            return run.with_step(step, phase="recheck" if step.phase == "merge" else step.phase)
        case jobs.Unfit(message):
            return _failed(run, step, message, message)
        case jobs.Verified(report):
            report = report if step.is_whole else evidence.without_old_held_out(run, report)
            return _verified(run, step.but(gate=report), report)
    return run


def at_head(run: Run, commit: str, report: Report | None) -> Run:
    ran = {check.id: check.failures for check in report.checks if check.receipt} if report else {}
    untried = set(run.origin.untried if run.origin else ())
    return run.but(
        head=commit, failing={id: names for id, names in (run.failing | ran).items() if names or id in untried}
    )


def _verified(run: Run, step: Step, gate: Report) -> Run:
    merged = step.phase == "recheck"
    if faults := evidence.faults(run, gate):
        cause = f"these fail:\n{prompts.listed(gate.failures)}" if gate.failures else faults
        return _failed(run, step, prompts.failed(gate.digest() if gate.failures else faults, merged), cause)
    if merged and not evidence.open_findings(run, gate):
        return run.with_step(step, phase="merge")
    return reviewing.begin(run, step.but(failures=0, conflicts=()))


def _failed(run: Run, step: Step, feedback: str, cause: str) -> Run:
    failures = step.failures + 1
    step = step.but(phase="work", feedback=feedback, failures=failures, reviewed_by=None)
    reason = f"{failures} attempt{'s' * (failures > 1)} in a row failed. In the last, {cause}"
    return give_up(run, step, "attempts", reason) if failures >= run.spec.attempts else run.with_step(step)


def _land(run: Run, step: Step) -> Run:
    if step.commit != step.base:
        run = at_head(run, str(step.commit), step.gate)
    if step.origin == "member":
        return team.rest(run, step.but(base=step.commit, since=None), "its work has passed the checks, and is merged.")
    # A follow-up goes on with the team of a `goal` step.
    done = [step, *(member for member in run.team if member.phase == "idle" and step.origin != "goal")]
    return run.with_step(step, phase="approved", tolerated=()).but(retired=(*run.retired, *(str(s.seat) for s in done)))


def _may_start(run: Run, step: Step) -> bool:
    if step.origin == "member":
        return not roles.is_held_back(run, step)
    if run.spec.team and any(other.phase != "waiting" or other.origin == "member" for other in run.open_steps):
        return False  # Members merge into the head, where a second lead could not tell its own team's work.
    return run.tier < budget.REPORT_ONLY or not roles.of(run, step).writes


def _on_head(run: Run, step: Step) -> Step:
    own = {name for check in step.spec.checks for name in run.failing.get(check, ())}
    left = () if step.is_whole else tuple(name for names in run.failing.values() for name in names if name not in own)
    return step.but(base=run.head, tolerated=left)


def _assigned(run: Run, step: Step, job: jobs.Job) -> Run:
    return run.with_step(step, assignment=run.next_assignment).assigning(job)


def _merge(run: Run, step: Step) -> jobs.Merge:
    return jobs.Merge(str(step.commit), str(run.head), prompts.commit_message(run, step, roles.agent(run, step)))


def _turn(run: Run, step: Step) -> jobs.Turn:
    agent, party = roles.agent(run, step), roles.party(run, step)
    limits = scopes.describe(roles.of(run, step))
    note = (
        budget.REPORT if run.tier >= budget.REPORT_ONLY else prompts.HELD_BACK if roles.is_held_back(run, step) else ""
    )
    return jobs.Turn(
        conversation=run.conversation(step),
        copy=str(step.seat),
        base=str(step.base),
        commit=str(step.commit),
        agent=agent,
        model=roles.model(run, step),
        briefing=prompts.briefing(run, step, party, limits),
        prompt=f"{step.feedback}\n\n{note}".strip(),
        message=prompts.commit_message(run, step, agent),
        topic=prompts.topic(run, step),
        role=roles.now(run, step),
        party=party,
        words=step.words,
    )


def _verify(run: Run, step: Step) -> jobs.Verify:
    kept = (
        [other.spec for other in run.steps if other.version == step.version]
        if step.origin == "closing"
        else [step.spec]
    )
    return jobs.Verify(
        commit=str(step.commit),
        base=run.start if step.is_whole else roles.judged_from(run, step),
        known_failures=(*run.known_failures, *step.tolerated),
        everything=step.is_whole,
        checks=tuple(dict.fromkeys(check for spec in kept for check in spec.checks)),
        artifacts=step.spec.artifacts,
        conflicts=step.conflicts,
        accepted=run.cleared,
        scopes=roles.of(run, step).write_scopes if step.commit != step.base else None,
        untried=run.origin.untried if run.origin else (),
    )
