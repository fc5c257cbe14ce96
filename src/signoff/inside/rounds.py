"""Whether an agent may stop, as a pure function of the gate's report and of what was said before."""

from typing import NamedTuple

from msgspec import structs

from signoff.gate.records import Report
from signoff.inside.memory import Watch

# An agent hears of these once. To press it would only make it undo honest work, or meddle with the machine.
_FOR_A_PERSON = frozenset(("review-required", "setup-fault", "examination-failed", "no-required-tasks"))
_LENGTH = 9000
"""Agents cut a hook's words at about 10,000 characters."""


class Reply(NamedTuple):
    to_agent: str = ""
    """Sends it back to work."""
    to_user: str = ""


def decide(watch: Watch, report: Report, limit: int) -> tuple[Watch, Reply]:
    if report.verdict == "passed":
        return let_go(watch, report.snapshot), Reply()
    codes, why = {reason.code for reason in report.reasons}, " ".join(reason.message for reason in report.reasons)
    details = f"See: signoff verify{f' --base {report.base}' if report.base else ''}"
    if codes == {"no-required-tasks"}:
        notice = "" if codes <= {*watch.told} else f"Signoff cannot verify this change. {why} {report.next}"
        return _told(let_go(watch, report.snapshot), codes), Reply(to_user=notice)
    matters = {*(finding.id for finding in report.findings), *codes & _FOR_A_PERSON}
    # Checks that wait on one that cannot run here count as missing.
    mendable = codes - _FOR_A_PERSON - ({"missing-receipt"} if "setup-fault" in codes else set())
    if not mendable and matters <= {*watch.told}:
        lines = [*report.setup_faults[:3], *map(str, report.findings[:5])]
        notice = "\n".join([f"Signoff: this change has NOT passed, and needs you. {why}", *lines, details])
        return let_go(watch, report.snapshot), Reply(to_user=notice)
    if watch.rounds >= limit:
        rounds = f"{watch.rounds} round{'s' * (watch.rounds != 1)}"
        notice = f"Signoff gave up after {rounds}: this change has NOT passed. {why}\n{details}"
        return let_go(watch, report.snapshot), Reply(to_user=notice)
    watch = _told(structs.replace(watch, rounds=watch.rounds + 1, is_working=True), matters)
    return watch, Reply(to_agent=_instruction(report, why, watch.rounds, limit))


def let_go(watch: Watch, snapshot: str | None) -> Watch:
    return structs.replace(watch, quiet=snapshot or watch.quiet, is_working=False, rounds=0)


def _told(watch: Watch, matters: set[str]) -> Watch:
    return structs.replace(watch, told=tuple(sorted({*watch.told, *matters})))


def _instruction(report: Report, why: str, round: int, limit: int) -> str:
    evidence = "\n\n".join(filter(None, (why, *report.setup_faults[:3], report.digest())))
    advice = ["Mend the cause, and do not weaken the checks. Signoff checks again when you stop."]
    if report.findings:
        advice.append(
            "Undo your own changes to tests and checks, unless the task calls for them; then tell the user why."
        )
    if round == limit:
        advice.append("This is the last round. If it still does not pass, tell the user so plainly.")
    cut = evidence if len(evidence) <= _LENGTH else f"{evidence[:_LENGTH]}\n[the rest is left out]"
    opening = f"Signoff: you are not done. The gate is {report.verdict} (round {round} of {limit})."
    return "\n\n".join([opening, cut, " ".join(advice)])
