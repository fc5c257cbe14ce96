"""Damaged, growing and long logs."""

import asyncio
import random

import pytest
import zstandard
from support.native_logs import assistant, call, dsh_header, dsh_turn, frames, lines, result, save, user

from signoff.conversations.logs import Log
from signoff.conversations.outline import Outline, body

TURNS = [record for n in range(3) for record in dsh_turn(f"问 {n}", f"Answer {n}")]
SHAPE = [[f"user: 问 {n}", f"assistant: Answer {n}"] for n in range(3)]


def test_damage_is_counted_and_the_rest_is_shown(read):
    view = read(
        user("one\u2028two"),
        b'{"type":"assistant","message":{"content":[{"type":"text","text":"half \\ud83d here"}]}}\n',
        b'{"type":"assistant","message":{"content":[{"type":"text","text":"byte \xff here"}]}}\n',
        *(b"not JSON\n", b"[1]\n", b"[" * 100_000 + b"\n", {"type": "user", "message": 5}),
        *({"type": "hologram"}, {"type": "progress", "message": "not an object"}, assistant("Fine")),
        lines(user("torn"))[:-9],
    )

    assert view.shape == [["user: one two", "assistant: half ? here", "assistant: byte \ufffd here", "assistant: Fine"]]
    assert (view.damaged, view.unknown) == (7, 1)
    assert body(view.source, view.turns[0].items[0].anchor).text == "one\u2028two"


@pytest.mark.parametrize("bad", [b"\\udc00", b"\xff"])
def test_bad_character_in_a_tools_input_or_output_loses_nothing(read, bad):
    view = read(lines(user("Go"), call("a", command="ls @"), result("a", "x@y", error=True)).replace(b"@", bad))

    assert [row.kind for row in view.turns[0].rows()] == ["user", "tool", "error"]
    assert view.turns[0].items[1].preview.startswith("Bash ls")
    assert body(view.source, view.turns[0].items[1].anchor).text[::2] == "xy"


def test_log_saved_on_windows_reads_like_a_clean_one(read):
    view = read(b"\xef\xbb\xbf" + lines(*TURNS).replace(b"\n", b"\r\n\r\n").rstrip())

    assert (view.shape, view.damaged) == (SHAPE, 0)


def test_torn_frame_costs_only_its_own_records(read):
    torn = frames(dsh_turn("Lost", "Lost")[1])[:-20]

    middle = read(frames(dsh_header(), *TURNS[:4]), torn, frames(*TURNS[4:]))
    last = read(frames(dsh_header(), *TURNS), torn)

    assert (middle.shape, middle.damaged) == (last.shape, last.damaged) == (SHAPE, 1)
    assert body(middle.source, middle.turns[2].items[1].anchor).text == "Answer 2"


@pytest.mark.parametrize("pack", [lines, frames])
def test_log_that_grows_by_any_pieces_ends_as_if_read_at_once(read, pack):
    rest, view, chance = pack(*TURNS), read(dsh_header(), pack=pack), random.Random(0)
    while rest:
        size = chance.choice([1, 2, 3, 17, 60])
        save(view.source.path, rest[:size])
        rest = rest[size:]
        view.refresh()

    assert (view.shape, view.damaged, view.rewrites) == (SHAPE, 0, 0)
    assert view.turns == read(dsh_header(), *TURNS, pack=pack).turns


def test_growing_log_is_read_only_from_where_it_was_left(read):
    view = read(user("One"), assistant("Early"), user("Two"))
    path = view.source.path
    path.write_bytes(path.read_bytes().replace(b"Early", b"Later") + lines(assistant("New")))

    assert [turn.number for turn in view.refresh()] == [2]
    assert view.shape == [["user: One", "assistant: Early"], ["user: Two", "assistant: New"]]
    assert view.refresh() == []


@pytest.mark.parametrize("pack", [lines, frames])
def test_log_that_is_cut_short_is_read_again(read, pack):
    view = read(dsh_header(), *TURNS, pack=pack)
    view.source.path.write_bytes(pack(dsh_header(), *TURNS[4:8]))

    assert (view.shape, view.rewrites) == (SHAPE[1:2], 1)


def test_each_follower_hears_of_each_change(read):
    view = read(user("One"), assistant("A"), user("Two"))

    async def listen():
        followers = [view.follow(since=2), view.follow()]
        heard = [await anext(follower) for follower in followers]
        save(view.source.path, assistant("B"), user("Three"))
        return heard + [await anext(follower) for follower in followers]

    assert [[turn.number for turn in turns] for turns in asyncio.run(listen())] == [[2], [1, 2], [2, 3], [2, 3]]


@pytest.mark.parametrize("pack", [lines, frames, lambda *records: zstandard.compress(lines(*records))])
def test_long_history_gives_its_newest_turns_without_reading_the_old(read, pack):
    chance = random.Random(0)
    turns = [record for n in range(300) for record in dsh_turn(f"Q{n}", chance.randbytes(5000).hex())]
    whole = read(dsh_header(), b"early damage\n", *turns, pack=pack)
    quick = Outline(Log(whole.source.path))

    newest = quick.newest(3)

    assert [turn.items for turn in newest] == [turn.items for turn in whole.page(count=3)]
    assert (quick.damaged, whole.damaged) == (0, 1)
    assert [turn.title for turn in whole.page(before=3)] == ["Q0", "Q1"]
    middle = whole.turns[150].items[1]
    assert whole.turn_of(middle.anchor).number == 151
    assert body(whole.source, middle.anchor) == body(Log(whole.source.path), middle.anchor)
    assert len(Outline(whole.source).newest(1000)) == 300
