"""What follows when all steps of a version are approved."""

from signoff.answers.plan import StepSpec
from signoff.plans import evidence, prompts, quorum
from signoff.plans.records import Planning, Run


def close(run: Run) -> Run:
    spec, last = run.spec, run.latest
    if spec.ask:
        tally = quorum.tally(run.members, spec.team_quorum)
        return run.but(state="done") if tally.met else run.held("quorum", tally.headline)
    own = [step for step in run.steps if step.version == run.version and step.origin != "member"]
    changed = run.head != run.version_base
    if changed and not (last and last.is_whole):
        closing = StepSpec(free_id(run, "final"), prompts.CLOSING)
        return run.adding(
            closing, origin="closing", phase="verify", since=run.version_base, base=run.head, commit=run.head
        )
    if run.head == run.start:
        if run.accepted == run.head or (own and all(step.spec.question for step in own)):
            return run.but(state="done")
        return run.held("unproven", "The plan has no step left, and nothing was changed.")
    if changed:
        run = run.but(versions=(*run.versions[: run.version - 1], str(run.head)))
    if changed and run.version < spec.iterations and run.accepted != run.head:
        if spec.auto_decision:
            return following(run, "")
        return run.held("iteration", f"Version {run.version} of {spec.iterations} is ready. The next waits for you.")
    if run.accepted == run.head:
        return run.but(state="done")
    if last and last.gate and (gaps := evidence.gaps(last.gate)):
        return run.held("unproven", " ".join(["The work is delivered, but unproven.", *gaps]))
    if spec.final_acceptance or spec.iterations > 1:
        return run.held("acceptance", f"Final acceptance is yours. {spec.final_acceptance or ''}".strip())
    return run.but(state="done")


def following(run: Run, note: str) -> Run:
    return run.but(version=run.version + 1, planning=Planning(note), rounds=0, replans=0)


def free_id(run: Run, name: str) -> str:
    taken = {step.id for step in run.steps}
    return next(free for n in range(1, len(taken) + 2) if (free := name if n == 1 else f"{name}-{n}") not in taken)
