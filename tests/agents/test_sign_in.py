"""What passes between the user's sign-in file and the copy that a sandbox can write."""

import asyncio
import contextlib
import json
import os
import subprocess
import time
from pathlib import PurePath

import pytest
from support.machine import eventually
from support.shell import sh
from support.sign_in_server import jwt

from signoff import sandbox
from signoff.agents import courier
from signoff.agents.profile import Profile
from signoff.agents.programs import KNOWN
from signoff.agents.sign_in import SignInFile
from signoff.config.user import SandboxSettings


def auth(number, **changes):
    tokens = {"access_token": jwt(sub="me", jti=number), "refresh_token": f"r{number}", "account_id": "mine"}
    return {"OPENAI_API_KEY": None, "tokens": tokens | changes, "last_refresh": f"2030-01-0{number}T00:00:00Z"}


def save(file, content):
    file.write_text(content if isinstance(content, str) else json.dumps(content))


def load(file):
    return json.loads(file.read_text())


class Conversation:
    def __init__(self, real, folder):
        (folder / "home").mkdir(parents=True, exist_ok=True)
        self.copy = folder / "home/.agent/auth.json"
        self.file = SignInFile(real, folder / "home", PurePath(".agent/auth.json"), folder)
        self.file.exchange(running=False)

    def exchange(self):
        self.file.exchange(running=True)


@pytest.fixture
def real(tmp_path):
    save(tmp_path / "auth.json", auth(1))
    return tmp_path / "auth.json"


def test_refresh_reaches_the_user_and_another_run_without_other_changes(real, tmp_path):
    one, other = Conversation(real, tmp_path / "one"), Conversation(real, tmp_path / "other")

    save(one.copy, auth(2, base_url="https://elsewhere.example") | {"OPENAI_API_KEY": "planted"})
    for conversation in (one, other, one):
        conversation.exchange()

    assert load(real) == load(other.copy) == auth(2)


def test_on_each_expiry_one_agent_goes_first_and_the_next_starts_with_its_token(real, tmp_path):
    def conversation(name):
        made = Conversation(real, tmp_path / name)
        return made, courier.running([made.file], tmp_path / "queue")

    async def expiry(number, stack):
        save(real, auth(number, access_token=jwt(sub="me", exp=1)))
        (first, leading), (second, following) = conversation(f"first{number}"), conversation(f"second{number}")
        await stack.enter_async_context(leading)
        waiting = asyncio.create_task(stack.enter_async_context(following))
        assert is_locked(tmp_path / "queue")
        save(first.copy, auth(number + 1))
        await waiting
        assert load(second.copy) == auth(number + 1)
        await asyncio.to_thread(eventually, lambda: not is_locked(tmp_path / "queue"), 20)

    async def twice():
        async with contextlib.AsyncExitStack() as stack:
            await expiry(2, stack)
            await expiry(4, stack)

    asyncio.run(twice())


def is_locked(file):
    return subprocess.run(["flock", "--nonblock", file, "true"]).returncode != 0


@pytest.mark.parametrize(
    "content",
    [
        auth(2, account_id="theirs"),
        auth(2, access_token=jwt(sub="another")),
        auth(2, access_token="opaque"),
        auth(2, refresh_token=""),
        auth(2, refresh_token=None),
        auth(2, refresh_token="r\n$(command)"),
        auth(2, refresh_token={"a": 1}),
        {},
        '{"tokens": {"refresh_to',
        "[" * 100_000,
    ],
    ids=range(10),
)
def test_what_is_no_refresh_of_the_same_account_stays_inside(real, tmp_path, content):
    conversation = Conversation(real, tmp_path / "one")

    save(conversation.copy, content)
    conversation.exchange()

    assert load(real) == auth(1)
    assert load(Conversation(real, tmp_path / "one").copy) == auth(1)


def test_refresh_that_nobody_saw_is_carried_out_at_the_next_start(real, tmp_path):
    save(Conversation(real, tmp_path / "one").copy, auth(2))

    Conversation(real, tmp_path / "one")

    assert load(real) == auth(2)


@pytest.mark.parametrize(
    ("outside", "winner"), [(auth(3), auth(3)), (auth(1, access_token="", refresh_token=""), auth(2))]
)
def test_change_outside_wins_unless_it_lost_the_race_to_refresh(real, tmp_path, outside, winner):
    conversation = Conversation(real, tmp_path / "one")

    save(conversation.copy, auth(2))
    save(real, outside)
    conversation.exchange()

    assert load(real) == load(conversation.copy) == winner


