"""The lessons of each checkout on this machine."""

from pathlib import Path
from typing import Literal

import msgspec

from signoff import lessons
from signoff.errors import SignoffError
from signoff.web import places
from signoff.web.desk import Desk
from signoff.web.pages import Data, Params


class Entry(msgspec.Struct, frozen=True):
    checkout: str
    lesson: lessons.Lesson


class _Mark(msgspec.Struct, forbid_unknown_fields=True):
    checkout: str
    id: str
    status: Literal["approved", "superseded"]


def listing(desk: Desk, params: Params) -> Data:
    return {"lessons": known(desk)}


def known(desk: Desk) -> list[Entry]:
    return [Entry(root, lesson) for root in places.checkouts(desk) for lesson in _of(desk, root).values()]


def mark(desk: Desk, body: Data) -> Data:
    asked = msgspec.convert(body, _Mark)
    if asked.checkout not in places.checkouts(desk):
        raise SignoffError(f"{asked.checkout} is not one of the workspaces.")
    return {"lessons": lessons.mark(Path(asked.checkout), _of(desk, asked.checkout), {asked.id: asked.status})}


def _of(desk: Desk, root: str) -> dict[str, lessons.Lesson]:
    runs = (one.run for one in desk.standings() if one.run.checkout == root)
    return lessons.known(Path(root), (lesson for run in runs for lesson in run.lessons))
