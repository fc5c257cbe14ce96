"""Titles, from a scripted model behind a real HTTP server."""

import asyncio
import json
import socket
import time

import pytest
from support.native_logs import assistant, call, result, save, user
from support.web_server import WebServer, chat

from signoff.config.user import ModelSettings, Settings, TitleSettings
from signoff.conversations import titles
from signoff.conversations.titles import Titles

TURN = user("修复登录"), call("a"), result("a", "SECRET=1"), assistant("好了")


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(titles, "FIRST_WAIT", 0.01)

    def run(url, *views, **options):
        models = {"local": ModelSettings("gpt-5.5", base_url=url)}
        writer = Titles(tmp_path, Settings(models=models, titles=TitleSettings(**{"model": "local"} | options)), {})

        async def one(view):
            return [titled.title or titled.failure async for titled in writer.write(view, view.turns)]

        async def together():
            return await asyncio.gather(*map(one, views))

        return asyncio.run(together())

    return run


def test_only_ended_turns_are_sent_and_forks_and_restarts_share_one_request(read, write):
    view, fork = read(*TURN, user("Still running"), call("b")), read(b"\n", *TURN)
    with WebServer(chat("<think>Hm</think>\n**标题：**“修复登录页”")) as server:
        assert write(server.url, view, fork) == [["修复登录页"]] * 2
        assert write(server.url, read(*TURN)) == [["修复登录页"]]

    [post] = server.posts
    sent = str(json.loads(post["body"])["messages"])
    assert "修复登录" in sent and "language" in sent
    assert "SECRET" not in sent and "Still running" not in sent


def test_turns_that_differ_only_past_their_previews_get_their_own_titles(read, write):
    view = read(*(record for end in "ab" for record in (user("x" * 500 + end), assistant("Done"))))
    with WebServer(chat("One"), chat("Two")) as server:
        assert sorted(write(server.url, view, concurrency=1)[0]) == ["One", "Two"]


def test_passing_failure_is_retried_twice_and_remembered_for_a_minute(read, write, monkeypatch):
    view, busy = read(*TURN), (503, {"error": {"message": "Overloaded"}})
    with WebServer(busy, busy, busy, busy, chat("At last")) as server:
        for _ in range(2):
            assert "Overloaded" in write(server.url, view)[0][0]
            assert len(server.posts) == 3
        later = time.time() + 61
        monkeypatch.setattr(time, "time", lambda: later)

        assert write(server.url, view) == [["At last"]]


def test_refusal_is_not_retried_and_other_settings_try_at_once(read, write):
    view = read(*TURN)
    with WebServer((400, {"error": {"message": "No such effort"}}), chat("Fine")) as server:
        assert "No such effort" in write(server.url, view, effort="high")[0][0]
        assert len(server.posts) == 1
        assert write(server.url, view) == [["Fine"]]


def test_server_that_sends_no_byte_times_out(read, write):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        [[failure]] = write(f"http://127.0.0.1:{silent.getsockname()[1]}", read(*TURN), timeout=0.2, retries=0)

    assert "no answer in 0.2 s" in failure


def test_no_more_requests_are_open_than_allowed(read, tmp_path):
    view = read(*(record for n in range(7) for record in (user(f"Q{n}"), assistant("A"))))
    open_now, seen = set(), []

    async def serve(reader, writer):
        await reader.readuntil(b"this chat.")
        open_now.add(writer)
        seen.append(len(open_now))
        while len(seen) < 3:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)
        open_now.remove(writer)
        writer.close()

    async def run():
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
            model = ModelSettings("m", base_url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
            writer = Titles(tmp_path, Settings(models={"m": model}, titles=TitleSettings("m", retries=0)), {})
            return [titled async for titled in writer.write(view, view.turns)]

    assert len(asyncio.run(run())) == len(seen) == 7
    assert max(seen) == 3


def test_waits_grow_from_0_8_to_5_seconds():
    assert [titles.backoff(attempt, None) for attempt in range(5)] == [0.8, 1.6, 3.2, 5, 5]
    assert titles.backoff(0, 3) == 3


def test_same_means_the_conversations_model_and_effort_and_off_means_no_request(read, write):
    view, foreign = (
        read(user("Go"), assistant("Done") | {"effort": "low"}),
        read(user("Hi"), assistant("Ho", model="other")),
    )
    with WebServer(chat("A title")) as server:
        assert write(server.url, view, model="off") == [[]]
        assert "'other'" in write(server.url, foreign, model="same")[0][0]
        assert write(server.url, view, model="same", effort="same") == [["A title"]]

    [sent] = [json.loads(post["body"]) for post in server.posts]
    assert (sent["model"], sent.get("reasoning_effort")) == ("gpt-5.5", "low")


def test_command_shows_titles_and_says_why_one_is_missing(machine):
    log = save(machine.folder / "log.jsonl", *TURN)
    with WebServer(chat("登录"), (401, {"error": {"message": "Bad key"}})) as server:
        machine.configure("models.local", model="m", base_url=server.url)
        machine.configure("titles", model="local")
        assert machine.json("outline", str(log))["turns"][0]["title"] == "登录"
        shown = machine.json("outline", str(save(log, user("Next"), assistant("Done"))))

    assert (shown.code, [turn["title"] for turn in shown["turns"]]) == (0, ["登录", "Next"])
    assert "Bad key" in shown["title_failure"]
