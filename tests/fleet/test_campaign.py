"""The campaign of benchmarks/faults.py, with one fault of each kind."""

import json
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.timeout(400)
def test_no_acknowledged_event_is_lost_and_no_step_merged_twice(postgres):
    script = Path(__file__).parents[2] / "benchmarks/faults.py"

    done = subprocess.run([sys.executable, script, "--faults=7"], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert list(json.loads(done.stdout)["faults"].values()) == [1] * 7
