"""Folds events into turns of items. The fold only ever changes the last turn, or adds one."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from signoff.conversations import events
from signoff.conversations.sources import Stamp
from signoff.text import COLOURS

PREVIEW = 100
Kind = Literal["user", "assistant", "tool", "tool-group", "error", "compaction", "notice"]


class Item(Struct, omit_defaults=True, gc=False):
    kind: Kind
    anchor: str
    """The kind's initial, the position of the record, and a number if that record has several: `t4096-1`."""
    preview: str
    status: events.ToolStatus | None = None
    mark: Literal["steering", "subagent", "signoff"] | None = None
    count: int | None = None
    items: "list[Item] | None" = None
    """The calls of a group."""


class Turn(Struct, gc=False):
    number: int | None
    """None when the log's beginning was not read."""
    title: str
    position: int
    at: float | None
    items: list[Item]
    ended: bool = False
    tokens: int = 0

    def rows(self) -> list[Item]:
        """The items, with each group's calls in its place."""
        return [row for item in self.items for row in item.items or (item,)]


class Body(Struct, omit_defaults=True):
    text: str
    """A message, a summary, or a call's output."""
    input: str = ""


def preview(text: str) -> str:
    start = text[: PREVIEW + 1].replace("\n", " ")
    if "  " in start or not start.isprintable():
        start = " ".join(COLOURS.sub("", text.lstrip()[: 4 * PREVIEW]).split())
    return start.strip() if len(start) <= PREVIEW else start[: PREVIEW - 1].strip() + "…"


def position(anchor: str) -> int | None:
    digits = anchor[1:].partition("-")[0]
    return int(digits) if digits.isdecimal() and len(digits) < 19 else None


