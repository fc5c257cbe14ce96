"""Times a chain of instant steps on a warm hub: what one step costs in a short plan and in a long one."""

import json
import statistics
import sys

from measuring import fresh_home, record, seconds
from run import instant_agent, make_project

SHORT, LONG = map(int, sys.argv[1:] or (50, 500))


def main(home):
    def step(length, reviewer):
        steps = [{"id": n, "title": f"Step {n}", "depends_on": [n - 1] if n else []} for n in range(length)]
        (plan := home.folder / "plan.json").write_text(json.dumps(steps))
        return seconds(lambda: home.signoff("run", "Go", "--plan", plan, "--reviewer", reviewer, cwd=project)) / length

    home.configure(agent=instant_agent(home))
    project = make_project(home, 50)
    step(2, "instant")
    record(f"a step of {SHORT}, no reviewer", step(SHORT, "none"), most=0.25)
    before, long, after = (step(length, "instant") for length in (SHORT, LONG, SHORT))
    short = statistics.mean((before, after))
    record(
        f"a step of {SHORT}, reviewed",
        short,
        most=0.25,
        beside=f"{before:.3f} s before the long one, {after:.3f} s after",
    )
    record(f"a step of {LONG}, reviewed", long, most=0.25)
    record(f"a reviewed step of {LONG}, against one of {SHORT}", long / short, "x", most=1)


if __name__ == "__main__":
    with fresh_home() as home:
        main(home)
