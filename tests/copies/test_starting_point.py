"""A copy starts from what the user sees, and leaves the checkout as it was."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.repos import Repo
from support.shell import ok, seen

from signoff.copies import throwaway
from signoff.sandbox import Sandbox

FILES = {"a": "a\n", "b": "b\n", "d/c": "c\n", "e/f": "f\n"}
SITUATIONS = {
    "uncommitted": "echo 1 > a; git add a; echo 2 > a; echo 3 > b; echo n > d/new; echo i > i; git add -N i",
    "deleted": "rm a; git rm -q b; git rm -q --cached d/c",
    "mode": "chmod +x a",
    "file becomes folder and back": "rm -r a d; mkdir a; echo x > a/x; echo d > d",
    "assume-unchanged, skip-worktree": "git update-index --assume-unchanged a; git update-index --skip-worktree b; "
    "echo 1 > a; echo 2 > b",
    "odd names": r"""mkdir 包; for n in 包/ä.py 'a"b' 'a b' -x ':(top)y' '*' "$(printf 'n\nl')" "$(printf '\377')"; """
    r"""do echo x > "./$n"; done; git switch -qc "$(printf 'br\377')" """,
    "links": "ln -s nowhere dangling; ln -s /etc out; rm -r d; ln -s e d",
    "CRLF": "git config core.autocrlf true; git config core.safecrlf true; rm -r a b d e; git checkout -q .; "
    r"printf 'x\r\n' > new",
    "merge in progress": "git switch -qc side; echo s > a; git commit -qam s; git switch -q main; "
    "echo m > a; git commit -qam m; ! git merge side",
    "detached": "git switch -q --detach; echo 1 > a",
    "split index": "git config core.splitIndex true; git update-index --split-index --index-version 4; echo 1 > a",
    "filter": "git config filter.up.clean 'tr a-z A-Z'; git config filter.up.smudge 'tr A-Z a-z'; "
    "echo 'a filter=up' > .gitattributes; echo low > a",
}
CLONES = {
    "shallow": 'git clone -q --depth 1 "file://$PWD" ../other',
    "partial": 'git clone -q --filter=blob:none "file://$PWD" ../other',
    "treeless": 'git clone -q --filter=tree:0 "file://$PWD" ../other',
    "partial and sparse": 'git clone -q --filter=blob:none --sparse "file://$PWD" ../other',
    "linked worktree": "git worktree add -q ../other",
    "SHA-256": "git init -q --object-format=sha256 ../other; cd ../other; echo a > a; git add a; git commit -qm a",
    "no commit": "git init -q ../other; echo a > ../other/a",
}


def project(bench, script):
    repo = bench.repo(FILES)
    ok("git config --global user.name T; git config --global user.email t@localhost", repo.root, HOME=bench.home)
    ok(f"git config uploadpack.allowFilter true; {script}", repo.root, HOME=bench.home)
    return repo


def works_from_start_to_ref(bench, repo):
    before = repo.everything() if repo.root.name == "other" else seen(repo.root)
    index = (bench.checkout(repo).git_dir / "index").read_bytes() if repo.git("ls-files") else None
    copy = bench.copy(repo)
    assert seen(copy.root) == seen(repo.root)
    assert copy.save("Nothing") == copy.store.origin.start
    ok("printf work > work; git add work; git commit -qm Mine; git log --oneline", copy.root)
    copy.store.publish(copy.save("Work"), "refs/signoff/x")
    assert repo.git("diff", "--name-only", "--no-renames", copy.store.origin.start, "refs/signoff/x") == "work"
    assert seen(bench.again(copy.store, copy.head).root) == seen(copy.root)
    assert (repo.everything() if repo.root.name == "other" else seen(repo.root)) == before
    assert not index or (bench.checkout(repo).git_dir / "index").read_bytes() == index
    return copy


@pytest.mark.parametrize("situation", SITUATIONS)
def test_state_of_the_checkout(bench, situation):
    works_from_start_to_ref(bench, project(bench, SITUATIONS[situation]))


@pytest.mark.parametrize("kind", CLONES)
def test_kind_of_repository(bench, kind):
    project(bench, f"echo 2 > b; git commit -qam two; {CLONES[kind]}")
    repo = Repo(bench.folder / "other")
    repo.write({"a": "uncommitted\n"})
    works_from_start_to_ref(bench, repo)


def test_sparse_checkout_gives_the_whole_tree_and_deletes_nothing(bench):
    copy = bench.copy(project(bench, "git sparse-checkout set --sparse-index d; echo 1 > d/c"))
    assert (copy.read("d/c"), copy.read("e/f")) == (b"1\n", b"f\n")


def test_file_written_where_a_partial_clone_has_none_is_saved(bench):
    project(bench, CLONES["partial and sparse"])
    copy = bench.copy(Repo(bench.folder / "other"))
    ok("mkdir d; echo mine > d/c", copy.root)
    assert bench.again(copy.store, copy.save("Work")).read("d/c") == b"mine\n"


def test_edit_that_keeps_size_and_time(bench):
    repo = project(bench, "git config core.trustctime false; git config core.checkStat minimal; touch -d 2020-01-01 a")
    ok("git status; echo z > t; touch -r a t; mv t a", repo.root)
    assert bench.copy(repo).read("a") == b"z\n"


def test_submodules_dirty_and_never_checked_out(bench):
    bench.repo({"lib.c": "old\n"}, name="lib")
    add = "git -c protocol.file.allow=always submodule -q add ../lib"
    repo = project(bench, f"{add} one; {add} two; git commit -qm s; git submodule -q deinit two; echo new > one/lib.c")
    copy = bench.copy(repo)
    bench.prepare(copy)
    assert copy.read("one/lib.c") == b"new\n"
    assert copy.save("Nothing") == repo.git("rev-parse", "HEAD")


@pytest.mark.skipif(not (shutil.which("git-lfs") or os.environ.get("CI")), reason="git-lfs is not installed")
def test_large_file_storage(bench):
    repo = project(bench, "git lfs install; git lfs track '*.bin'; echo big > x.bin; git add .; git commit -qm lfs")
    copy = bench.copy(repo)
    assert copy.read("x.bin") == b"big\n"
    ok("echo bigger > y.bin", copy.root)
    copy.store.publish(copy.save("Work"), "refs/heads/result")
    assert repo.git("show", "result:y.bin").startswith("version https://git-lfs")
    assert ok("git switch -q result; cat y.bin", repo.root, HOME=bench.home) == "bigger"


def test_eight_at_once(bench):
    repo = project(bench, "echo 1 > a")

    def work(number):
        copy = bench.copy(repo)
        (copy.root / "n").write_text(str(number))
        copy.store.publish(copy.save("Work"), f"refs/signoff/{number}")
        return repo.git("show", f"refs/signoff/{number}:n")

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(8))) == list("01234567")


@pytest.mark.parametrize("kind", ["partial", "treeless"])
def test_trial_on_a_base_whose_files_a_partial_clone_has_not_fetched(bench, kind):
    project(bench, f"echo 2 > b; git rm -qr d; git commit -qam two; {CLONES[kind]}")
    checkout = bench.checkout(Repo(bench.folder / "other"))
    with throwaway.clean_copy(checkout, Sandbox(bench.env), "HEAD~") as (copy, _):
        assert {name: (copy.root / name).read_text() for name in FILES} == FILES
