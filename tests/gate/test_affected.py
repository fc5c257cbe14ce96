"""Which checks a change requires, and which receipts it keeps."""

import random
import shutil
import subprocess

import pytest

from signoff.errors import SignoffError


def ids(*names):
    return {f"package@{name}:test" for name in names}


def test_change_selects_its_workspace_and_dependents_through_cycles(monorepo):
    repo = monorepo(core=[], a=["core", "b"], b=["a"], app=["b"], alone=[])
    assert repo.required() == ids("core", "a", "b", "app", "alone")
    repo.write({"packages/b/code.js": "edited"})
    assert repo.required() == ids("a", "b", "app")
    assert repo.required(everything=True) == ids("core", "a", "b", "app", "alone")
    assert repo.required(checks=("package@alone:test",)) == ids("a", "b", "app", "alone")
    with pytest.raises(SignoffError, match="no check 'nope'"):
        repo.verify(checks=("nope",))


@pytest.mark.parametrize("path", ["package-lock.json", "shared/code.js", "packages/notes.txt"])
def test_file_outside_all_workspaces_runs_everything_again(monorepo, path):
    repo = monorepo(a=[], b=[])
    repo.verify(), repo.runs()
    repo.write({path: '{"edited": 1}'})
    assert (repo.verify().verdict, sorted(repo.runs())) == ("passed", ["a", "b"])


def test_file_that_moves_affects_both_workspaces(monorepo):
    repo = monorepo(a=[], b=[], c=[])
    repo.git("switch", "-qc", "topic")
    repo.git("mv", "packages/a/code.js", "packages/b/moved.js")
    assert repo.required() == ids("a", "b")
    repo.commit()
    assert repo.required() == ids("a", "b")


def test_edit_in_an_unrelated_workspace_keeps_receipts(monorepo):
    repo = monorepo(core=[], app=["core"], alone=[])
    repo.verify(), repo.runs()
    repo.write({"packages/alone/code.js": "edited"})
    assert (repo.verify(everything=True).verdict, repo.runs()) == ("passed", ["alone"])
    repo.write({"packages/core/code.js": "bug"})
    assert set(repo.verify().failures) == ids("core", "app")


def test_change_that_no_check_covers_is_not_a_pass(monorepo):
    repo = monorepo({"packages/untested/package.json": {"name": "untested"}}, a=[])
    repo.write({"packages/untested/code.js": "edited"})
    assert [reason.code for reason in repo.verify().reasons] == ["no-required-tasks"]


@pytest.mark.parametrize("committed", [True, False])
@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("src/use.js", 'import x from "../../b/code.js";'),
        ("use.js", "const b = require('b/code');"),
        ("src/use.js", 'read(path.join(__dirname, "..", "..", "b", "code.js"))'),
        ("tests/deep/use.sh", "cat ../b/code.js"),
        ("tsconfig.json", '{"references": [{"path": "../b"}]}'),
        ("tests/use.py", "DATA = Path(__file__).parents[3]"),
        ("tests/use.sh", "cat ../c/none ../b/code.js"),
        ("use.js", "roots = ['../b', '../c']"),
        ("use.js", "load(['wait...', '../b'])"),
        ("use.sh", "cd .."),
        ("use.sh", "make -C .. all"),
        ("link", None),
    ],
)
def test_workspace_that_reads_another_without_declaring_it(monorepo, path, text, committed):
    repo = monorepo(a=[], b=[], c=[])
    if text:
        repo.write({f"packages/a/{path}": text})
    else:
        (repo.root / "packages/a/link").symlink_to("../b/code.js")
    if committed:
        repo.commit()
    repo.verify(), repo.runs()
    repo.write({"packages/b/code.js": "edited"})
    repo.verify()
    assert sorted(repo.runs()) == ["a", "b"]


def test_workspace_that_reads_another_by_way_of_a_shared_folder(monorepo):
    files = {"packages/a/x.js": 'import "../../shared/y.js"', "shared/y.js": 'import "../packages/b/code.js"'}
    repo = monorepo(files, a=[], b=[], c=[])
    repo.write({"packages/b/code.js": "edited"})
    assert repo.required() == ids("a", "b")


