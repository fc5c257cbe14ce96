"""What a person's commands do to a run."""

from collections.abc import Sequence

import msgspec
from msgspec import structs

from signoff.answers import verdict as verdicts
from signoff.answers.plan import StepSpec
from signoff.answers.verdict import Verdict
from signoff.plans import budget, evidence, planning, prompts, reviewing, versions
from signoff.plans.inputs import Approve, Command, Confirm, Paste, Refused, Reject, Replan, Resume, Say, Stop
from signoff.plans.records import PERSON, Backoff, Planning, Run, Step
from signoff.plans.spec import Budget
from signoff.worker import jobs

_DECISIONS = ("review", "findings", "paste", "plan", "iteration", "acceptance", "unproven")
"""The holds that a decision ends. After any other, a decision is recorded and the run stays paused."""


def obey(run: Run, command: Command, now: float) -> Run:
    match command:
        case Stop():
            if run.state in ("done", "failed"):
                raise Refused(f"Run {run.id} has ended already.")
            return run.held("stopped", "Stopped by the person.", "stopped")
        case Confirm(names):
            for step in _named(run, names, [step for step in run.steps if step.phase == "approved"], "is approved"):
                run = run.with_step(step, confirmed=True)
            return run
        case Approve(request, ()) | Reject(_, request, ()) if run.requests or request:
            return _answer(run, request, isinstance(command, Approve))
        case Say(text, names):
            return _go_on(_say(run, text, names), now)
        case Resume(accept_failing, limits):
            return _go_on(_resume(_raised(run, limits, now), accept_failing), now)
        case Replan(note, steps):
            return _go_on(_replan(run, note, steps), now)
        case Approve(steps=()) if _code(run) == "attempts" and evidence.only_old_failures(run):
            return _go_on(_resume(run, accept_failing=True), now)
        case Approve():
            after = _approve(run, command)
        case Reject():
            after = _reject(run, command)
        case Paste():
            after = _paste(run, command)
    return _go_on(after, now, forgive=False) if _code(after) in _DECISIONS else after


def _code(run: Run) -> str | None:
    return run.hold.code if run.hold else None


def _go_on(run: Run, now: float, forgive: bool = True) -> Run:
    if forgive:
        fresh = {"failures": 0, "rejections": 0, "restarts": 0, "backoff": Backoff(), "stalled": False}
        steps = tuple(step if step.phase in ("waiting", "approved") else step.but(**fresh) for step in run.steps)
        run = run.but(steps=steps, rounds=0, replans=0, planning=run.planning and run.planning.but(backoff=Backoff()))
    return run.but(state="running", hold=None, settled=None, since=now if run.settled else run.since)


def _named(run: Run, names: Sequence[str], fitting: list[Step], condition: str) -> list[Step]:
    """The steps that a command is about: those named, or else all that fit."""
    if wrong := set(names) - {step.id for step in fitting}:
        raise Refused(f"Run {run.id} has no step {', '.join(sorted(wrong))} that {condition}.")
    if not fitting:
        raise Refused(f"No step of run {run.id} {condition}.")
    return [step for step in fitting if not names or step.id in names]


def _waiting(run: Run, names: Sequence[str]) -> list[Step]:
    waiting = [step for step in run.steps if step.phase == "person"]
    return _named(run, names, waiting, "waits for a person (one with a failing check never does)")


def _say(run: Run, text: str, names: Sequence[str]) -> Run:
    if not text.strip():
        raise Refused("There is nothing to say.")
    if run.spec.ask:
        for member in _named(run, names, run.members, "was asked"):
            phase = "waiting" if member.phase == "idle" else member.phase
            run = run.with_step(
                member,
                phase=phase,
                account=None,
                mail=(*member.mail, f"The person says: {text}"),
                words=jobs.Words(text),
            )
        return run
    if run.planning and not names:
        return _replan(run, f"{run.planning.note}\n{text}".strip(), None)
    if _code(run) == "iteration" and not names:
        return versions.following(run, text)
    if not run.open_steps and not names:
        return _follow_up(run, text)
    for step in _named(run, names, [run.lead] if run.lead and not names else run.open_steps, "is open"):
        if names:
            step = step.but(told=(*step.told, text))
        if step.phase != "waiting":
            feedback = f"{step.feedback}\n\nThe person says: {text}".strip()
            said = f"{step.words.text}\n\n{text}" if step.words else text
            step = step.but(words=jobs.Words(said, steering=step.phase == "work" and bool(step.assignment)))
            step = step.but(phase="work", feedback=feedback, unread=True, paste=(), reviewed_by=None)
        run = run.with_step(step).cancelling(*planning.WORK, only=step.assignment or "")
    return run if names else run.but(told=(*run.told, text))


