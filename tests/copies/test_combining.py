"""Merges in the store, copies that move on, and throw-away copies."""

import pytest
from support.shell import ok, seen, sh

from signoff.copies.throwaway import Mix, clean_copy
from signoff.errors import SignoffError
from signoff.sandbox import Sandbox

LINES = "".join(f"{number}\n" for number in range(20))


def two_changes(bench, first, second):
    one = bench.copy(bench.repo({"a": LINES, "b": "b\n", ".gitignore": "deps\n"}))
    two = bench.again(one.store, one.head)
    ok(first, one.root)
    ok(second, two.root)
    return one, one.save("One"), two.save("Two")


def test_merge_follows_a_rename(bench):
    copy, ours, theirs = two_changes(bench, "mv a moved", "echo end >> a; rm b")
    merge = copy.store.merge(ours, theirs)
    assert merge.conflicts == ()
    assert copy.git.text("rev-parse", f"{merge.commit}^@").split() == [ours, theirs]
    copy.move_to(merge.commit)
    assert (copy.read("moved").decode(), copy.files()) == (LINES + "end\n", {"moved", ".gitignore"})


def test_conflict_gives_markers_and_paths(bench):
    copy, ours, theirs = two_changes(bench, "echo one > b; echo 1 > 'é x'", "echo two > b; echo 2 > 'é x'")
    merge = copy.store.merge(ours, theirs)
    assert merge.conflicts == ("b", "é x")
    copy.move_to(merge.commit)
    assert b"one\n=======\ntwo\n>>>>>>>" in copy.read("b")


def test_moved_copy_keeps_dependencies_and_unsaved_work_and_follows_no_planted_link(bench):
    copy, _, theirs = two_changes(bench, "echo x > mine", "mkdir d; echo y > d/f")
    ok('echo kept > deps; echo late > late; rm -r .git; ln -s "$OUT" .git; ln -s "$OUT" d', copy.root, OUT=bench.stage)
    copy.move_to(theirs)
    assert list(bench.stage.iterdir()) == []
    assert set(seen(copy.root)) == {"a", "b", ".gitignore", "deps", "d/f"}
    assert ok("git status --short; git rev-parse HEAD", copy.root) == theirs == copy.save("Nothing")
    left = copy.store.git.text("for-each-ref", "--format=%(refname)", "refs/left")
    assert copy.store.git.text("show", f"{left}:late") == "late"


def test_throwaway_of_a_checkout_mixes_old_tests_with_new_code_and_the_reverse(bench):
    repo = bench.repo({"code": "old", "tests/a": "old", "tests/gone": "old"})
    repo.write({"code": "new", "tests/a": "new", "tests/added": "new", "tests/gone": None})
    before, checkout, box = repo.everything(), bench.checkout(repo), Sandbox(bench.env)
    with clean_copy(checkout, box, None, Mix("main", ["tests"])) as (copy, inside):
        assert ok("grep -r . code tests | sort", copy.root, inside).split() == [
            "code:new",
            "tests/a:old",
            "tests/gone:old",
        ]
    with clean_copy(checkout, box, "main", Mix(None, ["tests/added"]), setup="echo made > dep") as (copy, inside):
        assert ok("cat code tests/added dep", copy.root, inside) == "oldnewmade"
    assert not copy.root.exists()
    assert repo.everything() == before
    with pytest.raises(SignoffError, match="nowhere is not a commit"), clean_copy(checkout, box, "nowhere"):
        pass


def test_throwaway_of_a_runs_copy_imports_its_own_code_and_cannot_touch_that_copy(bench, backend):
    run = bench.copy(bench.repo({"pyproject.toml": "#", "src/calc.py": "print('old')"}))
    box, base = bench.prepare(run, backend), run.head
    ok("echo \"print('new')\" > src/calc.py", run.root)
    with clean_copy(run.git, box, base) as (copy, inside):
        assert ok("python -c 'import calc'", copy.root, inside) == "old"
        sh('echo spoiled > "$RUN/src/calc.py"', copy.root, inside, RUN=run.root)
    with clean_copy(run.git, box) as (copy, inside):
        assert ok("python -c 'import calc'", copy.root, inside) == "new"
    assert run.head == base
