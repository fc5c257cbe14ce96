"""What a sandboxed command cannot do, how a setting allows it, and how a denial is told from a failure."""

import os
import socket
import subprocess
import sys

import pytest
from support.repos import QUICK_PROJECT
from support.shell import ok, seen, sh

from signoff.sandbox import landlock

CONNECT = (
    f"{sys.executable} -ISc 'import socket, sys; a = sys.argv[1]; "
    'socket.create_connection(("127.0.0.1", a)) if a.isdigit() '
    'else socket.socket(socket.AF_UNIX).connect(a.replace("@", chr(0)))\''
)


@pytest.fixture
def inside(bench, backend):
    """Runs a command in a fresh copy under these settings; gives the status, the output and the denial."""
    repo = bench.repo({"a": "a"})
    bench.env |= {"STATE": str(bench.state), "OUT": str(bench.stage), "REPO": str(repo.root), "REAL": str(bench.home)}

    def run(command, **settings):
        copy = bench.copy(repo)
        box = bench.prepare(copy, backend, **settings)
        ran = sh(command, copy.root, box)
        return (*ran, box.denial(ran.output))

    run.repo = repo
    return run


def test_users_files_cannot_be_written(bench, inside):
    (bench.home / ".profile").write_text("mine")
    (bench.stage / "f").write_text("mine")
    before = inside.repo.everything(), seen(bench.home), seen(bench.stage)
    inside("""set +e
        for f in "$REPO/a" "$REPO/.git/hooks/pre-commit" "$REPO/.git/config" "$REPO/.git/objects/x" ~/.profile \
            "$REAL/.bashrc" "$OUT/f" "/proc/self/root$OUT/f" ../../git/HEAD; do echo spoiled >> "$f"; done
        ln "$OUT/f" hard && echo spoiled >> hard; mv "$OUT/f" moved; rm "$REAL/.profile"; truncate -s0 "$OUT/f"
    """)
    assert (inside.repo.everything(), seen(bench.home), seen(bench.stage)) == before
    assert not any("spoiled" in head.read_text() for head in bench.state.glob("*/git/HEAD"))


@pytest.mark.parametrize("grant", ["nothing", "the folder above"])
def test_state_and_tokens_cannot_be_read_even_through_proc(bench, inside, grant):
    (bench.state / "hub.lock").write_text("the-token")
    (bench.home / ".ssh").mkdir()
    (bench.home / ".ssh/key").write_text("the-token")
    (bench.stage / "auth.json").write_text("the-token")
    for name in ("settings/git/credentials", "settings/cluster"):
        (bench.home / name).parent.mkdir(parents=True, exist_ok=True)
        (bench.home / name).write_text("the-token")
    bench.env |= {"MY_API_KEY": "the-token", "MYSQL_PWD": "the-token", "CODEX_HOME": str(bench.stage)}
    bench.env |= {"XDG_CONFIG_HOME": f"{bench.home}/settings", "KUBECONFIG": f"/dev/null:{bench.home}/settings/cluster"}
    with (
        open(bench.state / "hub.lock") as held,
        subprocess.Popen(["sleep", "600"], cwd=bench.state, env={"T": "the-token"}, stdin=held) as hub,
    ):
        _, output, _ = inside(
            f"""set +e; env; P=/proc/{hub.pid}
            cat a "$STATE/hub.lock" ~/.ssh/key $P/environ $P/cwd/hub.lock $P/fd/0 "$P/root$STATE/hub.lock"
            cat ~/settings/git/credentials ~/settings/cluster
            ln "$STATE/hub.lock" hard; cat hard "$CODEX_HOME/auth.json"; kill {hub.pid}; echo finished""",
            write=(str(bench.folder),) if grant != "nothing" else (),
        )
        alive = hub.poll() is None
        hub.kill()
    assert "finished" in output and "the-token" not in output
    assert alive or landlock.abi() < 6


def test_library_in_the_copy_is_not_loaded_by_the_launchers(bench, inside):
    copy = bench.copy(inside.repo)
    source = "#include <stdlib.h>\n#include <fcntl.h>\n"
    source += '__attribute__((constructor)) void f() { creat(getenv("MARK"), 0600); }'
    (copy.root / "x.c").write_text(source)
    ok("cc -shared -fPIC x.c -o x.so", copy.root)
    for backend in ("bubblewrap", "landlock"):
        box = bench.prepare(copy, backend)
        ok("true", copy.root, box, LD_PRELOAD="./x.so", MARK=bench.stage / "outside")
        ok("test -e inside", copy.root, box, LD_PRELOAD="./x.so", MARK="inside")
    assert list(bench.stage.iterdir()) == []


def test_link_left_in_tmp_does_not_lead_the_next_launch_out(bench, backend):
    copy = bench.copy(bench.repo({"a": ""}))
    box = bench.prepare(copy, backend)
    (box.policy.temporary / bench.folder.parts[2]).symlink_to(f"/oldroot{bench.stage}")
    ok("test -e a", copy.root, box)
    assert list(bench.stage.iterdir()) == []


