"""A run's budget, and what happens as it runs out."""

from signoff.conversations.spend import Spend
from signoff.plans.records import Run
from signoff.plans.spec import Budget
from signoff.worker import jobs

NO_NEW_MEMBERS, REPORT_ONLY, SPENT = 70, 90, 100
TIERS = (NO_NEW_MEMBERS, REPORT_ONLY, SPENT)
REPORT = "The budget is nearly spent. Your work is saved, and you are now read-only. Say briefly where things stand."


def used(run: Run, now: float) -> Budget:
    return run.spent.but(seconds=run.seconds + (0 if run.settled else now - run.since))


def percent(run: Run, now: float) -> dict[str, float | None]:
    """Of each limit that is set. None while that kind of spend is unknown."""
    spent = used(run, now)
    limits = {name: limit for name in Budget.__struct_fields__ if (limit := getattr(run.spec.budget, name))}
    return {
        name: None if (own := getattr(spent, name)) is None else 100 * own / limit for name, limit in limits.items()
    }


def tier(run: Run, now: float) -> int:
    most = max(filter(None, percent(run, now).values()), default=0)
    return max((level for level in TIERS if most >= level), default=0)


def enforce(run: Run, now: float) -> Run:
    """Returns `run` itself when nothing changes."""
    level = tier(run, now)
    # What is left after the last approval costs nothing.
    if level == SPENT and (run.planning or any(step.phase != "merge" for step in run.open_steps)):
        return pause(run.but(tier=level), now)
    if level == run.tier:
        return run
    if level >= REPORT_ONLY > run.tier:
        run = run.cancelling(jobs.Turn)
    return run.but(tier=level)


def pause(run: Run, now: float) -> Run:
    return run.held("budget", f"The run has used {shares(run, now)}. It goes on when the budget is raised.")


def shares(run: Run, now: float) -> str:
    parts = (
        f"{'an unknown share' if n is None else f'{n:.0f}%'} of its {name}" for name, n in percent(run, now).items()
    )
    return ", ".join(parts)


def next_tier_time(run: Run) -> float | None:
    if not (limit := run.spec.budget.seconds) or run.tier == SPENT:
        return None
    # A little late, so that rounding cannot leave the run just under the tier when its alarm rings.
    return run.since - run.seconds + limit * min(level for level in TIERS if level > run.tier) / 100 + 0.001


def counted(run: Run, tokens: int, dollars: float | None) -> Run:
    money = run.spent.dollars if dollars is None else (run.spent.dollars or 0) + dollars
    return run.but(spent=Budget((run.spent.tokens or 0) + tokens or None, money))


def describe(spend: Spend) -> str:
    """Tokens, and the cost where some is known."""
    if spend.tokens is None:
        return "unknown: the agent reported none" if spend.unmetered_turns else "none"
    parts = [f"{'at least ' * bool(spend.unmetered_turns)}{spend.tokens:,}"]
    parts += [f"{spend.cached:,} of them cached"] if spend.cached else []
    if spend.dollars is not None:
        parts.append(f"{'at least ' * bool(spend.unpriced or spend.unmetered_turns)}${spend.dollars:.2f}")
    return ", ".join(parts)
