"""Who judges a step, and what a judgement does. A step gets here only once its gate has found no fault."""

from signoff.answers.verdict import Verdict
from signoff.plans import evidence, prompts, roles
from signoff.plans.records import GATE, PERSON, Backoff, Fallback, Judgement, Run, Step
from signoff.worker import jobs

PASTE, HUMAN, NONE = "paste", "human", "none"


def chain(run: Run, step: Step) -> tuple[str, ...]:
    """Who is asked for the next approval. Those that have approved come last; under `all`, nobody stands in."""
    channels, given = _channels(run, step), step.approvals
    if run.spec.quorum == "all" and (missing := [c for c in channels if c not in (*given, HUMAN, NONE)]):
        return (missing[0],)
    return tuple(sorted(channels, key=lambda c: (c in (HUMAN, NONE) and bool(given), given.count(c))))


def begin(run: Run, step: Step) -> Run:
    step = step.but(fallbacks=(), paste=(), approvals=(), reviewed_by=None)
    # Without a gate that passed there is nothing to approve it but a reviewer; a closing step adds no new work.
    backed = not step.gate or not evidence.gaps(step.gate) or step.origin == "closing"
    if _is_waived(run, step) and backed and not evidence.open_findings(run, step.gate):
        return run.with_step(step, phase="merge", reviewed_by=GATE)
    return run.with_step(step, phase="review")


def assign(run: Run, step: Step) -> Run:
    channel = _channel(run, step)
    if channel == NONE and not evidence.open_findings(run, step.gate):
        return run.with_step(step, phase="merge", reviewed_by=GATE)
    if channel in (NONE, HUMAN):
        return run.with_step(step, phase="person")
    base, role = roles.judged_from(run, step), run.roles["reviewer"]
    brief = f"{prompts.review(run, step)}\n\n{role.instructions}".strip()
    # A new conversation each time: no author judges its own work, and no reviewer the fix that it prescribed.
    conversation, wants_choice = f"{run.next_assignment}-review", bool(step.spec.alternatives)
    job = jobs.Review(
        conversation, channel, base, str(step.commit), brief, role, wants_choice, prompts.topic(run, step)
    )
    return run.with_step(step, assignment=run.next_assignment).assigning(job)


def finished(run: Run, step: Step, job: jobs.Review, result: jobs.Result, now: float) -> Run:
    match result:
        case jobs.Reviewed(verdict):
            return judged(run, step, job.channel, verdict, job.conversation)
        case jobs.Pasteable(parts):
            return run.with_step(step, phase="person", paste=parts)
        case jobs.Unanswered(why, message, wait):
            limited = [fallback.reason.startswith("limit:") for fallback in step.fallbacks] + [why == "limit"]
            if any(limited) and len(limited) >= len(chain(run, step)):
                before = step.fallbacks[: limited.index(True)]
                # Another channel that is at its limit may come back sooner.
                backoff = step.backoff.longer(run.spec.limit_wait, now, 0 if any(limited[:-1]) else wait)
                return run.with_step(step, fallbacks=before, backoff=backoff)
            return fall_back(run, step, f"{why}: {message}")
    return run


def fall_back(run: Run, step: Step, reason: str) -> Run:
    fallbacks = (*step.fallbacks, Fallback(_channel(run, step), reason[:500]))
    return run.with_step(step, phase="review", paste=(), fallbacks=fallbacks)


def judged(run: Run, step: Step, by: str, verdict: Verdict, conversation: str | None = None) -> Run:
    review = Judgement(chain(run, step)[0], by, str(step.commit), verdict, step.fallbacks, conversation)
    step = step.but(reviews=(*step.reviews, review), fallbacks=(), paste=(), backoff=Backoff())
    if verdict.result == "approved":
        step = step.but(approvals=(*step.approvals, by))
        if by != PERSON and len(step.approvals) < _needed(run, step):
            return run.with_step(step, phase="review")
        # An accepted change to a check makes its new version the one that counts, so that one must pass too.
        found = [finding.id for finding in evidence.open_findings(run, step.gate)]
        step = step.but(phase="recheck" if found else "merge", reviewed_by=", ".join(step.approvals), rejections=0)
        return run.with_step(step).but(cleared=(*run.cleared, *found))
    rejections = 0 if by == PERSON else step.rejections + 1
    run = run.with_step(step, phase="work", feedback=prompts.rejected(by, verdict), rejections=rejections)
    reason = f"{prompts.label(run, step)}Rejected {rejections} times in a row. Last, by {by}: {verdict.reason}"
    return run.held("rejections", reason) if rejections >= run.spec.attempts else run


def wait_for_person(run: Run) -> Run:
    """Pauses a run in which nothing else can move."""
    waiting = [step for step in run.steps if step.phase == "person"]
    names = ", ".join(step.id for step in waiting)
    if any(step.paste for step in waiting):
        return run.held("paste", f"A review from a web chat is needed for step {names}.")
    failed = "".join(f"\n{f.channel} could not review: {f.reason}" for step in waiting for f in step.fallbacks)
    if any(evidence.open_findings(run, step.gate) for step in waiting):
        return run.held("findings", f"Step {names} alters what passing means, and a person must judge that.{failed}")
    return run.held("review", f"Step {names} waits for your review.{failed}")


def _channels(run: Run, step: Step) -> list[str]:
    author, carded = roles.agent(run, step), run.roles["reviewer"].agent
    usual = (*filter(None, [carded]), *(name for name in run.spec.installed if name != author), author)
    return list(dict.fromkeys(run.spec.reviewers or usual))


def _needed(run: Run, step: Step) -> int:
    return len(set(_channels(run, step)) - {HUMAN, NONE}) if run.spec.quorum == "all" else run.spec.quorum


def _channel(run: Run, step: Step) -> str:
    return (*chain(run, step), HUMAN)[min(len(step.fallbacks), len(chain(run, step)))]


def _is_waived(run: Run, step: Step) -> bool:
    if step.origin != "closing":
        return step.spec.waives_review
    # A planner cannot excuse its own plan from review, and a member's work stays when a new plan drops its lead.
    unseen = (
        roles.of(run, s).writes if s.origin == "member" else s.origin == "planner" and s.reviewed_by == GATE
        for s in run.steps
        if s.version == step.version
    )
    return not step.attempts and not step.reviews and not any(unseen)
