"""How far each acceptance criterion of a step is backed."""

import re
from typing import Literal

from msgspec import Struct

from signoff.plans.records import GATE, Step

_NEEDS_THE_WORLD = re.compile(
    r"\b(restart|reboot|(re)?deploy|in production|rollout|roll out)|重启|部署|上线|生产环境", re.I
)
_PASSES = r"(?:should |must |still )?(?:pass(?:es)?|succeeds?|(?:is|are) green|全部通过|通过)\W*"
_TESTS_PASS = re.compile(rf"(?:all |the |existing |所有|全部|现有)*(?:tests?|test suite|checks|测试)\s*{_PASSES}", re.I)


class Criterion(Struct, frozen=True):
    text: str
    mark: Literal["proven", "reviewed", "unverified"]
    by: str | None = None


def marked(step: Step) -> tuple[Criterion, ...]:
    return tuple(_mark(text, step) for text in step.spec.acceptance)


def _mark(text: str, step: Step) -> Criterion:
    """Proven only when the criterion says no more than that a check passes, and a receipt says the same."""
    if step.phase != "approved":
        return Criterion(text, "unverified")
    ran = [check for check in step.gate.checks if check.receipt] if step.gate else []
    named = [check for check in ran if re.fullmatch(rf"`?{re.escape(check.id)}`?\s*(?:{_PASSES})?", text, re.I)]
    if _TESTS_PASS.fullmatch(text) and any(check.purpose == "test" for check in ran):
        named = ran
    if named and all(check.status == "passed" for check in named):
        return Criterion(text, "proven", ", ".join(check.id for check in named))
    if step.confirmed:
        return Criterion(text, "reviewed", "person")
    if named or _NEEDS_THE_WORLD.search(text) or step.reviewed_by == GATE:
        return Criterion(text, "unverified")
    return Criterion(text, "reviewed", step.reviewed_by)
