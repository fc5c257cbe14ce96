"""Ordinary tools work inside."""

import os
import shutil
import sys

import pytest
from support.shell import ok

PYTHON = """
import getpass, multiprocessing, os, pty, sqlite3, tempfile
if __name__ == "__main__":
    with multiprocessing.Manager() as shared, multiprocessing.Pool(1) as pool:
        assert pool.map(abs, shared.list([-1])) == [1]
    pid, terminal = pty.fork()
    if not pid:
        os.execlp("sh", "sh", "-c", "echo hello > /dev/tty")
    assert os.read(terminal, 5) == b"hello"
    sqlite3.connect(tempfile.mkdtemp() + "/db").execute("create table t (a)")
    print("works")
"""
TOOLS = {
    "python": ({"t.py": PYTHON}, "python t.py"),
    "sh": ({"a": ""}, "printf wo; printf rk > /dev/stderr; printf s > /dev/stdout; mkdir ~/.cache/x ~/.new"),
    "make": ({"Makefile": "all: t\n\t@./t\n", "t.c": '#include <stdio.h>\nint main() { puts("works"); }'}, "make -sj2"),
    "npm": ({"package.json": '{"scripts": {"test": "echo works"}}'}, "npm install -s --offline; npm test -s"),
    "cargo": (
        {"Cargo.toml": '[package]\nname = "t"\nedition = "2021"', "src/main.rs": 'fn main() { println!("works") }'},
        "cargo run -q --offline",
    ),
    "go": ({"go.mod": "module t\ngo 1.19", "t.go": 'package main\nfunc main() { println("works") }'}, "go run ."),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_tool(bench, backend, tool):
    if not (program := sys.executable if tool == "python" else shutil.which(tool)):
        pytest.skip(f"{tool} is not installed")
    bench.env["PATH"] += f":{os.path.dirname(program)}"
    bench.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME") or os.path.expanduser("~/.rustup")
    files, command = TOOLS[tool]
    copy = bench.copy(bench.repo(files))
    assert ok(command, copy.root, bench.prepare(copy, backend)).endswith("works")
