"""Times what a person or an agent waits for and no peer does, through the command, MCP, HTTP and a browser.

Each is timed in a new home with one small run, and again after years of use: 2,000 runs, 2,000 logs, a change to
3,000 files, and 500 workspaces. Processes are whole and warm, and each figure is a median of three.
"""

import contextlib
import sqlite3
import urllib.request

from gate import make_repository
from measuring import SIGNOFF, fresh_home, medians, record, seconds
from outline import claude, name, write
from run import instant_agent, make_project
from web import chromium

PATIENCE = 0.5
"""The target of all that reads and starts no work."""
MANY = 2000


def multiply(home, run):
    """Stores the run's rows again under new ids."""
    with contextlib.closing(sqlite3.connect(home.state / "signoff.db")) as db, db:
        for table, key in (("runs", "id"), ("steps", "run"), ("events", "run"), ("trace", "run")):
            rows = db.execute(f"SELECT * FROM {table} WHERE {key} = ?", [run]).fetchall()
            again = (
                [cell.replace(run, f"{number:08x}") if isinstance(cell, str) else cell for cell in row]
                for number in range(MANY)
                for row in rows
            )
            db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", again)


def actions(home, project, monorepo, run, tools, page):
    def command(*words, cwd=project):
        return lambda: home.run(SIGNOFF, *words, cwd=cwd)

    def get(path):
        return lambda: direct.open(f"{address}{path}{'&' if '?' in path else '?'}{token}").read()

    def visit(path, shown):
        return lambda: (page.goto(address + path, wait_until="commit"), page.wait_for_selector(shown))

    address, _, token = home.signoff("ui", cwd=project)["url"].partition("/?")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    page.goto(f"{address}/?{token}")
    commands = ("--help", "status", "status RUN", "report RUN", "lessons", "outline", "outline RUN")
    commands += ("outline --search import",)
    paths = ("/", "/api/runs", "/runs/RUN", "/runs/RUN/diff", "/conversations", "/conversations?q=import")
    return {
        **{f"signoff {words}": command(*words.replace("RUN", run).split()) for words in commands},
        "signoff checks": command("checks", cwd=monorepo),
        "MCP task_list": lambda: tools("task_list"),
        "MCP task_result": lambda: tools("task_result", task=run),
        **{f"GET {path}": get(path.replace("RUN", run)) for path in paths},
        "browser, the runs": visit("/runs", "[data-row]"),
        "browser, a diff": visit(f"/runs/{run}/diff", ".added"),
    }


def measure(browser, large):
    with fresh_home() as home, browser.new_context() as context:
        home.configure(agent=instant_agent(home))
        project = make_project(home, 3000 if large else 5)
        monorepo = make_repository(home, home.folder / "monorepo", 500 if large else 2)
        run = home.signoff("run", "Fix it", "--reviewer", "instant", cwd=project)["id"]
        for _ in range(MANY if large else 1):
            write(home.folder / f"home/.claude/projects/-project/{name()}.jsonl", claude, 1)
        if large:
            home.signoff("hub", "stop")
            multiply(home, run)
            home.signoff("status")
            started = ("run", "Rewrite everything", "--reviewer", "none")
            record("a run that rewrites 3,000 files", seconds(lambda: home.signoff(*started, cwd=project)))
            run = home.signoff("status")["runs"][0]["id"]
            record("indexing 4,000 conversations", seconds(lambda: home.signoff("outline", "--search", "import")))
        with home.mcp(monorepo) as tools:
            return medians(actions(home, project, monorepo, run, tools, context.new_page()), 3)


if __name__ == "__main__":
    with chromium() as browser:
        small, large = measure(browser, large=False), measure(browser, large=True)
    for label, taken in large.items():
        record(label, taken, most=PATIENCE, beside=f"{small[label]:.3f} s in a new home")
