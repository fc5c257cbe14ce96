"""Dummy secrets that checks, installers and agents print or copy, and a search for them in all that Signoff leaves."""

import io
import json
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.app import App
from support.machine import eventually
from support.mcp_client import Client
from support.repos import FIX, QUICK_PROJECT
from support.verdicts import APPROVE
from support.web_server import WebServer

from signoff.sandbox import secrets
from signoff.sandbox.masking import Mask

GRANTED, DOTENV, IN_URL, REMOTE, LOCAL = (f"{name}-LEAK-0123" for name in ("granted", "dotenv", "url", "git", "yml"))
ENV = {"DEPLOY_TOKEN": GRANTED, "DATABASE_URL": f"postgres://me:{IN_URL}@db.test/shop"}
PRIVATE = {".env": f'STRIPE_KEY="{DOTENV}"\r\n', "local.yml": f"service:\n  api-key: {LOCAL}\n"}
SHOW = "env | grep -e DEPLOY -e DATABASE; cat .env local.yml"


@pytest.fixture
def repo(machine):
    machine.env |= ENV
    machine.configure("sandbox", variables=["DEPLOY_TOKEN"])
    checks = f'setup = "{SHOW}"\n[checks.state]\ncommand = "{SHOW}; grep -q fixed state"\n'
    rules = {".gitignore": ".env\nlocal.yml\n", ".worktreeinclude": ".env\nlocal.yml\n"}
    made = machine.repo(QUICK_PROJECT | rules | {"signoff.toml": checks})
    made.write(PRIVATE)
    made.git("remote", "add", "mirror", f"https://me:{REMOTE}@git.test/shop")
    return made


def leaks(machine):
    """The files of the home that hold one, but for the user's own in a copy."""
    files = (path for path in machine.state.rglob("*") if path.is_file() and not path.is_symlink())
    return [str(path) for path in files if "tree" not in path.parts and b"LEAK" in path.read_bytes()]


def objects(git_dir):
    command = ["git", f"--git-dir={git_dir}", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, capture_output=True, check=True).stdout


def test_run_keeps_no_secret_that_is_printed_or_copied(machine, repo):
    remote = machine.repo(name="remote")
    repo.git("remote", "add", "origin", str(remote.root))
    (gh := machine.folder / "gh").write_text(f"#!/bin/sh\n[ $2 = list ] && exit\ncat > {machine.stage}/pr\necho URL\n")
    gh.chmod(0o755)
    loud = [
        {"sh": f"{SHOW}; cat {repo.root}/.git/config"},
        {"stderr": GRANTED},
        {"update": {"sessionUpdate": "tool_call", "toolCallId": "1", "locations": [{"path": f"/x/{DOTENV}"}]}},
        *({"say": piece} for piece in ("The key is dotenv-L", "EAK-0123, and granted-LE", "AK-0123. I stop at d")),
        {"write": {"notes": "Not yet\n"}},
    ]
    copying = "echo > .gitignore; git add -f .env local.yml; cp .env saved.txt; mv local.yml settings.yml"
    careless = [FIX, {"sh": copying}, {"write": {"client.py": f"KEY = '{GRANTED}'\nWORK = 1\n"}}]
    mended = [{"sh": "rm saved.txt settings.yml"}, {"write": {"client.py": "WORK = 1\n"}}]
    agent, judge = machine.agent(loud, careless, mended), machine.agent(APPROVE, name="judge")

    with WebServer((200, {})) as hook:
        machine.configure("notify", webhook=hook.url)
        options = ("--agent", "scripted", "--pr", "--reviewer", "judge")
        run = machine.json("run", "Fix it", *options, cwd=repo, env={"PATH": f"{machine.folder}:/usr/bin"})
        eventually(lambda: hook.posts)

    assert (run.code, run["pull_request"]) == (0, "URL"), run
    assert GRANTED in agent.saw("sh")[0]["output"] and REMOTE in agent.saw("sh")[0]["output"]
    assert "DEPLOY_TOKEN=$DEPLOY_TOKEN" in agent.prompts[1] and "me:$DATABASE_URL@db" in agent.prompts[1]
    for place in ("client.py (DEPLOY_TOKEN)", "saved.txt (a copy of .env)", "settings.yml (a copy of local.yml)"):
        assert place in agent.prompts[2]
    assert repo.files(run["branch"]) == repo.files("main") | {"notes", "client.py"}
    app, name = App(machine), run["id"]
    pages = [app.request(f"/runs/{name}{tab}").text for tab in ("", "/diff", "/trace", "/checks", "/log?check=state")]
    shown = [machine.signoff("report", name, "--format", form).out for form in ("markdown", "json", "trace")]
    shown += [outline := machine.json("outline", name).out, run.out, run.err, (machine.stage / "pr").read_text()]
    assert "The key is $STRIPE_KEY, and $DEPLOY_TOKEN. I stop at d" in outline
    assert "api-key: $api_key" in pages[-1]
    shown += [*pages, *agent.prompts, *judge.prompts, hook.posts[0]["body"]]
    assert [text for text in shown if "LEAK" in text] == []
    assert leaks(machine) == []
    for git_dir in (repo.root / ".git", remote.root / ".git", machine.state / "runs" / name / "store"):
        assert b"LEAK" not in objects(git_dir)


