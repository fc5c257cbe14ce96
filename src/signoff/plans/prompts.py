"""What agents are told."""

import re
import unicodedata

from signoff.plans.records import Run, Step

_RULES = """\
You are working in an isolated copy of the repository. When you end your turn, Signoff commits the files as they \
are, runs the repository's checks itself on a clean copy, and tells you what failed. Saying that the work is done \
proves nothing, and neither does weakening a test or a check. You need not commit.

You may stop honestly. If the task cannot be done, or needs something that only a person can give, call the \
`blocked` tool of the `signoff` server with the reason. That is a good outcome; a false claim is not."""
NOTHING_CHANGED = (
    "You ended your turn with no file changed. Only the files in the working tree count, not a stash or another "
    "branch. Do the work, or call the `blocked` tool to say why you cannot."
)
RESUMED = "The person has resumed the run. Go on."
_SHOWN = 30


def briefing(run: Run, step: Step) -> str:
    parts = [run.spec.goal, *(f"The person added: {text}" for text in step.told), _RULES]
    if run.origin and (failing := [name for name in run.origin.report.failures if name not in run.known_failures]):
        parts.append(f"These fail already, and must pass at the end:\n{listed(failing)}")
    return "\n\n".join(parts)


def next_prompt(step: Step) -> str:
    return "\n\n".join(filter(None, [step.feedback, *(f"The person says: {text}" for text in step.unread)]))


def failed(digest: str) -> str:
    return f"Signoff ran the checks on a clean copy of your work, and they did not pass.\n\n{digest}"


def listed(names: list[str]) -> str:
    more = [f"  and {len(names) - _SHOWN} more"] if len(names) > _SHOWN else []
    return "\n".join([*(f"  {name}" for name in names[:_SHOWN]), *more])


def title(text: str) -> str:
    line = text.strip().splitlines()[0]
    return line if len(line) <= 72 else f"{line[:71]}…"


def branch(run: Run) -> str:
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", title(run.spec.goal)).lower())
    return f"signoff/{'-'.join(words)[:48].strip('-') or run.id}"


def commit_message(run: Run, step: Step) -> str:
    subject = title((*step.told, *step.unread)[-1]) if step.told or step.unread else step.title
    return f"{subject}\n\nSignoff-Run: {run.id}\nSignoff-Agent: {run.spec.agent}\n"
