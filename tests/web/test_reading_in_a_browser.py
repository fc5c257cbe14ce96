"""Conversations and settings, in real Chromium."""

import re
import tomllib

from playwright.sync_api import expect
from support.app import App
from support.machine import eventually
from support.native_logs import assistant, call, result, save, user
from support.repos import FIX, QUICK_PROJECT
from support.web_server import WebServer, chat


def turn(number):
    calls = [record for name in "ab" for record in (call(f"{name}{number}"), result(f"{name}{number}", "out " * 300))]
    return [user(f"Question {number}"), *calls, assistant(f"Answer {number}\n" + "and so on\n" * 8)]


def log(machine, *records):
    return save(machine.home / ".claude/projects/-project/long.jsonl", *records)


def test_jump_to_the_first_of_2000_turns_share_refresh_follow_and_search(machine, page):
    log(
        machine,
        user("修复四舍五入的错误"),
        *(record for number in range(1, 2001) for record in turn(number)[number == 1 :]),
    )
    app = App(machine)
    page.goto(f"{app.base}/conversations?token={app.token}")
    page.get_by_text("修复四舍五入的错误").click()

    newest = page.locator(".turn:last-of-type > .assistant")  # Not by its text: Playwright is slow in so long a page.
    expect(newest).to_contain_text("Answer 2000")
    expect(newest).to_be_in_viewport()
    expect(page.locator(".card")).to_have_count(2000)
    assert page.locator(".card[open]").count() == 0
    log(machine, user("One more"), assistant("Just written"))
    expect(newest).to_contain_text("Just written")
    expect(newest).to_be_in_viewport()

    page.locator(".card > summary").first.click()
    expect(page.locator(".message").filter(has_text="修复四舍五入")).to_be_in_viewport()
    page.locator(".card[open]").get_by_text("2 tool calls").click()
    page.locator(".card[open]").get_by_text("b1").click()
    expect(page.locator(".call[open] pre").last).to_contain_text("out out")
    shared = page.context.new_page()
    shared.goto(page.url)
    expect(shared.locator(".call.tool[open]")).to_contain_text("b1")
    shared.close()

    page.keyboard.press("j")
    expect(page.locator(".card[data-current]")).to_contain_text("Question 2")
    before = page.url
    page.locator("#transcript").evaluate("box => box.scrollBy(0, 1000)")
    page.wait_for_url(lambda url: url != before)
    anchor = page.locator(f"#{page.url.rpartition('=')[2]}")
    place, titles = anchor.bounding_box()["y"], page.locator(".turn > header")
    edge = page.locator("#transcript").bounding_box()["y"]
    assert any(-44 < one.bounding_box()["y"] - edge <= 0 for one in titles.all()), "a title sticks"
    page.reload()
    expect(page.locator(".card[open] details[open]")).to_contain_text("b1")
    eventually(lambda: abs(anchor.bounding_box()["y"] - place) < 2)  # Bodies above it may still be loading.

    page.keyboard.press("End")
    expect(newest).to_contain_text("Just written")
    expect(newest).to_be_in_viewport()
    page.keyboard.press("/")
    page.locator("#search").fill("四舍五入")
    page.locator("#found mark").click()
    expect(page.locator(".message").filter(has_text="修复四舍五入")).to_be_in_viewport()
    assert re.search(r"/conversations/long\?at=u0$", page.url)


def test_titles_are_chosen_in_the_settings_and_a_failure_shows_its_cause(machine, page):
    log(machine, *turn(1))
    with WebServer(chat("A model's title"), (401, {"error": {"message": "no such key"}})) as server:
        machine.configure("models.local", model="m", base_url=server.url)
        file = machine.state / "config.toml"
        file.write_text(f"# Mine\n{file.read_text()}")
        app = App(machine)
        page.goto(f"{app.base}/settings?token={app.token}")
        page.locator("#title-model").click()
        page.get_by_role("option", name="local").click()
        page.get_by_label("Retries").fill("0")
        page.locator("#titles").get_by_role("button", name="Save").click()

        expect(page.locator("#titles .saved")).to_be_visible()
        expect(page.get_by_label("config.toml")).to_have_value(file.read_text())
        assert file.read_text().startswith("# Mine\n")
        assert tomllib.loads(file.read_text())["titles"].items() >= {"model": "local", "retries": 0}.items()
        expect(page.get_by_label("config.toml")).to_be_hidden()
        page.get_by_text("Show the file").click()
        page.get_by_label("config.toml").fill("[titles]\nmodle = 1")
        page.locator("#file").get_by_role("button", name="Save").click()
        expect(page.locator("#file .fault")).to_contain_text("modle")

        page.goto(f"{app.base}/conversations/long")
        expect(page.locator("[data-title]")).to_have_text(["A model's title"] * 2)
        log(machine, *turn(2))
        expect(page.locator("#title-failure")).to_contain_text("HTTP 401")
        expect(page.locator(".card [data-title]")).to_have_text(["A model's title", "Question 2"])


def test_browser_without_the_token_sees_nothing_and_gets_no_cookie(machine, page):
    app = App(machine)
    assert page.goto(f"{app.base}/settings").status == 401
    expect(page.get_by_text("This page needs its token")).to_be_visible()

    page.goto(app.url)
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    page.goto(f"{app.base}/?token=stale")

    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert page.context.cookies() == []


def test_message_grows_live_and_the_tab_outlasts_the_hub(machine, page):
    machine.agent([{"say": "Half"}, {"wait": "go"}, {"say": " and whole"}, {"sh": "echo seen"}, FIX])
    app = App(machine, machine.repo(QUICK_PROJECT))
    name = app.api("/runs", goal="Fix it")["run"]["id"]
    eventually(lambda: app.api("/conversations")["conversations"])
    page.goto(f"{app.base}/conversations/{name}?token={app.token}")
    expect(page.locator(".assistant .prose")).to_have_text("Half")
    page.locator(".card > summary").click()
    machine.release("go")
    expect(page.locator(".assistant .prose")).to_have_text("Half and whole")
    expect(page.locator(".card a.item")).to_have_text(["Fix it", "Half and whole", "echo seen"])

    machine.json("watch", name)
    machine.signoff("hub", "stop")
    expect(page.locator(".offline")).to_be_visible()
    other = page.context.new_page()
    other.goto(App(machine).url)
    other.close()
    expect(page.locator(".offline")).to_be_hidden()
