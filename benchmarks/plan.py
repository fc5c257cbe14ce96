"""Times a chain of instant steps on a warm hub: what one step costs in a short plan and in a long one."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from run import AGENT, SIGNOFF, make_project, seconds

LENGTHS = [int(word) for word in sys.argv[1:]] or [50, 500]


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        env = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), "SIGNOFF_HOME": str(folder / "state")}
        for name in ("home", "state"):
            (folder / name).mkdir()
        (folder / "agent.py").write_text(AGENT)
        agent = json.dumps([sys.executable, "-IS", str(folder / "agent.py")])
        (folder / "state/config.toml").write_text(f"[agents.instant]\ncommand = {agent}\n")
        project = make_project(folder / "project", 50)
        try:
            seconds([SIGNOFF, "run", "Warm up", "--reviewer", "none"], project, env)
            for length in LENGTHS:
                steps = [{"id": n, "title": f"Step {n}", "depends_on": [n - 1] if n else []} for n in range(length)]
                (folder / "plan.json").write_text(json.dumps(steps))
                for reviewer in ("none", "instant"):
                    command = [SIGNOFF, "run", "Chain", "--plan", folder / "plan.json", "--reviewer", reviewer]
                    each = seconds(command, project, env) / length
                    print(f"{length} steps, reviewer {reviewer}: {each:.3f} s a step", flush=True)
        finally:
            subprocess.run([SIGNOFF, "hub", "stop"], env=env, capture_output=True)


if __name__ == "__main__":
    main()