class Fold:
    def __init__(self, first: int | None = 1, *, bodies: bool = False) -> None:
        self.turns: list[Turn] = []
        self.bodies: dict[str, Body] | None = {} if bodies else None
        self.model: str | None = None
        self.effort: str | None = None
        self.folder: str | None = None
        self.speaking: Item | None = None
        """The message that a further piece would continue."""
        self._number, self._position = first, 0
        self._stamp: Stamp = None
        self._pieces: list[str] = []
        self._calls: dict[str, tuple[Item | None, events.ToolCall | None]] = {}
        self._anchors: dict[str, int] = {}
        self._began = self._worked = self._cut = False
        self._command = ""
        self._rules: dict[type, Callable[[Any], object]] = {
            events.Prompt: self._prompt,
            events.Text: self._text,
            events.ToolCall: self._call,
            events.Usage: self._usage,
            events.TurnBegan: self._begin,
            events.TurnEnded: self._end,
            events.Configured: self._configure,
            events.Compacted: self._compact,
            events.Failed: lambda event: self._add("error", event.text),
            events.Notice: lambda event: self._add("notice", event.text),
        }

    def add(self, position: int, stamp: Stamp, happened: Sequence[events.Event]) -> None:
        self._position, self._stamp = position, stamp
        for event in happened:
            if rule := self._rules.get(type(event)):
                rule(event)

    def flush(self) -> None:
        """Brings the body of a message in pieces up to date; joining at each piece would be quadratic."""
        if self.speaking and self.bodies is not None:
            self.bodies[self.speaking.anchor].text = "".join(self._pieces)

    def _open(self) -> Turn:
        if self.turns:
            self._close_message()
            self.turns[-1].ended = True
        turn = Turn(self._number, f"Turn {self._number or ''}".strip(), self._position, _seconds(self._stamp), [])
        self.turns.append(turn)
        self._number = self._number and self._number + 1
        self._calls, self._anchors, self._command = {}, {}, ""
        self._began = self._worked = self._cut = False
        return turn

    def _close_message(self) -> None:
        self.flush()
        self.speaking = None

    def _item(self, kind: Kind, text: str, label: str = "") -> Item:
        if not self.turns:
            self._open()
        if self.speaking:
            self._close_message()
        anchor = f"{kind[0]}{self._position}"
        earlier = self._anchors[anchor] = self._anchors.get(anchor, -1) + 1
        if earlier:
            anchor = f"{anchor}-{earlier}"
        if self.bodies is not None:
            self.bodies[anchor] = Body(text)
        return Item(kind, anchor, preview(label or text))

    def _add(self, kind: Kind, text: str, label: str = "") -> Item:
        item = self._item(kind, text, label)
        turn = self.turns[-1]
        if not turn.items:
            turn.title = item.preview or turn.title
        turn.items.append(item)
        return item

    def _begin(self, _: events.TurnBegan) -> None:
        if not self.turns or self.turns[-1].ended or self._began or self._worked:
            self._open()
        self._began = True

    def _end(self, event: events.TurnEnded) -> None:
        if self.turns:
            self._close_message()
            self.turns[-1].ended, self._cut = True, event.reason == "cancelled"

    def _prompt(self, event: events.Prompt) -> None:
        if event.steering and self._cut:  # Over ACP, a turn must be cancelled in order to steer it.
            self.turns[-1].ended = self._cut = False
        text, going = event.text, bool(self.turns) and not self.turns[-1].ended
        if going and self._command and not self._worked:
            # An agent logs a slash command as typed, and again as the prompt that it becomes.
            if text.strip() in (self._command, self._command.partition(" ")[2].strip()):
                return
            began = self._began
            self._open()
            self._began = began
        elif not (going and (self._began or event.steering)):
            self._open()
        turn, item = self.turns[-1], self._item("user", text)
        if self.bodies is not None:
            self.bodies[item.anchor].input = event.sent
        if self._worked or (going and event.steering):
            item.mark = "steering"
            turn.items.append(item)
            return
        item.mark = "signoff" if event.source == "signoff" else None
        place = len(turn.items)
        while place and turn.items[place - 1].kind != "user":
            place -= 1
        turn.items.insert(place, item)
        if not place:
            turn.title = item.preview or turn.title
            self._command = text.strip() if text.startswith("/") and not self._began else ""

    def _text(self, event: events.Text) -> None:
        if self.speaking and not event.whole:
            self._pieces.append(event.text)
            if len(self.speaking.preview) < PREVIEW - 1 and len(self._pieces) < 4 * PREVIEW:
                self.speaking.preview = preview("".join(self._pieces))
                self._retitle(self.speaking)
        elif event.text and not event.text.isspace():
            item = self._add("assistant", event.text)
            self._worked, self.turns[-1].ended = True, False
            if not event.whole:
                self.speaking, self._pieces = item, [event.text]

    def _call(self, call: events.ToolCall) -> None:
        item, before = self._calls.get(call.id, (None, None))
        # A result alone, whose call was lost or not read, has no title and makes no row.
        if item is None and (call.title or call.status in ("pending", "in_progress")):
            item = self._item("tool", "", _label(call))
            self._place(item, call.subagent)
        elif item and before and (label := _label(call)) != _label(before):
            item.preview = preview(label)
            self._retitle(item)
        self._calls[call.id] = item, call
        if item:
            item.status = call.status
            if self.bodies is not None:
                self.bodies[item.anchor] = Body(call.output, call.input or call.command or "\n".join(call.paths))
        if call.status == "failed" and not (before and before.status == "failed"):
            self._add("error", call.output if call.output.strip() else "The tool failed.")

    def _place(self, call: Item, subagent: bool) -> None:
        turn = self.turns[-1]
        self._worked, turn.ended = True, False
        call.mark = "subagent" if subagent else None
        last = turn.items[-1] if turn.items else None
        if last and last.kind == "tool":
            last = turn.items[-1] = Item("tool-group", f"g{last.anchor[1:]}", last.preview, None, last.mark, 1, [last])
        if last and last.items:
            last.items.append(call)
            last.count, last.mark = len(last.items), last.mark or call.mark
        else:
            turn.items.append(call)
            self._retitle(call)

    def _retitle(self, item: Item) -> None:
        if self.turns[-1].items[0] is item:
            self.turns[-1].title = item.preview or self.turns[-1].title

    def _compact(self, event: events.Compacted) -> None:
        items = self.turns[-1].items if self.turns else []
        if event.summary and items and items[-1].kind == "compaction":
            items.pop()  # Claude Code logs the boundary, and then the summary.
        self._add("compaction", event.summary, "Context compacted")

    def _usage(self, usage: events.Usage) -> None:
        if self.turns:
            self.turns[-1].tokens += usage.input + usage.output + usage.cached

    def _configure(self, event: events.Configured) -> None:
        self.model, self.effort = event.model or self.model, event.effort or self.effort
        self.folder = self.folder or event.folder


def _label(call: events.ToolCall) -> str:
    """Some agents title a live call with the tool's name alone."""
    if (call.command or call.paths) and " " not in call.title:
        subject = call.command or call.paths[0]
        return subject if call.title in subject else f"{call.title} {subject}"
    return call.title or call.kind


def _seconds(stamp: Stamp) -> float | None:
    if not isinstance(stamp, str):
        return stamp and stamp / 1000
    try:
        return datetime.fromisoformat(stamp).timestamp()
    except ValueError:
        return None
