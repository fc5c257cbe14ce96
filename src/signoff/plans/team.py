"""A lead and its members. A member is a step with a role, which rests between tasks instead of ending.

In a plan each step is the lead of a team of its own, so no report or right passes from one step to the next.
"""

from msgspec import structs

from signoff import limits, scopes
from signoff.answers.plan import StepSpec
from signoff.plans import budget, prompts, quorum, roles
from signoff.plans.records import LEAD, Backoff, Run, Step, Task, Waiting
from signoff.worker import calls, jobs
from signoff.worker.messages import Called

_REPLIES_KEPT, _SHOWN = 32, 6000
MAY_WRITE = "The scouts' quorum is met. End this turn: in your next one you can write."


def called(run: Run, news: Called, now: float) -> Run:
    """The caller is whoever holds the assignment, whatever the call says."""
    live = any(a.id == news.assignment and not a.cancelled for a in run.assignments)
    if not (live and (caller := next((step for step in run.steps if step.assignment == news.assignment), None))):
        return run
    call, party = news.call, roles.party(run, caller)
    if not isinstance(
        call, calls.LEAD_CALLS if party == "lead" else (*calls.MEMBER_CALLS, calls.Account) if party else ()
    ):
        return _reply(run, news.assignment, news.id, "Refused: this tool is not yours.")
    match call:
        case calls.Wait(wanted, seconds):
            wait = Waiting(
                news.id, news.assignment, wanted or run.spec.team_quorum, now + min(seconds, calls.LONGEST_WAIT)
            )
            return run.but(waits=(*run.waits, wait))
        case calls.Spawn():
            run, text = _spawn(run, caller, call)
        case calls.Send():
            run, text = _send(run, caller, call)
        case calls.Roster():
            text = roster(run) or "There are no teammates."
        case calls.Interrupt(name):
            run, text = _interrupt(run, name)
        case calls.Board():
            run, text = _board(run, caller, call)
        case calls.Account():
            run = run.with_step(caller, account=call)
            lacking = call.grounds.lacking
            text = (
                f"Recorded as unverified: {lacking}. Do that and report again." if lacking else "Recorded as verified."
            )
    return _reply(run, news.assignment, news.id, text)


def assign(run: Run, now: float) -> Run:
    """Makes the team's next move that no agent makes. Returns `run` itself when there is none."""
    if not run.spec.team:
        return run
    scouts = [member for member in run.team if not roles.of(run, member).writes]
    if run.spec.scouts_first and not run.scouted and quorum.tally(scouts, run.spec.team_quorum).met:
        return tell_lead(run.but(scouted=True), MAY_WRITE, again=True)
    for wait in run.waits:
        counted = scouts if run.spec.scouts_first and not run.scouted else run.team
        tally = quorum.tally(counted, wait.quorum)
        active = [
            member.id for member in counted if member.phase != "idle" and quorum.state(member) != "reported+verified"
        ]
        lead = next((step for step in run.steps if step.assignment == wait.assignment), None)
        if tally.met or not active or now >= wait.until or not lead:
            run = run.but(waits=tuple(other for other in run.waits if other is not wait))
            text = f"{tally.headline}\n{roster(run)}\nNext: {_advice(run, tally, active)}"
            return _reply(run, wait.assignment, wait.id, text)
    if not run.lead and (
        stranded := next((m for m in run.members if m.phase == "waiting" and roles.is_held_back(run, m)), None)
    ):
        return run.with_step(stranded, phase="idle")
    if (lead := run.lead) and lead.phase == "leading" and (lead.mail or not is_active(run)):
        return run.with_step(lead, phase="work", feedback=f"Your team now:\n{roster(run)}\nGo on, or finish.")
    return run


def is_active(run: Run) -> bool:
    """Whether the lead has a member to wait for: not a scout that has reported, nor a writer that is held back."""
    working = (member for member in run.team if member.phase != "idle")
    return any(not roles.is_held_back(run, m) and (roles.of(run, m).writes or not m.account) for m in working)


def rest(run: Run, member: Step, news: str = "") -> Run:
    """The member has nothing left to do, unless a message came meanwhile."""
    run = run.with_step(member, phase="waiting" if member.mail else "idle", failures=0, restarts=0)
    return tell_lead(run, f"{member.id}: {news}") if news else run


def tell_lead(run: Run, text: str, again: bool = False) -> Run:
    """With `again`, the lead gets another turn even if it reads this during the current one."""
    lead = run.lead
    if not lead or lead.phase not in ("work", "leading"):
        return run
    return run.with_step(lead, mail=(*lead.mail, text), unread=lead.unread or again)


def roster(run: Run) -> str:
    lines = []
    for member in run.team:
        doing = "waits for the scouts" if roles.is_held_back(run, member) else "working"
        if member.phase == "idle":
            doing = "idle" if member.commit == member.base else "idle, with work that is not merged"
        lines.append(f"- {member.id} ({member.spec.role}, {roles.agent(run, member)}, {doing}): {quorum.state(member)}")
        if account := member.account:
            lines.append(f"  Evidence: {account.grounds.lacking or ', '.join(account.grounds.evidence)}")
            cut = " [cut here; ask it for the rest]" if len(account.text) > _SHOWN else ""
            lines += [f"  > {line}" for line in (account.text[:_SHOWN] + cut).splitlines()]
    return "\n".join(lines)


