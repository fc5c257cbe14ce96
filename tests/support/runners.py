"""The real test runners: Jest and Vitest from scripts/runners; Node, Go and Cargo from the system."""

import os
import shutil
import sysconfig
from pathlib import Path

import pytest

NODE_MODULES = Path(__file__).parents[2] / ".tools/runners/node_modules"
_FOLDERS = [str(Path(found).parent) for name in ("node", "go", "cargo") if (found := shutil.which(name))]
ENV = {
    "PATH": os.pathsep.join([sysconfig.get_path("scripts"), *_FOLDERS, "/usr/bin", "/bin", f"{NODE_MODULES}/.bin"]),
    "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
    "npm_config_update_notifier": "false",
}


def need(program):
    if not shutil.which(program, path=ENV["PATH"]):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed; see scripts/runners")
