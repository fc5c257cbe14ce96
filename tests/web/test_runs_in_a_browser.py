"""A person runs everything from the page, in real Chromium. The agent is scripted."""

import json

from playwright.sync_api import expect
from support.app import App
from support.machine import eventually
from support.repos import FIX, QUICK_PROJECT
from support.verdicts import call, only, plans

MARKUP = '<img src=x onerror="document.title=1"><a id="planted" href="/">x</a>'


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def tab(page, name):
    page.locator("#tabs").get_by_text(name).click()
    return page.locator(f"#tab-{name.lower()}")


def test_start_allow_reject_and_approve(machine, page):
    repo = machine.repo(QUICK_PROJECT)
    machine.agent([], name="idle")
    asking = {"ask": {"title": f"Fetch {MARKUP}\u202e", "kind": "fetch"}, "then": [FIX]}
    second = [{"wait": "go"}, {"write": {"<b>note": f"{MARKUP}\u2067"}}]
    agent = machine.agent([{"sh": "echo $MY_KEY"}, asking, {"say": MARKUP}], second)
    machine.configure("agents.scripted", variables=["MY_KEY"])
    machine.json("status")  # The hub starts in another shell.
    page.goto(App(machine, repo, {"MY_KEY": "from-this-shell"}).url)
    assert "token" not in page.url

    page.keyboard.press("c")
    page.get_by_label("Goal").fill(f"Fix it {MARKUP}")
    page.locator("#agent").press_sequentially("ript")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(["scripted"])
    page.keyboard.press("Enter")
    page.locator("#reviewers").fill("nobody")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#start .fault")).to_contain_text("'nobody' is neither an agent")
    page.locator("#reviewers").fill("human")
    page.keyboard.press("Control+Enter")

    page.wait_for_url("**/runs/*")
    expect(page.locator("#needed")).to_have_text("1")
    name = page.url.rpartition("/")[2]
    page.get_by_role("link", name="Inbox").click()
    expect(page.locator(f"#waiting-{name}")).to_contain_text(f"Fetch {MARKUP}<U+202E>")
    button(page, "Allow").click()

    page.get_by_label("What must change").fill("Leave a note")
    page.reload()
    expect(page.get_by_label("What must change")).to_have_value("Leave a note")
    page.get_by_label("What must change").press("Control+Enter")
    eventually(lambda: agent.saw("waiting"))
    page.locator(f"#run-{name}").click()
    expect(page.locator("#activity")).to_contain_text("Leave a note")
    machine.release("go")
    expect(tab(page, "Diff").locator(".added")).to_contain_text([f"{MARKUP}<U+2067>", "fixed"])
    button(page, "Approve").click()
    expect(page.locator("#status")).to_have_text("Signed off")

    run = machine.json("status", name)
    assert (run["steps"][0]["reviewed_by"], repo.git("show", f"{run['branch']}:state")) == ("person", "fixed")
    assert agent.saw("sh")[0]["output"] == "from-this-shell\n"
    assert "Leave a note" in agent.prompts[1]
    tab(page, "Receipts").locator("summary").first.click()
    expect(page.locator(".log")).to_have_text("fixed")
    expect(tab(page, "Reviews").locator(".pill")).to_have_text(["Rejected", "Approved"])
    expect(tab(page, "Trace")).to_contain_text("Leave a note")
    expect(tab(page, "Findings")).to_contain_text("No open findings")
    expect(tab(page, "Spend")).to_contain_text("not in these figures: 2")
    tab(page, "Steps").get_by_role("link", name="Conversation").click()
    expect(page.locator(".message > :is(.text, .prose)")).to_have_text([f"Fix it {MARKUP}", MARKUP, "Leave a note"])
    assert page.locator("#planted").count() == 0

    page.get_by_role("link", name="Lessons").click()
    button(page, "Adopt").click()
    expect(page.locator(".pill")).to_have_text("Approved")
    assert [(one["status"], one["decision"]) for one in machine.json("lessons", cwd=repo)["lessons"]] == [
        ("approved", "Leave a note")
    ]


