"""A run's report as Markdown, for a file or a pull request."""

import re
from collections.abc import Iterator, Sequence

from signoff import limits
from signoff.plans import budget, prompts
from signoff.plans.records import Fallback
from signoff.plans.view import RunView, StepView
from signoff.text import markdown_line


def report(run: RunView, public: bool = False) -> str:
    """A `public` one is written as the run ends, and leaves out what is known only afterwards or only here."""
    lines = [] if public else [f"# {_text(prompts.title(run.goal))}", ""]
    lines += [_text(run.goal), "", f"- Verdict: **{run.verdict}** on `{(run.commit or '')[:12]}`"]
    lines += [f"- Run `{run.id}`, by {_text(run.agent)}"]
    if not public:
        lines += [f"- Status: {run.status}" + (f". {_text(run.reason)}" if run.reason else "")]
        lines += [f"- Branch: {_text(run.branch or 'none')}", f"- Time: {run.seconds:.0f} s"]
        lines += [f"- Tokens: {budget.describe(run.spend) if run.spend else 'unknown'}"]
    sections = {
        "Steps": [line for step in (*run.steps, *run.final) for line in _step(step, public)],
        "Team": [f"- {_text(m.name)} ({_text(m.role or '')}, {_text(m.agent)}): {m.state}" for m in run.members],
        "Versions": [f"{n}. `{commit[:12]}`" for n, commit in enumerate(run.versions, 1) if run.iterations > 1],
        "Receipts": [f"- {_text(line)}" for line in (*map(prompts.receipt, run.checks), *run.notes)],
        "Findings": [f"- {_text(str(finding))}" for finding in run.findings],
        "Diff": [f"- {_text(f.path)} +{f.added or 0} -{f.removed or 0}" for f in run.diff if not public],
        "Unproven": [f"- {_text(gap)}" for gap in run.unproven],
    }
    lines += [line for title, body in sections.items() if body for line in ("", f"## {title}", "", *body)]
    text = "\n".join(lines) + "\n"
    return (
        text
        if not public or len(text) < limits.PULL_REQUEST
        else f"{text[: limits.PULL_REQUEST]}\n\nCut here. See `signoff report`.\n"
    )


def _step(step: StepView, public: bool) -> Iterator[str]:
    by = f", by {_text(step.reviewed_by)}" if step.reviewed_by else ""
    yield f"- **{_text(step.id)}** {_text(step.title)}: {step.status}{by}"
    for criterion in step.criteria:
        yield f"  - *{criterion.mark}*: {_text(criterion.text)}"
    for review in step.reviews:
        yield from _fallbacks(review.fallbacks, public)
        asked = f" (asked: {_text(review.asked)})" if review.asked != review.answered else ""
        choice = f" Chosen: {_text(review.verdict.choice)}" if review.verdict.choice else ""
        yield f"  - {review.verdict.result} by {_text(review.answered)}{asked}: {_text(review.verdict.reason)}{choice}"
    yield from _fallbacks(step.fallbacks, public)


def _fallbacks(fallbacks: Sequence[Fallback], public: bool) -> Iterator[str]:
    """A provider's error can name an account, an address or a path, so the public learns only its kind."""
    for fallback in fallbacks:
        reason = fallback.reason.partition(":")[0] if public else fallback.reason
        yield f"  - {_text(fallback.channel)} could not review: {_text(reason)}"


def _text(text: str) -> str:
    """The invisible space keeps a forge from mentioning or closing anything."""
    return re.sub(r"([@#])", "\\1\u200b", markdown_line(text))
