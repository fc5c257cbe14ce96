"""What git's hooks, editors and newer settings put around a call."""

import subprocess

import pytest
from support.repos import QUICK_PROJECT, Repo

from signoff import git
from signoff.inside import guarding

# As many test suites do, it makes a repository of its own.
CHECK = "d=$(mktemp -d) && git init -q $d && touch $d/stray && git -C $d add stray && rm -rf $d && grep -q fixed state"


def test_verify_as_a_pre_commit_hook_in_a_subfolder_of_a_linked_worktree(machine):
    repo = machine.repo({"state": "", "sub/a": "", "signoff.toml": f"[checks.state]\ncommand = '{CHECK}'\n"})
    repo.git("worktree", "add", "--quiet", "../linked")
    linked, hook = Repo(machine.folder / "linked"), repo.root / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\ncd sub && exec signoff verify\n")
    hook.chmod(0o755)

    def commit(state):
        linked.write({"state": state})
        command = ["git", "-c", "user.name=T", "-c", "user.email=t@localhost", "commit", "--all", "--message=Change"]
        return subprocess.run(command, cwd=linked.root, env=machine.env, capture_output=True, text=True)

    assert commit("broken").returncode == 1
    assert (done := commit("fixed")).returncode == 0, done
    assert linked.files("HEAD") == repo.files("HEAD")
    assert repo.git("config", "core.bare") == "false"


def test_new_file_is_seen_under_an_editor_that_takes_paths_literally(machine):
    repo, env = machine.repo(QUICK_PROJECT), {"GIT_LITERAL_PATHSPECS": "1"}
    repo.write({"state": "fixed"})
    assert machine.json("verify", cwd=repo, env=env).code == 0
    repo.write({"new": "file"})
    assert machine.json("gate", cwd=repo, env=env)["verdict"] == "stale"


def test_checkout_that_both_variables_name(machine):
    repo = machine.repo({**QUICK_PROJECT, "sub/a": ""})
    repo.write({"state": "still broken"})
    (repo.root / ".git").rename(machine.folder / "apart")
    env = {"GIT_DIR": "../../apart", "GIT_WORK_TREE": ".."}
    assert machine.json("verify", cwd=repo.root / "sub", env=env)["verdict"] == "failed"


def test_replaced_commit_does_not_change_the_checks_of_the_base(machine):
    repo = machine.repo(QUICK_PROJECT)
    base, lax = repo.git("rev-parse", "HEAD"), repo.commit({"signoff.toml": '[checks.state]\ncommand = "true"\n'})
    repo.git("replace", base, repo.git("commit-tree", "-m", "Lax", f"{lax}^{{tree}}"))
    repo.write({"state": "still broken"})
    assert machine.json("verify", "--base", base, cwd=repo)["verdict"] == "failed"


@pytest.fixture
def hooked(machine):
    repo = machine.repo(QUICK_PROJECT)
    repo.git("config", "hook.mine.command", "touch ran #")
    repo.git("config", "hook.mine.event", "reference-transaction")
    return repo


def test_checks_cannot_write_what_a_hook_in_the_configuration_may_run(hooked):
    assert guarding.survey(git.find(hooked.root)) is None


def test_hook_in_the_configuration_is_not_run(hooked):
    git.find(hooked.root).run("update-ref", "refs/signoff/x", "HEAD")
    assert not (hooked.root / "ran").exists()
    hooked.git("update-ref", "refs/other", "HEAD")
    if not (hooked.root / "ran").exists():
        pytest.skip("this git takes no hooks from its configuration")