def test_steer_stop_resume_replan_and_paste(machine, page):
    repo = machine.repo(QUICK_PROJECT)
    agent = machine.agent([{"wait": "never"}], when={only("Mend"): [[FIX]]})
    app = App(machine, repo)
    plan = [{"id": "a", "title": "Linger"}, {"id": "b", "title": "Later", "depends_on": ["a"]}]
    name = app.api("/runs", goal="Fix it", plan=json.dumps(plan), reviewers=["paste"])["run"]["id"]
    page.goto(f"{app.base}/runs/{name}?token={app.token}")
    expect(page.locator(".node")).to_have_text(["LingerWorking", "LaterPending"])
    assert page.locator(".edge").count() == 1
    eventually(lambda: agent.saw("waiting"))

    button(page, "Steer").click()
    page.get_by_label("Message").fill("Hurry")
    button(page, "Send").click()
    expect(page.locator("#activity .user").last).to_have_text("Hurrysteering")
    assert len(machine.json("outline", name)["turns"]) == 1
    button(page, "Stop").click()
    expect(page.locator("#status")).to_have_text("Stopped")
    button(page, "Resume").click()
    expect(page.locator("#status")).to_have_text("Running")

    button(page, "Replan").click()
    page.get_by_label("Your own plan").fill('[{"id": "m", "title": "Mend", "depends_on": ["gone"]}]')
    button(page, "Send").click()
    expect(page.locator("#replan .fault")).to_contain_text("depends on 'gone'")
    page.get_by_label("Your own plan").fill('[{"id": "m", "title": "Mend"}]')
    button(page, "Send").click()
    page.get_by_label("The answer").fill("Looks fine")
    button(page, "Hand in").click()
    expect(page.locator("#decision")).to_contain_text("no clear verdict")
    assert "moved on" in app.api(f"/runs/{name}", type="approve", seen="an older commit")["error"]
    assert "no field `step`" in app.api(f"/runs/{name}", type="approve", step="other")["error"]
    page.get_by_label("The answer").fill('{"result": "approved", "reason": "It is mended"}')
    button(page, "Hand in").click()

    expect(tab(page, "Reviews").locator(".review").first).to_contain_text("It is mended")
    assert app.api(f"/runs/{name}")["run"]["steps"][0]["reviewed_by"] == "paste"


def test_team_on_a_phone_in_chinese(machine, page):
    repo = machine.repo(QUICK_PROJECT)
    scout = [[{"sh": "cat state"}, call("report", text="See state:1", answer="broken")]]
    lead = [call("task_board", action="add", title="Tidy up"), call("spawn_teammate", name="ada", task="Look around")]
    machine.agent([*lead, {"wait": "never"}], when={"Look around": scout})
    app = App(machine, repo)
    name = app.api("/runs", goal="Fix it", team=True, budget={"minutes": 30})["run"]["id"]
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"{app.base}/runs/{name}/team?token={app.token}")

    expect(page.locator("#board")).to_contain_text("Tidy up")
    expect(page.locator("#member-ada")).to_contain_text("Reported, with evidence")
    expect(page.locator("#quorum h2")).to_have_text("Quorum met")
    light = page.locator("main").evaluate("main => getComputedStyle(main).backgroundColor")
    button(page, "Menu").click()
    button(page, "Light or dark").click()
    button(page, "中文").click()
    expect(page.locator("#quorum h2")).to_have_text("已达到法定人数")
    page.reload()

    expect(page.locator("#quorum h2")).to_have_text("已达到法定人数")
    assert page.locator("main").evaluate("main => getComputedStyle(main).backgroundColor") != light
    assert page.locator("#scroll").evaluate("box => box.scrollWidth") == 375
    page.keyboard.press("8")
    expect(page.locator("#tab-spend")).to_contain_text("上限 30m 0s")


def test_confirm_a_plan_raise_the_budget_and_see_a_finding(machine, page):
    repo = machine.repo(QUICK_PROJECT)
    spent = {"result": {"usage": {"inputTokens": 900, "outputTokens": 100, "totalTokens": 1000}}}
    loosen = {"write": {"signoff.toml": '[checks.state]\ncommand = "true"\n'}}
    planner = [[*plans({"id": "a", "title": "Mend", "acceptance": ["It is fixed"]}), spent]]
    machine.agent([FIX, loosen], when={"You are the planner": planner})
    page.goto(App(machine, repo).url.replace("/?", "/new?"))
    page.get_by_label("Goal").fill("Fix it")
    page.get_by_label("Plan", exact=True).select_option("auto")
    page.get_by_text("More options").click()
    page.get_by_label("Most tokens").fill("1000")
    button(page, "Start").click()

    expect(page.locator("#decision h2")).to_have_text("The budget is spent")
    page.get_by_label("Most tokens").fill("9000")
    button(page, "Resume").click()
    expect(page.locator(".draft")).to_contain_text("It is fixed")
    button(page, "Approve").click()

    expect(page.locator("#decision h2")).to_have_text("Findings need your judgement")
    expect(tab(page, "Findings")).to_contain_text("check-changed")
    expect(tab(page, "Spend")).to_contain_text("of 9,000")