def test_paths_that_stay_inside_and_links_in_prose_tie_nothing(monorepo):
    files = {"packages/a/src/x.js": 'import "../b";\nimport "../../../shared/code.js"', "packages/a/README.md": "../b"}
    files["packages/a/y.js"] = "// Digits 0 .. 9, and so on ... or so...\nsay('Wait...', 1)\n// .X..\n"
    repo = monorepo(files, a=[], b=[])
    repo.write({"packages/b/code.js": "edited"})
    assert repo.required() == ids("b")
    repo.write({"packages/a/z.js": files["packages/a/y.js"]})
    repo.verify(), repo.runs()
    repo.write({"packages/b/code.js": "again"})
    assert (repo.verify().verdict, repo.runs()) == ("passed", ["b"])


def built_package(monorepo, committed):
    """`a` is tested through its `dist`, and `b` uses that."""
    manifest = {"name": "a", "main": "./dist/code.js", "scripts": {"build": "copy", "test": "true"}}
    files = {"packages/a/package.json": manifest, "packages/a/test/a.js": "import a from 'a'"}
    files |= {"packages/a/dist/code.js": "fine\n", ".gitignore": "" if committed else "dist\n"}
    files["signoff.toml"] = (
        '[checks."package@a:build"]\ncommand = "ran build; cp code.js dist"\n'
        '[checks."package@a:test"]\ncommand = "ran a; ! grep -q bug dist/code.js"\n'
        '[checks."package@b:test"]\ncommand = "ran b"\n'
    )
    return monorepo(files, a=[], b=["a"])


def test_tests_that_import_their_own_output_await_its_build(monorepo):
    repo = built_package(monorepo, committed=False)
    repo.write({"packages/a/code.js": "bug"})
    assert repo.verify().failures == ("package@a:test",)
    repo.commit({"packages/a/vitest.config.ts": "export default { test: { alias: { a: './code.js' } } }"})
    assert repo.checks()["package@a:test"].depends == ()


def test_committed_output_is_built_anew_only_once_its_workspace_changes(monorepo):
    repo = built_package(monorepo, committed=True)
    assert (repo.verify().verdict, sorted(repo.runs())) == ("passed", ["a", "b"])
    repo.write({"packages/a/code.js": "bug"})
    assert "was out of date: packages/a/dist/code.js" in repo.verify().digest()
    assert repo.runs() == ["build"]
    assert repo.verify().failures == ("package@a:test",)


def passes_afresh(repo, names):
    """Runs each check's command by hand."""
    commands = (repo.checks()[f"package@{name}:test"] for name in names)
    return not any(subprocess.run(c.argv, cwd=repo.root / c.workspace, env=repo.env).returncode for c in commands)


@pytest.mark.parametrize("seed", range(4))
def test_passed_gate_never_differs_from_running_everything_afresh(monorepo, seed):
    chance, names = random.Random(seed), "abcd"
    repo = monorepo(**{name: chance.sample([n for n in names if n != name], chance.randrange(3)) for name in names})
    repo.git("switch", "-qc", "topic")
    folders = ["shared", *(f"packages/{name}" for name in names * 2)]

    def files():
        return sorted(path for folder in set(folders) for path in (repo.root / folder).glob("*.js"))

    def somewhere():
        return repo.root / chance.choice(folders) / chance.choice(["code.js", "ä b.js"])

    def write(path, text):
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)

    def keeping_size_and_time(path):
        shutil.copy2(path, old := repo.root.parent / "old")
        path.write_text(chance.choice(["bug!\n", "okay\n"]))
        shutil.copystat(old, path)

    def mend():
        for path in files():
            if "bug" in path.read_text():
                chance.choice([path.unlink, lambda path=path: path.write_text("fine\n")])()

    def flag():
        option = chance.choice(["--assume-unchanged", "--skip-worktree"])
        repo.git("update-index", option, str(somewhere()), check=False)

    edits = [
        lambda: write(somewhere(), chance.choice(["fine\n", "okay\n", "good\n", "bug!\n"])),
        lambda: [keeping_size_and_time(path) for path in chance.sample(files(), min(1, len(files())))],
        lambda: [shutil.move(path, somewhere()) for path in files()[-1:] if (repo.root / "shared").exists()],
        lambda: somewhere().unlink(missing_ok=True),
        lambda: (repo.git("add", "--all", check=False), repo.git("commit", "-m", "Step", check=False)),
        lambda: repo.git("add", "--all", check=False),
        lambda: repo.git("stash", "--include-untracked", check=False),
        *(flag, mend, mend),
    ]
    verdicts = set()
    for _ in range(30):
        chance.choice(edits)()
        afresh = passes_afresh(repo, names)
        assert repo.judge().verdict != "passed" or afresh
        if chance.random() < 0.6:
            verdicts.add(verdict := repo.verify().verdict)
            assert verdict == ("passed" if afresh else "failed")
    assert "passed" in verdicts