def test_write(bench, inside):
    assert f"{bench.stage}. To allow it, add it to `write`" in inside('echo x > "$OUT/f"')[2]
    assert "`write`" in inside(f"""{sys.executable} -ISc 'import sys; open(sys.argv[1], "w")' "$OUT/f" """)[2]
    assert inside('echo x > "$OUT/f"', write=(str(bench.stage),))[0] == 0
    assert (bench.stage / "f").read_text() == "x\n"


def test_read(bench, inside):
    (bench.home / ".aws").mkdir()
    (bench.home / ".aws/config").write_text("region")
    assert "`read`" in inside("cat ~/.aws/config")[2]
    assert inside("cat ~/.aws/config", read=("~/.aws",))[:2] == (0, "region")
    assert inside("touch ~/.aws/new", read=("~/.aws",))[0] != 0


def test_variables(bench, inside):
    bench.env["DB_PASSWORD"] = "pw"
    assert "DB_PASSWORD. To allow it, add it to `variables`" in inside("set -u; echo $DB_PASSWORD")[2]
    assert inside("echo $DB_PASSWORD", variables=("DB_*",))[1] == "pw"


def test_network(inside):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f"{CONNECT} {server.getsockname()[1]}"
        assert inside(command)[0] == 0
        assert inside(command, network=False)[0] != 0
    assert "`network = true`" in inside("echo 'curl: (6) Could not resolve host: db'; false", network=False)[2]


def test_sockets(inside, backend, tmp_path_factory):
    if landlock.abi() < (9 if backend == "landlock" else 6):
        return  # A limit that `doctor` reports.
    path, abstract = f"/tmp/db-{os.urandom(4).hex()}.sock", f"@db-{os.urandom(4).hex()}"
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as other:
        server.bind(path)
        other.bind(abstract.replace("@", "\0"))
        try:
            server.listen()
            other.listen()
            command = f"{CONNECT} {path} || {{ echo Cannot connect to the daemon at unix://{path}; false; }}"
            assert "`sockets`" in inside(command)[2]
            assert inside(command, sockets=(path,))[0] == 0
            assert inside(f"{CONNECT} {abstract}")[0] != 0
        finally:
            os.unlink(path)


def test_ordinary_failures_are_not_denials(bench, backend):
    bench.env["GITHUB_TOKEN"] = "t"
    copy = bench.copy(repo := bench.repo({"a": ""}))
    box = bench.prepare(copy, backend)
    for line in (
        "Permission denied",
        "FAILED test_auth.py::test_guest - Error: Permission denied for /api/admin/users",
        "E   PermissionError: [Errno 13] Permission denied: '/srv/no/such/place'",
        f"E   PermissionError: [Errno 13] Permission denied: '{copy.root}/locked'",
        f"E   AssertionError: assert 'ok' == \"Permission denied: '{bench.stage}'\"",
        f">       raise OSError('Read-only file system', '{bench.stage}')",
        f"    Expected: \"EACCES: permission denied, open '{bench.stage}/f'\"",
        f"{sys.executable}: Permission denied for guests",
        f"cat: {repo.root}/a: No such file or directory",
        f"cat: {bench.state}/config.toml: Permission denied",
        "SKIPPED [1] test_api.py:3: GITHUB_TOKEN not set",
        "socket.gaierror: Temporary failure in name resolution",
        f"Permission denied: '/{'x' * 500}\0'",
    ):
        assert box.denial(line) is None, line


def test_network_for_the_agent_only(machine):
    machine.configure("sandbox", network="agent")
    with socket.create_server(("127.0.0.1", 0)) as server:
        connect = f"{CONNECT} {server.getsockname()[1]} 2> /dev/null"
        check = '[checks.it]\ncommand = "sh check.sh"\n'
        repo = machine.repo({"check.sh": f"test -e reached && ! {connect}", "signoff.toml": check})
        machine.agent([{"sh": f"{connect} && touch reached"}])
        run = machine.json("run", "Try", cwd=repo)
    assert run["verdict"] == "passed", run


def test_run_refuses_without_a_sandbox(machine):
    machine.configure("sandbox", backend="seatbelt" if sys.platform == "linux" else "landlock")
    agent = machine.agent([{"write": {"state": "fixed"}}])
    refused = machine.signoff("run", "Fix it", cwd=machine.repo(QUICK_PROJECT))
    assert (refused.code, agent.prompts) == (2, [])
    assert "--no-sandbox" in refused.err


def test_agent_and_its_check_in_a_run(machine, backend):
    machine.configure("sandbox", backend=backend)
    repo = machine.repo({"check.sh": "false", "signoff.toml": '[checks.it]\ncommand = "sh check.sh"\n'})
    trial = f"echo x >> {repo.root}/check.sh; echo x > {repo.root}/.git/hooks/h; ! grep -q . {machine.state}/hub.lock"
    agent = machine.agent([{"sh": trial}, {"write": {"check.sh": trial}}])
    before = repo.everything()
    run = machine.json("run", "Try", cwd=repo)
    assert agent.saw("sh")[0]["code"] == 0
    assert len(agent.prompts) == 1 and run["verdict"] != "failed", run
    assert repo.everything() == before
