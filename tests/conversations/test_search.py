"""The search index."""

import threading

import pytest
from support.machine import eventually
from support.native_logs import assistant, call, lines, result, save, user

from signoff.conversations.outline import body
from signoff.conversations.search import Index
from signoff.errors import SignoffError


@pytest.fixture
def index(tmp_path):
    return Index(tmp_path)


def test_chinese_words_of_any_length_prefixes_and_tool_output_are_found(read, index):
    first = read(
        user("请修复登录页面的bug"), call("a"), result("a", "Traceback: ZeroDivisionError"), assistant("Café fixed")
    )
    index.update([first.source, read(user("登山记录"), assistant("fixed NOT café")).source])

    def found(words):
        return sorted(hit.snippet for hit in index.search(words))

    assert found("登录") == found("页面的bug") == found("修 bug") == ["请修复登录页面的bug"]
    assert len(found("登")) == len(found("CAFE fix")) == 2
    assert found('"cafe fixed"') == ["Café fixed"]
    assert found('NOT "(') == ["fixed NOT café"]
    [hit] = index.search("zerodiv")
    assert (hit.conversation, hit.turn) == (first.source.id, 1)
    assert "Traceback" in body(first.source, hit.anchor).text
    with pytest.raises(SignoffError, match="nothing to search"):
        index.search(' "" * ')


def test_index_follows_a_log_that_grows_is_rewritten_and_goes(read, index):
    log = read(*(user(f"filler {n}") for n in range(199)), user("apple")).source
    index.update([log])
    save(log.path, assistant("apple pie"), user("apple tart"))
    index.update([log])

    assert [(hit.turn, hit.snippet) for hit in index.search("apple")] == [
        (201, "apple tart"),
        (200, "apple pie"),
        (200, "apple"),
    ]
    assert len(index.search("filler", limit=1000)) == 199

    log.path.write_bytes(lines(user("pear")))
    index.update([log])
    assert (index.search("apple"), len(index.search("pear"))) == ([], 1)

    index.update([])
    assert index.search("pear") == []


def test_updates_at_the_same_time_index_each_item_once(read, tmp_path):
    log = read(*(user(f"filler {n}") for n in range(1000))).source
    threads = [threading.Thread(target=Index(tmp_path).update, args=[[log]]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert sorted(hit.turn for hit in Index(tmp_path).search("filler", limit=5000)) == list(range(1, 1001))


def test_background_thread_keeps_the_index_fresh(read, index):
    log = read(user("apple")).source
    with index.kept_fresh(lambda: [log], every=0.01):
        eventually(lambda: index.search("apple"))
        save(log.path, user("pear"))
        assert eventually(lambda: index.search("pear"))[0].turn == 2
