"""Two builds of one version."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.repos import QUICK_PROJECT

import signoff


@pytest.mark.parametrize("has_record", [True, False])
def test_changed_build_discovers_afresh(machine, has_record):
    site = machine.folder / "site"
    shutil.copytree(Path(signoff.__file__).parent, site / "signoff")
    (record := site / f"signoff-{signoff.__version__}.dist-info/RECORD").parent.mkdir()
    repo = machine.repo(QUICK_PROJECT | {"Makefile": "test:\n\ttrue\n"})

    def finds_make(hash):
        if has_record:
            record.write_text(f"signoff/gate/discovery/make.py,sha256={hash},1\n")
        env = machine.env | {"PYTHONPATH": str(site)}
        return b"make:test" in subprocess.check_output(
            [sys.executable, "-m", "signoff", "checks"], cwd=repo.root, env=env
        )

    assert finds_make("old")
    (site / "signoff/gate/discovery/make.py").write_text("def discover(survey): ...\n")
    assert not finds_make("new")
