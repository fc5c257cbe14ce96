"""The manual's shell and Python examples really run, a page at a time and in order. The agents are scripted.

A page's *scene* sets up what its examples take for granted, and returns the values of their placeholders.
"""

import os
import pty
import re
import subprocess
import sys

import pytest
from support.machine import SIGNOFF
from support.manual import PAGES
from support.offline import OfflineMachine
from support.repos import FIX, FIXED, PYTEST_PROJECT, QUICK_PROJECT
from support.verdicts import APPROVE, call, only, plans, says

pytestmark = pytest.mark.xdist_group("manual")

ONLY_PARSED = {
    r"^scripts/(test|benchmark)": "runs this suite, or takes minutes",
    r"signoff (serve|worker)\b|--on gpu": "never ends, or needs a second machine; see tests/fleet",
    r"signoff hub move": "needs a database server; see tests/fleet/test_postgres.py",
}
WORK = [FIX, {"sh": "mktemp -p . note-XXXXXX"}, {"say": "Done"}]
PLANNING, REVIEWING = "`depends_on`", "<diff-"


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    """Offline, since `doctor` starts any agent that it finds. One for all pages, since a hub is slow to start."""
    made = OfflineMachine(tmp_path_factory.mktemp("manual"))
    yield made
    made.close()


def cast(machine, when=()):
    """One agent plays every part."""
    machine.agent(WORK, when={PLANNING: [plans({"title": "Do the work"})], REVIEWING: [APPROVE], **dict(when)})


def readme(machine, repo, page):
    """`scripts/signoff` would first ask a registry, and then run the same command."""
    for folder in (repo.root / "scripts", machine.home / "signoff/scripts"):
        folder.mkdir(parents=True)
        (folder / "signoff").symlink_to(SIGNOFF)
    machine.repo(QUICK_PROJECT, name="home/your/repository").write({"state": "fixed\n"})


def gate(machine, repo, page):
    repo.git("update-ref", "refs/remotes/origin/main", "HEAD")
    repo.write({"state": "fixed\n"})
    return {"$GITHUB_STEP_SUMMARY": str(machine.stage / "summary.md"), "$RUNNER_TEMP": str(machine.stage)}


def findings(machine, repo, page):
    test = PYTEST_PROJECT["test_calc.py"]
    repo.commit({"calc.py": FIXED, "tests/test_cart.py": test, "conftest.py": "", "state": "fixed"})
    repo.write({"calc.py": FIXED.replace("b\n", "b + 10\n"), "tests/test_cart.py": test.replace("5", "15")})
    assert machine.json("verify", cwd=repo)["findings"]
    # The examples are alternatives, so each starts with nothing accepted.
    return {"signoff accept": 'rm -f "$SIGNOFF_HOME"/gate/*/accepted.jsonl; signoff accept'}


def planning(machine, repo, page):
    (repo.root / "answer.md").write_text(page.blocks("markdown")[0][1])
    cast(machine, {only("Be stuck"): [[call("blocked", reason="No way")]]})
    (machine.stage / "stuck.json").write_text('[{"title": "Be stuck"}]')
    run = machine.json("run", "Fix it", "--plan", str(machine.stage / "stuck.json"), cwd=repo)
    assert run["status"] == "paused", run
    return {"RUN": run["id"]}


def reviews(machine, repo, page):
    cast(machine, {REVIEWING: [says("rejected", "Name the unit"), says("rejected", "Round half up"), APPROVE]})
    run = machine.json("run", "Fix it", "--reviewer", "scripted", cwd=repo)
    return dict(zip(("ID", "OLD"), (lesson["id"] for lesson in run["lessons"]), strict=True))


def teams(machine, repo, page):
    report = [{"sh": "cat state"}, call("report", text="See state", answer="Yes", files=["state"])]
    for name in "abc":
        machine.agent(report, name=name)
    lead = [call("spawn_teammate", name="scout", task="Look"), call("quorum_wait")]
    cast(machine, {"teammate scout": [report], "Spawn scouts first": [lead, WORK]})
    return {"codex,claude,kimi": "a,b,c"}


def outline(machine, repo, page):
    run = machine.json("run", "Fix the rounding bug", cwd=repo)["id"]
    return {"701ec587": run, "e86333": machine.json("outline", run)["turns"][0]["items"][0]["anchor"]}


def web(machine, repo, page):
    return {"curl": "curl --fail-with-body"}


SCENES = {
    "README.md": readme,
    "docs/gate.md": gate,
    "docs/findings.md": findings,
    "docs/plans.md": planning,
    "docs/reviews.md": reviews,
    "docs/teams.md": teams,
    "docs/outline.md": outline,
    "docs/web.md": web,
}
TYPED = {"docs/findings.md": b"It is meant\n"}
"""The pages that need a terminal."""


def runnable(page):
    return [line for line in page.commands() if not any(re.search(pattern, line) for pattern in ONLY_PARSED)]


# The Chinese README has the same commands, as test_pages.py makes sure.
@pytest.mark.parametrize(
    "page",
    [one for one in PAGES.values() if (runnable(one) or one.blocks("python")) and "zh-CN" not in one.name],
    ids=str,
)
def test_examples_succeed(machine, page):
    repo = machine.repo(QUICK_PROJECT, name=page.path.stem)
    (machine.stage / "scripted.jsonl").write_text("")
    cast(machine)
    values = SCENES.get(page.name, lambda *_: None)(machine, repo, page) or {}
    script = "\n".join(runnable(page))
    for placeholder, value in values.items():
        script = re.sub(rf"(?<!\w){re.escape(placeholder)}(?!\w)", value, script)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, TYPED.get(page.name, b""))
    stdin = terminal if page.name in TYPED else subprocess.DEVNULL
    programs = [[sys.executable, "-c", text] for _, text in page.blocks("python")]
    for argv in (["bash", "-euxo", "pipefail", "-c", script], *programs):
        done = machine.finish(machine.spawn(*argv, cwd=repo, env={"TMPDIR": str(machine.stage)}, stdin=stdin))
        assert done.code == 0, f"{done.out[-1000:]}\n{done.err[-1000:]}"
    os.close(keyboard)
    os.close(terminal)
