"""What reaches a commit, and that nothing planted in a copy runs, hangs, or leads out of it."""

import pytest
from support.machine import eventually
from support.shell import ok

from signoff.copies.copy import discard


def saved(copy):
    return set(copy.git.names("ls-tree", "-rz", "--name-only", copy.save("Work")))


def test_litter_and_secrets_stay_out_even_by_force(bench):
    repo = bench.repo({"a": "a", ".gitignore": "keys/\n", ".worktreeinclude": "*.key\n"})
    repo.write(
        {
            ".env": "A=1",
            "app/.env.local": "B=2",
            "app/new": "",
            "keys/my.key": "k",
            "keys/other": "",
            "__pycache__/a.pyc": "",
        }
    )
    repo.write({"tools/pyvenv.cfg": "", "tools/bin/python": ""})
    copy = bench.copy(repo)
    bench.prepare(copy)
    assert ok("cat .env app/.env.local keys/my.key", copy.root) == "A=1B=2k"
    ok("mkdir node_modules; touch node_modules/x .coverage x.pyc .env.prod .env.example; git add -Af", copy.root)
    assert saved(copy) == {"a", ".gitignore", ".worktreeinclude", "app/new", ".env.example"}


def test_signoffs_home_inside_the_checkout_is_not_the_users_work(bench, monkeypatch):
    repo = bench.repo({"a": "a"})
    repo.write({"state/hub.lock": "token"})
    monkeypatch.setenv("SIGNOFF_HOME", str(repo.root / "state"))
    assert saved(bench.copy(repo)) == {"a"}


def test_what_a_check_left_is_delivered_only_when_the_agent_insists(bench):
    copy = bench.copy(bench.repo({"a": "a", ".gitignore": "*.log\n"}))
    ok("echo 1 > report.xml; echo 1 > snapshot; echo spoiled > a", copy.root)
    copy.disown_changes()
    ok("echo 2 > report.xml; touch new fixture.log run.log; git add -A; git add -f snapshot fixture.log", copy.root)
    assert saved(copy) == {"a", ".gitignore", "new", "snapshot", "fixture.log"}
    assert copy.read("a") == b"a"


def test_git_works_inside_and_the_users_refs_stay(bench, backend):
    repo = bench.repo({"a": "a\n"})
    repo.git("tag", "v1")
    repo.git("switch", "-qc", "feature")
    (bench.home / ".gitconfig").write_text("[commit]\ngpgsign = true\n")
    before, copy = repo.everything(), bench.copy(repo)
    work = "echo 1 >> a; git stash -q; git switch -qc mine; git stash pop -q; git commit -qam Mine; git gc -q"
    output = ok(
        f"{work}; git describe --tags --abbrev=0; git diff --name-only main", copy.root, bench.prepare(copy, backend)
    )
    assert output.split() == ["v1", "a"]
    assert copy.git.text("show", f"{copy.save('Work')}:a") == "a\n1"
    assert repo.everything() == before


TRAP = 'printf \'#!/bin/sh\\ntouch "%s/ran"\\n\' "$OUT" > trap; chmod +x trap; T="$PWD/trap"; '
ARM = 'git config core.fsmonitor "\\"$T\\""; git config filter.x.clean "\\"$T\\""; echo "* filter=x" > .gitattributes'
PLANTED = {
    "hooks": "mkdir .git/hooks; for h in post-index-change reference-transaction; do cp trap .git/hooks/$h; done",
    "config": ARM,
    "nested repository": f"git init -q n; cd n; echo x > x; git add x; {ARM}",
    "repository in a file's place": f"rm a; git init -q a; cd a; {ARM}; rm .git/HEAD; mkfifo .git/HEAD",
    "git on a relative PATH": "cp trap git",
    "no .git": "rm -rf .git; mkfifo .git",
    "pipe as index": "rm .git/index; mkfifo .git/index",
    "broken index": r"printf 'DIRC\0\0\0\2\377\377\377\377junk' > .git/index",
    "pipes": "rm a; mkfifo a .gitignore d/.gitattributes .gitmodules other",
    "pipe in a nested repository": "mkdir -p n/.git/objects n/.git/refs; mkfifo n/.git/HEAD; touch n/x",
    "link out": 'rm -r d; ln -s "$OUT" d; ln -s "$OUT/c" .gitignore; ln -s loop loop',
    "locked": "chmod 0 trap d",
}


@pytest.mark.parametrize("planted", PLANTED)
def test_nothing_planted_takes_effect(bench, planted):
    bench.env["PATH"] = f".:{bench.env['PATH']}"
    copy = bench.copy(bench.repo({"a": "a", "d/c": "c"}))
    start = copy.head
    (bench.stage / "c").write_text("private")
    ok(TRAP + PLANTED[planted], copy.root, OUT=bench.stage)
    assert "trap" in saved(copy)
    assert b"private" not in copy.git.run("show", copy.head) + copy.read("d/c") + copy.read("loop")
    copy.store.publish(copy.head, "refs/signoff/x")
    copy.disown_changes()
    copy.move_to(start)
    assert copy.read("d/c") == b"c"
    assert {path.name: path.read_text() for path in bench.stage.iterdir()} == {"c": "private"}


def test_nested_repository_is_delivered_as_files_under_the_projects_ignore_rules(bench):
    copy = bench.copy(bench.repo({".gitignore": "*.key\n"}))
    ok("git init -q app; touch app/main.rs app/my.key", copy.root)
    assert saved(copy) == {".gitignore", "app/main.rs"}
    assert (copy.root / "app/.git/HEAD").exists()


def test_committed_link_does_not_lead_the_users_files_out_of_a_clean_copy(bench):
    repo = bench.repo({"conf/a": "", ".worktreeinclude": "conf/key\n", ".gitignore": "key\n"})
    repo.write({"conf/key": "k"})
    copy = bench.copy(repo)
    ok('rm -r conf; ln -s "$OUT" conf', copy.root, OUT=bench.stage)
    bench.prepare(bench.again(copy.store, copy.save("Work")))
    assert list(bench.stage.iterdir()) == []


def test_discarded_copy_is_gone_at_once_and_so_in_time_is_what_a_kill_left(bench):
    copy = bench.copy(bench.repo({"a": "a"}))
    (bench.state / "trash/0123456789abcdef/locked").mkdir(parents=True)
    (bench.state / "trash/0123456789abcdef/locked/file").touch()
    (bench.state / "trash/0123456789abcdef/locked").chmod(0o500)

    discard(copy.folder)

    assert not copy.folder.exists()
    eventually(lambda: not any((bench.state / "trash").iterdir()))
