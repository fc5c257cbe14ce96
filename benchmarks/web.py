"""The web app in Chromium, on the 90 MB Claude Code log of the outline's benchmark. `--quick` makes two visits."""

import contextlib
import json
import shutil
import statistics
import sys
import time

from measuring import fresh_home, record
from outline import SESSION, TURNS, claude, write
from playwright.sync_api import sync_playwright

TARGETS = {"the log shows": 500, "a jump to the first turn": 150, "a jump to any turn": 150, "a live event": 100}
# `seen(test)` gives the time of day at which the frame was painted in which `test` first held.
WATCH = """
window.seen = (test) => new Promise((done) => {
  const painted = () => done(performance.timeOrigin + performance.now());
  const look = () => (test() ? setTimeout(painted) : requestAnimationFrame(look));
  requestAnimationFrame(look);
});
window.onScreen = (element) => {
  const box = element?.getBoundingClientRect();
  return box && box.bottom > 0 && box.top < innerHeight;
};
window.lastMessage = () => document.querySelector(".turn:last-of-type > .message:last-child");
window.shown = seen(() => onScreen(lastMessage()));
window.whole = seen(() => document.getElementsByClassName("card").length >= %d);
"""
JUMP = """async (number) => {
  const title = document.querySelectorAll(".card")[number].firstElementChild;
  title.scrollIntoView();
  await new Promise((done) => setTimeout(done, 200));
  const start = performance.timeOrigin + performance.now();
  title.click();
  return await seen(() => onScreen(document.getElementById(title.dataset.jump))) - start;
}"""


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium") or sys.exit("Install chromium."))


def visit(browser, url, log, index):
    """One visit, from the inbox, to a hub that has not read the log."""
    with browser.new_context(viewport={"width": 1360, "height": 860}) as context:
        page = context.new_page()
        page.goto(url)
        context.add_init_script(WATCH % TURNS)
        page.goto(f"{url.partition('/?')[0]}/conversations/{SESSION}", wait_until="commit")
        yield "the log shows", page.evaluate("async () => await shown - performance.timeOrigin")
        yield "its whole outline", page.evaluate("async () => await whole - performance.timeOrigin")
        for number in range(5):
            words = f"Live {index}.{number}"
            page.evaluate("words => void (window.live = seen(() => lastMessage().textContent.includes(words)))", words)
            time.sleep(0.2 + number / 137)  # Out of step with any poll.
            start = time.time() * 1000
            with log.open("a") as file:
                file.writelines(json.dumps(record) + "\n" for record in claude("Go on", [], words))
            yield "a live event", page.evaluate("live") - start
        yield "a jump to the first turn", page.evaluate(JUMP, 0)
        for number in (1400, 300, 900):
            yield "a jump to any turn", page.evaluate(JUMP, number + index)


def main(home, browser, visits):
    log, times = home.folder / f"home/.claude/projects/-project/{SESSION}.jsonl", {}
    write(log, claude, TURNS)
    home.signoff("outline", "--search", "the")  # Built once in a home's life, at low priority.
    for index in range(visits):
        url = home.signoff("ui")["url"]
        time.sleep(3)  # The hub's worker starts meanwhile.
        for label, taken in visit(browser, url, log, index):
            times.setdefault(label, []).append(taken)
        home.signoff("hub", "stop")
    for label, taken in times.items():
        record(label, statistics.median(taken), "ms", most=TARGETS.get(label), beside=f"worst {max(taken):.0f} ms")


if __name__ == "__main__":
    with fresh_home() as home, chromium() as browser:
        main(home, browser, 2 if "--quick" in sys.argv else 5)