def _advice(run: Run, tally: quorum.Tally, active: list[str]) -> str:
    if tally.met:
        return "go on, with these reports."
    if active:
        return f"{', '.join(active)} still at work. Call quorum_wait again, or end your turn to be woken."
    if lacking := [member.id for member in run.team if quorum.state(member) != "reported+verified"]:
        return f"nobody outstanding is active. Use send_message to ask {', '.join(lacking)} for a report with evidence."
    if tally.agreeing < tally.backed:
        return "settle the disagreement: send each side the other's evidence with send_message."
    return "there are too few teammates. Add one with spawn_teammate."


def _reply(run: Run, assignment: str, call: str, text: str) -> Run:
    """The caller's mail goes along."""
    if caller := next((step for step in run.steps if step.assignment == assignment and step.mail), None):
        run, text = run.with_step(caller, mail=()), "\n\n".join([text, *caller.mail])
    return run.but(
        assignments=tuple(
            structs.replace(a, replies=dict([*a.replies.items(), (call, text)][-_REPLIES_KEPT:]))
            if a.id == assignment
            else a
            for a in run.assignments
        )
    )


def _spawn(run: Run, lead: Step, call: calls.Spawn) -> tuple[Run, str]:
    own, name, agents = roles.of(run, lead), call.role or "scout", (run.spec.agent, *run.spec.installed)
    if name not in run.roles:
        return run, f"Refused: there is no role {name!r}. There are: {', '.join(run.roles)}."
    if run.tier >= budget.NO_NEW_MEMBERS:
        return (
            run,
            f"Refused: over {budget.NO_NEW_MEMBERS}% of the budget is spent, so no new members. Use those you have.",
        )
    if len(run.team) >= own.max_members:
        return run, f"Refused: your role allows max_members={own.max_members}. Reuse one with send_message."
    if call.name == LEAD or any(step.id == call.name for step in run.steps):
        return run, f"Refused: the name {call.name!r} is taken."
    if call.agent and call.agent not in agents:
        return run, f"Refused: there is no agent {call.agent!r}. There are: {', '.join(dict.fromkeys(agents))}."
    if not (role := scopes.within(run.roles[name], own)):
        return run, f"Refused: the role {name} has wider rights than yours."
    lines = [f"{call.name} has started, as {name}."]
    for other in run.team:
        theirs = roles.of(run, other)
        if (
            role.writes
            and theirs.writes
            and other.phase != "idle"
            and (shared := scopes.overlap(role.write_scopes, theirs.write_scopes))
        ):
            lines.append(
                f"Its write scopes overlap with those of {other.id} in {', '.join(shared)}; they may conflict."
            )
    text = "\n".join(lines)
    spec = StepSpec(call.name, prompts.title(call.task), call.task, review=False, agent=call.agent, role=name)
    return run.adding(spec, origin="member", role=role, leader=lead.seat, summary=text), text


def _send(run: Run, sender: Step, call: calls.Send) -> tuple[Run, str]:
    from_lead = sender.origin != "member"
    text = f"Message from {LEAD if from_lead else sender.id}: {call.text}"
    if not from_lead and run.spec.team and not (run.lead and run.lead.phase in ("work", "leading")):
        return run, "Refused: the lead has finished, and the work is being judged. End your turn."
    receiver = run.lead if call.to == LEAD else next((m for m in run.team if m.id == call.to), None)
    if receiver and len(receiver.mail) >= limits.MAILBOX:
        return run, f"Refused: {call.to} has {limits.MAILBOX} unread messages. Wait until it has read them."
    if call.to == LEAD and run.lead and not from_lead:
        return tell_lead(run, text), "Sent."
    if not (member := next((m for m in run.team if m.id == call.to and m is not sender), None)):
        return run, f"Refused: you have no teammate {call.to!r}."
    wakes = member.phase == "idle"
    # A new request from the lead is not answered by an old report.
    member = member.but(mail=(*member.mail, text), account=None if from_lead else member.account)
    return run.with_step(member, phase="waiting" if wakes else member.phase), f"Sent{', and woke it' if wakes else ''}."


def _interrupt(run: Run, name: str) -> tuple[Run, str]:
    if not (member := next((m for m in run.team if m.id == name and m.phase in ("waiting", "work")), None)):
        return run, f"Refused: no teammate {name!r} is in a turn."
    run = run.cancelling(jobs.Turn, only=member.assignment or "")
    return run.with_step(
        member, phase="idle", mail=(), backoff=Backoff()
    ), f"{name} is interrupted. Its work is kept, and not merged."


def _board(run: Run, caller: Step, call: calls.Board) -> tuple[Run, str]:
    who, board = caller.id if caller.origin == "member" else LEAD, list(run.board)
    if call.action == "add":
        if not call.title.strip() or len(board) >= limits.TASKS:
            return run, f"Refused: a task needs a `title`, and the board holds {limits.TASKS}."
        board.append(Task(call.title))
    elif call.action != "list":
        if not 1 <= call.task <= len(board):
            return run, f"Refused: there is no task {call.task}."
        if (task := board[call.task - 1]).owner not in (None, who) and who != LEAD:
            return run, f"Refused: {task.owner} has claimed it."
        board[call.task - 1] = task.but(
            owner=who if call.action == "claim" else task.owner or who, done=call.action == "done"
        )
    lines = [f"{n}. [{'x' if t.done else ' '}] {t.title} ({t.owner or 'free'})" for n, t in enumerate(board, 1)]
    return run.but(board=tuple(board)), "\n".join(lines) or "The board is empty."