def test_paused_run_keeps_the_work_around_a_secret(machine, repo):
    machine.configure("run", attempts=1)
    repo.commit({"known.py": f"KEY = '{DOTENV}'\n"})
    error = {"error": {"code": -32603, "message": f"Bad {GRANTED}"}}
    machine.agent([error], [FIX, {"write": {"new.py": f"A = '{GRANTED}'\nB = '{DOTENV}'\nWORK = 1\n"}}])

    run = machine.json("run", "Fix it", cwd=repo)

    assert (run["status"], "new.py (DEPLOY_TOKEN)" in run["reason"]) == ("paused", True), run
    kept = repo.git("show", f"{run['ref']}:new.py")
    assert GRANTED not in kept and "WORK = 1" in kept
    assert DOTENV in kept, "what the repository holds already is not held against the agent"
    assert leaks(machine) == []


def test_key_in_an_agents_settings_is_kept_out_of_commits(machine):
    machine.configure("run", attempts=1)
    machine.agent([FIX, {"sh": "echo $OWN_API_KEY > notes"}])
    machine.configure("agents.scripted.env", OWN_API_KEY=GRANTED)
    repo = machine.repo(QUICK_PROJECT)

    run = machine.json("run", "Fix it", cwd=repo)

    assert "notes (OWN_API_KEY)" in (run["reason"] or "") and b"LEAK" not in objects(repo.root / ".git"), run


def test_uncommitted_keys_stay_off_the_branch(machine):
    repo = machine.repo(QUICK_PROJECT | {".env.test": "API_KEY=\n", "secrets.toml": "mode = 1\n"})
    repo.write({".env.test": f"API_KEY={DOTENV}\n", ".envrc": f"export MY_TOKEN={GRANTED}\n", ".env": "A=1\n"})
    repo.write({"secrets.toml": "mode = 2\n", "draft": "Mine\n"})
    repo.git("add", ".env")
    agent = machine.agent([FIX, {"sh": "cat .envrc .env"}])

    run = machine.json("run", "Fix it", cwd=repo)

    assert run.code == 0, run
    assert agent.saw("sh")[0]["output"] == f"export MY_TOKEN={GRANTED}\nA=1\n"
    assert repo.git("diff", "--name-only", "main", run["branch"]).split() == ["draft", "secrets.toml", "state"]


def test_verify_and_its_tools_show_no_secret_that_a_test_prints(machine, repo):
    test = "import os, pytest\n\n@pytest.mark.parametrize('key', [os.environ['DEPLOY_TOKEN']])\ndef test_it(key):\n"
    test += "    raise ValueError(key + open('.env').read() + open('.git/config').read())\n"
    repo.commit({"signoff.toml": None, "pytest.ini": "[pytest]\n", "local.yml": None})
    repo.write({"test_it.py": test})

    verified = machine.json("verify", cwd=repo)
    with Client(machine, repo) as client:
        answer = json.dumps(client.call("task_run", mode="foreground", rerun=True))

    for said in (verified.out, answer):
        assert "test_it[$DEPLOY_TOKEN]" in said and "$STRIPE_KEY" in said and "LEAK" not in said
    assert leaks(machine) == []


