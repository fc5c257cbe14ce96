"""Checks end, and take all their children with them."""

import os
import subprocess
import sys
import threading

import psutil
import pytest
from support.bench import bench  # noqa: F401
from support.machine import eventually
from support.shell import sh

from signoff import limits, processes

DETACH = "setsid sh -c 'touch up; exec sleep 600' & while [ ! -e up ]; do sleep 0.01; done"


def working_in(folder):
    return [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(folder)]


def run(script, folder, timeout=60, cancel=None):
    with open(folder / "log", "wb") as log:
        return processes.run(processes.Command(["sh", "-c", script], folder, os.environ), log, timeout, cancel)


@pytest.mark.parametrize(("script", "code"), [("cat; exit 3", 3), ("kill -9 $$", 137), ("exec nowhere", 127)])
def test_input_ends_at_once_and_the_status_is_the_shells(tmp_path, script, code):
    assert run(script, tmp_path)[::2] == (code, None)


def test_check_that_never_ends_and_ignores_signals(tmp_path):
    assert run("trap '' TERM; sleep 600", tmp_path, timeout=0.3).cut_short == "timeout"
    assert working_in(tmp_path) == []


def test_cancel(tmp_path):
    cancel = threading.Event()
    threading.Thread(target=lambda: (eventually((tmp_path / "up").exists), cancel.set())).start()
    assert run(f"{DETACH}; sleep 600", tmp_path, cancel=cancel).cut_short == "cancelled"
    assert working_in(tmp_path) == []


@pytest.mark.parametrize("ending", [":", "kill -9 $PPID", "kill -STOP $PPID"])
def test_detached_child_is_gone_whatever_happens_to_the_keeper(tmp_path, ending):
    run(f"{DETACH}; {ending}", tmp_path, timeout=1)
    assert working_in(tmp_path) == []


def test_detached_child_in_a_sandbox(bench, backend):  # noqa: F811
    copy = bench.copy(bench.repo({"a": ""}))
    assert sh(DETACH, copy.root, bench.prepare(copy, backend)).code == 0
    assert working_in(copy.root) == []


def test_missing_program_in_a_sandbox(bench, backend):  # noqa: F811
    copy = bench.copy(bench.repo({"a": ""}))
    with open(os.devnull, "wb") as log:
        assert processes.run(bench.prepare(copy, backend).command(["nowhere"], copy.root), log, 60).code == 127


def test_children_die_with_their_owner(tmp_path):
    owner = (
        "import os, sys; from signoff.processes import *\n"
        "run(Command(['sh', '-c', sys.argv[1]], sys.argv[2], os.environ), sys.stdout.buffer, 600)"
    )
    with subprocess.Popen([sys.executable, "-c", owner, f"{DETACH}; sleep 600", tmp_path]) as process:
        eventually((tmp_path / "up").exists)
        process.kill()
    eventually(lambda: not working_in(tmp_path))


def test_flood_keeps_its_start_and_its_end(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "OUTPUT_START", 1000)
    assert run("echo first; yes | head -c 9000000; echo last", tmp_path).code == 0
    log = (tmp_path / "log").read_bytes()
    assert log.startswith(b"first") and log.endswith(b"last\n") and b"left out" in log and len(log) < 2_000_000
