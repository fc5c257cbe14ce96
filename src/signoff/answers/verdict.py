"""A reviewer's answer. In doubt, it is never an approval."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from signoff import limits
from signoff.answers import fields, loose_json
from signoff.text import encodable

_OPENS = re.compile(r"""\{\s*+(?:["'“”＂]|(?:result|reason)\s*:)""", re.I)
_REFUSES = re.compile(
    r"(?:\bnot|n[’']t|\bcannot|\bnever|\bunable to)\W+(?:(?:yet|be|been)\W+)?approv(?:ed?|ing)\b"
    r"|\b(?:dis|un)approved?\b|\b(?:I|we)\s+(?:must\s+)?reject\b"
    r"|\b(?:verdict|result|decision)\b\W*reject(?:ed)?\b|^[^\w\n]*reject(?:ed)?\b(?! (?!because|since|for|as)\w)"
    r"|(?<!\bno )changes[ _]requested|\brequest(?:ing)?[ _]changes\b"
    r"|\b(?:do not|don[’']t) merge(?: (?:this|it|yet))*(?:[.!]|$)"
    r"|不通过|不予通过|[审评]\w?未通过|不能通过|不批准|驳回|(?:结论|结果|result)\W*(?:未通过|拒绝)",
    re.I | re.M,
)
_NOT_MEANT = re.compile(
    r"^\s*[>+]|\b(?:contains?|says?|reads|quotes?|example|format|claims?|if|once|unless|until|would|could|will)\b"
    r"|写着|包含|引用|例如|示例|格式|如果|若|之?后[，,]",
    re.I,
)
"""In the words that lead up to an approval: it is quoted, or promised."""
_COURTESY = re.compile(r"(?:(?:anything else|let me know|feel free|hope th|如有|如需|如果需要|希望)[^\n.。]*)?", re.I)


class Verdict(msgspec.Struct, frozen=True, omit_defaults=True):
    result: Literal["approved", "rejected"]
    reason: Annotated[str, Meta(description="Why. For a rejection, all that must change.")] = ""
    choice: Annotated[str | None, Meta(description="Which of the step's alternatives you choose, if it has any.")] = (
        None
    )
    lesson: Annotated[str | None, Meta(description="For a rejection: a rule for later work, in one sentence.")] = None


def read(answer: str, material: str) -> Verdict | None:
    """The verdict in a reviewer's last message, or None if that is unclear. `material` is what it was shown."""
    whole = fields.without_thinking(answer)
    answer, shown = encodable(whole[-limits.ANSWER :]), _squeezed(material)
    objects = list(itertools.islice(_objects(answer), limits.ANSWER_OBJECTS + 1))
    found = [(one, start, end) for one, start, end in objects if one and _squeezed(answer[start:end]) not in shown]
    if rejection := next((verdict for verdict, _, _ in reversed(found) if verdict.result == "rejected"), None):
        return rejection
    if not found:
        return Verdict("rejected", answer.strip()[-4000:]) if _REFUSES.search(answer) else None
    if len(whole) > limits.ANSWER or len(objects) > limits.ANSWER_OBJECTS:  # What was not read may reject.
        return None
    verdict, start, end = found[-1]
    # Anywhere but at the end, an approval is being talked about, or taken back.
    is_last = _COURTESY.fullmatch(answer[end:].strip(" \t\r\n`~*.!。！"))
    lead_in = re.sub(r"\s*(?:```|~~~)\w*\s*\Z", "\n", answer[max(0, start - 300) : start])
    sentence = re.split(r"[.!?]\s|[。！？\n]", re.sub(r"([:：])\W*\Z", r"\1", lead_in))[-1]
    doubtful = _REFUSES.search(answer) or contradicts_itself(verdict) or _NOT_MEANT.search(sentence)
    return verdict if is_last and not doubtful else None


def contradicts_itself(verdict: Verdict) -> bool:
    return verdict.result == "approved" and bool(_REFUSES.search(verdict.reason))


def _objects(text: str) -> Iterator[tuple[Verdict | None, int, int]]:
    """Each with its start and end. None is one that is broken, or no verdict."""
    end = 0
    for start in (opening.start() for opening in _OPENS.finditer(text)):
        if start >= end:  # One inside another object is data, not a verdict.
            verdict = None
            with contextlib.suppress(ValueError, RecursionError):
                value, length = loose_json.first(text[start:])
                end = start + length
                given = {name: encodable(str(item)) for name, item in fields.keyed(value).items()}
                verdict = msgspec.convert(given | {"result": fields.word(given.get("result", ""))}, Verdict)
            yield verdict, start, end


def _squeezed(text: str) -> str:
    """Only the letters, so that a quotation is known whatever its escapes, indentation or diff marks."""
    return fields.key(text.replace("\\n", ""))
