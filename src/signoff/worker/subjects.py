"""What placement and travel need to know of any job, read from the names of its fields."""

from signoff.worker.jobs import Job, Prepared, Result


def agent(job: Job) -> str | None:
    """The agent, model or other channel that it calls on."""
    return getattr(job, "agent", None) or getattr(job, "channel", None)


def conversation(job: Job) -> str:
    return getattr(job, "conversation", "")


def seat(job: Job) -> str:
    """Jobs of one seat share a copy and an agent's memory, and so stay on one machine while they can."""
    return getattr(job, "copy", "")


def commits(job: Job) -> list[str]:
    named = (getattr(job, field, None) for field in ("base", "commit", "onto"))
    return [*filter(None, named), *getattr(job, "others", {}).values()]


def made(job: Job, result: Result) -> str | None:
    """The commit that the job added."""
    commit = result.start if isinstance(result, Prepared) else getattr(result, "commit", None)
    return None if commit in commits(job) else commit