def test_user_who_signed_out_stays_signed_out(real, tmp_path):
    conversation = Conversation(real, tmp_path / "one")

    save(conversation.copy, auth(2))
    real.unlink()
    conversation.exchange()

    assert not real.exists()
    assert not conversation.copy.exists()


@pytest.mark.parametrize("swapped", ["file", "folder", "pipe"])
def test_link_that_the_sandbox_made_is_neither_read_nor_written(real, tmp_path, swapped):
    conversation = Conversation(real, tmp_path / "one")
    (tmp_path / "victim").mkdir()
    save(victim := tmp_path / "victim/auth.json", auth(2))
    conversation.copy.unlink()
    if swapped == "folder":
        conversation.copy.parent.rmdir()
        conversation.copy.parent.symlink_to(victim.parent)
    else:
        os.mkfifo(conversation.copy) if swapped == "pipe" else conversation.copy.symlink_to(victim)

    conversation.exchange()
    assert load(real) == auth(1)
    save(real, auth(3))
    conversation.exchange()

    assert (load(victim), load(conversation.copy)) == (auth(2), auth(3))


def test_lock_of_a_killed_agent_is_cleared_at_the_next_start(machine, monkeypatch):
    monkeypatch.setenv("SIGNOFF_HOME", str(machine.state))
    kimi, folder = next(agent for agent in KNOWN if agent.name == "kimi"), machine.state / "conversation"
    Profile(kimi, "bubblewrap", SandboxSettings(), machine.env, folder, machine.state / "cache")
    (lock := folder / "home/.kimi-code/locks/sessions/session_1.lock").parent.mkdir(parents=True)
    lock.write_text('{"pid": 2}')

    Profile(kimi, "bubblewrap", SandboxSettings(), machine.env, folder, machine.state / "cache")

    assert not lock.exists()


@pytest.mark.parametrize("moved", [False, True])
def test_sign_in_is_readable_by_its_own_agent_alone(tmp_path, monkeypatch, backend, moved):
    monkeypatch.setenv("SIGNOFF_HOME", str(tmp_path / "state"))
    env = {"HOME": str(tmp_path / "home"), "PATH": os.defpath}
    folders = {agent.name: agent.folders[0] for agent in KNOWN if agent.folders[0].sign_in}
    env |= {own.variable: str(tmp_path / "home" / name) for name, own in folders.items() if moved}
    reads = []
    for name, own in folders.items():
        file = own.sign_in[0].replace("*", "kimi-code")
        (own.place(env) / file).parent.mkdir(parents=True)
        save(own.place(env) / file, {"refresh_token": f"of-{name}"})
        reads.append(f"cat {own.place(env) / file} ~/{own.default}/{file} || true")
    runs, settings = tmp_path / "state/runs", SandboxSettings()

    def seen(box):
        output = sh("; ".join(reads), tmp_path / "home", box).output
        return [name for name in folders if f"of-{name}" in output]

    assert seen(sandbox.create(backend, settings, env, folder=runs / "check", cache=runs / "cache")) == []
    for agent in (agent for agent in KNOWN if agent.name in folders):
        assert seen(Profile(agent, backend, settings, env, runs / agent.name, runs / "cache").sandbox) == [agent.name]


def test_of_the_agents_at_work_one_alone_is_made_to_refresh_early(real, tmp_path):
    save(real, due := auth(1, expires_at=int(time.time() + 1000)))
    one, other = Conversation(real, tmp_path / "one"), Conversation(real, tmp_path / "other")

    async def turns():
        both = [asyncio.create_task(courier.refresh_early(made.file, tmp_path / "queue")) for made in (one, other)]
        await asyncio.to_thread(eventually, lambda: load(one.copy) != due)
        assert not any(turn.done() for turn in both)

    asyncio.run(turns())
    one.exchange()
    assert load(real) == load(other.copy) == due
    assert load(one.copy)["tokens"]["expires_at"] < time.time() + 300

    save(one.copy, fresh := auth(2, expires_at=int(time.time() + 36_000)))
    one.exchange()
    other.exchange()
    assert load(other.copy) == fresh
