"""The demo's project and its scripted agent."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

from signoff import git

GOAL = "Fix the rounding bug"


def make_project() -> Path:
    """A new repository with one bug, whose check needs nothing but this Python."""
    root = Path(tempfile.mkdtemp(prefix="signoff-demo-"), "prices").resolve()
    shutil.copytree(Path(__file__).with_name("project"), root, ignore=shutil.ignore_patterns("__pycache__"))
    command = json.dumps([sys.executable, "-m", "unittest"], ensure_ascii=False)
    (root / "signoff.toml").write_text(f"[checks.tests]\ncommand = {command}\n")
    env = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_GLOBAL": os.devnull}
    repo = git.Repository(root, root / ".git", root / ".git", env)
    repo.run("init", "--initial-branch=main")
    repo.run("add", ".")
    repo.run("-c", "user.name=Signoff", "-c", "user.email=signoff@localhost", "commit", "-m", "Add prices")
    return root