def test_verify_masks_the_dotenv_of_a_subproject(machine):
    repo = machine.repo({"signoff.toml": '[checks.all]\ncommand = "cat apps/api/.env; false"\n'})
    repo.write({"apps/api/.env": PRIVATE[".env"], "change": ""})

    assert 'STRIPE_KEY="$STRIPE_KEY"' in machine.signoff("verify", cwd=repo).out


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("export API_TOKEN='a b 1' # mine\nPORT=8080\n", {"a b 1"}),
        (f"DB_PASSWORD=hunter2 # mine\r\nSTRIPE={'aB3' * 8}\r\n", {"hunter2", "aB3" * 8}),
        ('{"a": {"clientSecret": "s3cr3t!", "name": "shop"}}', {"s3cr3t!"}),
        ("//registry.test/:_authToken=npm_123456\n", {"npm_123456"}),
        ("url = https://me:p%40ss1@git.test/x", {"p%40ss1", "p@ss1"}),
        ("extraheader = AUTHORIZATION: basic eC1hY2Nlc3M=", {"eC1hY2Nlc3M="}),
        (f"-----BEGIN PRIVATE KEY-----\n{'Ab1+' * 16}\n-----END PRIVATE KEY-----\n", {"Ab1+" * 16}),
        ("USE_AUTH=false\nTOKEN_TTL=86400\nKEY_FILE=Mine.pem\nA_KEY=${B}\nB_KEY=your-key-here\nC_KEY=<fill in>", set()),
    ],
)
def test_secrets_are_found_in_settings_as_people_write_them(text, found):
    assert secrets.in_text(text, is_dotenv=True).keys() == found


def test_password_that_is_a_plain_word_is_masked_only_where_it_is_meant():
    mask = Mask(secrets.in_variables({"DB_PASSWORD": "postgres"}))

    assert mask("postgres/x.py DB_PASSWORD=postgres me:postgres@db") == (
        "postgres/x.py DB_PASSWORD=$DB_PASSWORD me:$DB_PASSWORD@db"
    )


ORDINARY = {
    "AUTH_URL": "http://localhost:3000",
    "TOKEN_ENDPOINT": "https://login.example.org/oauth2/v2.0/token",
    "SORT_KEY": "createdAt",
    "COOKIE_SAMESITE": "Strict",
    "PASSWORD_HASHER": "bcrypt_sha256",
    "TOKEN_EXPIRY": "15min",
    "DB_PASSWORD": "12345678",
    "ADMIN_PASSWORD": "Password",
    "SMTP_PASSWORD": "password123",
    "SECRET_KEY": "test-secret-key",
    "API_KEY": 'os.environ["API_KEY"]',
    "MODEL": "Meta-Llama-3-8B-Instruct",
    "GOOGLE_APPLICATION_CREDENTIALS": "config/gcp.json",
    "POSTGRES_PASSWORD": "shop_api2",
}


def test_ordinary_values_garble_neither_code_nor_logs(machine):
    code = "".join(f"x{value}x\n" for value in ORDINARY.values())
    check = '[checks.state]\ncommand = "cat shop_api2/code; grep -q fixed state"\n'
    repo = machine.repo(QUICK_PROJECT | {"signoff.toml": check, "shop_api2/other": ""})
    repo.write({".env": "".join(f"{name}={value}\n" for name, value in ORDINARY.items())})
    agent = machine.agent([{"write": {"shop_api2/code": code}}], [FIX])

    run = machine.json("run", "Fix it", cwd=repo, env={"PGPASSWORD": "shop_api2"})

    assert run.code == 0, run
    assert code.strip() in agent.prompts[1]
    assert repo.git("show", f"{run['branch']}:shop_api2/code") == code.strip()


@pytest.mark.parametrize(
    "setting",
    [
        "DB_PASSWORD=Summer2024",
        "DB_PASSWORD_PROD=blue_horse7",
        "MAPS_KEY=blue-horse-2024",
        "BASIC_AUTH=admin:hunter2",
        "MAIL_PASS=qwzjkvmrtpxlnbhd",
        "AWS_SECRET_ACCESS_KEY=/Jx7rUtnFE3I/K7MdENG/bPxRf9CYa",
        "SESSION=eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.x7Qp2LmZ",
        "ALERTS=https://chat.test/services/T0/B0/x7Qp2LmZk9Vb3NcR",
        "DEPLOY_WEBHOOK=https://ci.test/hook/3f2b8c1e-77aa-4c1d-9e0f-5a6b7c8d9e0f",
    ],
)
def test_value_that_only_its_owner_knows_is_masked_anywhere(setting):
    name, value = setting.split("=")

    assert Mask(secrets.in_text(setting, is_dotenv=True))(f"got {value}") == f"got ${name}"


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["s3cr3tés", "s3cr", "s", " ", "é"])), st.integers(1, 12))
def test_stream_is_masked_wherever_it_is_cut(words, size):
    mask, text, file = Mask({"s3cr3tés": "KEY"}), "".join(words).encode(), io.BytesIO()
    log = mask.over(file)

    for at in range(0, len(text) + size, size):
        log.write(text[at : at + size])

    assert file.getvalue() == text.replace("s3cr3tés".encode(), b"$KEY")
