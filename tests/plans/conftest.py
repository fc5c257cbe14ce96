import json

import pytest


@pytest.fixture
def planned(machine):
    """Runs a plan, given as a list of steps, in a repository."""

    def run(repo, steps, *options, command="run"):
        (file := machine.folder / "plan.steps.json").write_text(json.dumps(steps))
        goal = "Reach the goal" if command == "run" else options[0]
        return machine.json(command, goal, "--plan", str(file), *options[command != "run" :], cwd=repo)

    return run