def _follow_up(run: Run, text: str) -> Run:
    spec = StepSpec(versions.free_id(run, str(len(run.steps) + 1)), prompts.title(text), text)
    last = next((step for step in reversed(run.steps) if step.origin != "member"), None)
    if not last or last.origin != "goal":
        return run.adding(spec, origin="goal")
    run = run.but(retired=tuple(seat for seat in run.retired if seat != str(last.seat)))
    told = {"feedback": f"The person says: {text}", "words": jobs.Words(text)}
    return run.adding(spec, origin="goal", seat=last.seat, replaced=last.replaced, **told)


def _raised(run: Run, limits: Budget, now: float) -> Run:
    run = run.but(spec=run.spec.but(budget=run.spec.budget.but(**msgspec.to_builtins(limits))))
    if _code(run) == "budget" and budget.tier(run, now) >= budget.REPORT_ONLY:
        raise Refused(
            f"The run has used {budget.shares(run, now)}. Raise that with --max-tokens, --max-cost or --max-time."
        )
    return run


def _resume(run: Run, accept_failing: bool) -> Run:
    if run.state == "done":
        raise Refused(f'Run {run.id} is done. To follow up on it: signoff say {run.id} "..."')
    if run.requests:
        raise Refused(f"Run {run.id} waits for a decision: signoff approve {run.id}, or signoff reject {run.id}")
    if _code(run) == "iteration":
        return versions.following(run, "")
    old_only = accept_failing and evidence.only_old_failures(run)
    if accept_failing:
        old = run.origin.report.failures if run.origin else ()
        run = run.but(spec=run.spec.but(accept_failing=True), known_failures=(*run.known_failures, *old))
    for step in run.open_steps:
        if step.phase == "person" and step.fallbacks:
            run = run.with_step(step, phase="review", fallbacks=(), paste=())
        elif old_only and step.phase == "work" and step.gate and step.gate.failures and not step.assignment:
            run = run.with_step(step, phase="verify", feedback="")
    return run


def _replan(run: Run, note: str, steps: Sequence[StepSpec] | None) -> Run:
    if run.spec.ask:
        raise Refused(f'A question has no plan to change. Tell the agents instead: signoff say {run.id} "..."')
    if _code(run) == "iteration":
        run = versions.following(run, note)
    if run.hold and run.hold.code == "restructure":
        note = f"{run.hold.message}\n{note}".strip()
    wanted = Planning(note) if steps is None else Planning(note, planning.checked(run, steps), "person", confirmed=True)
    return run.but(planning=wanted).cancelling(jobs.Plan, *planning.WORK)


def _answer(run: Run, name: str | None, allowed: bool) -> Run:
    if not (request := next((r for r in run.requests if name in (None, r.id)), None)):
        raise Refused(f"Run {run.id} has no open request {name}.")
    assignments = tuple(
        structs.replace(a, answers=a.answers | {request.id: allowed}) if a.id == request.assignment else a
        for a in run.assignments
    )
    return run.but(assignments=assignments, requests=tuple(r for r in run.requests if r is not request))


def _approve(run: Run, command: Approve) -> Run:
    match None if command.steps else _code(run):
        case "plan" if run.planning:
            return run.but(planning=run.planning.but(confirmed=True))
        case "iteration":
            return versions.following(run, "")
        case "acceptance" | "unproven":
            return run.but(accepted=run.head)
    for step in _waiting(run, command.steps):
        run = reviewing.judged(run, step, PERSON, Verdict("approved", choice=command.choice))
    return run


def _reject(run: Run, command: Reject) -> Run:
    if not command.steps and _code(run) in ("plan", "iteration", "acceptance", "unproven"):
        if not command.reason.strip():
            raise Refused(f'Say what should change: signoff reject {run.id} "why"')
        return _say(run, command.reason, ()) if _code(run) == "plan" else _follow_up(run, command.reason)
    for step in _waiting(run, command.steps):
        step = step.but(words=jobs.Words(command.reason) if command.reason.strip() else None)
        run = reviewing.judged(run, step, PERSON, Verdict("rejected", command.reason))
    return run


def _paste(run: Run, command: Paste) -> Run:
    pasting = [step for step in run.steps if step.paste]
    step = _named(run, [command.step] if command.step else [], pasting, "waits for a pasted review")[0]
    if command.answer is None:
        return reviewing.fall_back(run, step, "skipped by the person")
    # A whole chat may be pasted. What stands before this prompt answers another.
    answer = command.answer.replace("\r\n", "\n")
    answer = answer.rpartition(step.paste[0].replace("\r\n", "\n").strip())[2]
    if not (verdict := verdicts.read(answer, step.paste[0])):
        raise Refused('The answer has no clear verdict. It must end with {"result": ..., "reason": ...}.')
    if verdict.result == "approved" and step.paste[1:]:
        return run.with_step(step, paste=step.paste[1:])
    if verdict.result == "approved" and step.spec.alternatives and not verdict.choice:
        raise Refused('The step has alternatives, so the answer must name one as its "choice".')
    return reviewing.judged(run, step, reviewing.PASTE, verdict)
