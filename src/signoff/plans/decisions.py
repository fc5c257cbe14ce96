"""What one transition decided, in words, for the trace and for live progress."""

from collections.abc import Iterator

from signoff.conversations.events import Notice
from signoff.plans import budget, evidence, prompts, quorum
from signoff.plans.records import Run, Step

_TIERS = {
    budget.NO_NEW_MEMBERS: "70% of the budget is spent: no new members",
    budget.REPORT_ONLY: "90% of the budget is spent: turns are interrupted, work is saved, and all go on read-only",
    budget.SPENT: "100% of the budget is spent: turns are cancelled",
}


def decided(before: Run | None, after: Run) -> list[Notice]:
    notices = []
    shown = set(before.origin.report.failures if before and before.origin else ())
    if after.origin and (failing := [name for name in after.origin.report.failures if name not in shown]):
        heading = "Failing on the base too" if after.origin.deferred else "Failing before the agent starts"
        notices.append(Notice(f"{heading}:\n{prompts.listed(failing)}", "bad"))
    old = {step.serial: step for step in before.steps} if before else {}
    if planned := [s for s in after.steps if s.serial not in old and s.origin in ("person", "planner")]:
        lines = prompts.listed([f"{step.id}: {step.spec.title}" for step in planned])
        notices.append(Notice(f"Planned by the {planned[0].origin}:\n{lines}"))
    for step in after.steps:
        if step is not (was := old.get(step.serial)):
            notices += _of_step(after, was, step)
    if before and after.versions != before.versions and after.spec.iterations > 1:
        notices.append(Notice(f"Version {len(after.versions)} is {after.versions[-1][:8]}", "good"))
    if after.planning and after.planning.note and not (before and before.planning):
        notices.append(Notice(f"Planning again. {after.planning.note}"))
    if before and after.tier > before.tier:
        notices += [Notice(_TIERS[level], "bad") for level in budget.TIERS if before.tier < level <= after.tier]
    return notices


def _of_step(run: Run, was: Step | None, step: Step) -> Iterator[Notice]:
    label, phase = f"Step {step.id}", was.phase if was else "waiting"
    if step.origin == "member":
        label = f"Teammate {step.id}"
        if not was and step.summary:
            yield Notice(step.summary)
        if step.account and not (was and was.account is step.account):
            yield Notice(f"{label}: {quorum.state(step)}", "bad" if step.account.grounds.lacking else "good")
    elif phase == "waiting" and step.phase == "work" and len(run.steps) > 1:
        yield Notice(f"{label} starts: {step.spec.title}")
    if not was:
        return
    for fallback in step.fallbacks[len(was.fallbacks) :]:
        yield Notice(f"{label}: {fallback.channel} could not review ({fallback.reason})", "bad")
    for review in step.reviews[len(was.reviews) :]:
        verdict = review.verdict
        text = f"{label}: {verdict.result} by {review.answered}" + (f": {verdict.reason}" if verdict.reason else "")
        yield Notice(text, "good" if verdict.result == "approved" else "bad")
    if step.failures > was.failures:
        yield Notice(f"{label}: not accepted, and sent back to the agent", "bad")
    if step.conflicts and not was.conflicts:
        yield Notice(f"{label} conflicts in {', '.join(step.conflicts)}, and goes back to the agent", "bad")
    if step.restarts > was.restarts:
        yield Notice(
            f"{label}: the agent failed, and is {'replaced' if step.replaced > was.replaced else 'restarted'}", "bad"
        )
    if step.backoff.count > was.backoff.count:
        yield Notice(f"{label}: the provider's usage limit is reached; waiting", "bad")
    if step.phase == "person" and phase != "person":
        findings = "".join(f"\n  {finding}" for finding in evidence.open_findings(run, step.gate))
        yield Notice(f"{label} waits for a person{findings}")
    if step.phase == "approved" and phase != "approved" and len(run.steps) > 1:
        yield Notice(f"{label} is merged as {str(step.commit)[:8]}, approved by {step.reviewed_by}", "good")
