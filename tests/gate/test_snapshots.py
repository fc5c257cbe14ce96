"""Whatever changes in a working tree, receipts go stale; whatever does not, they stay."""

import os
import subprocess
import time

import pytest

from signoff.errors import SignoffError
from signoff.gate import verify as library

CHECK = '[checks.code]\ncommand = "ran code; grep -q good code"\n'
FILES = {"signoff.toml": CHECK, "code": "good\n", "other": "text\n", ".gitignore": "*.log\nlocal/\n"}


def verified(repo):
    assert (report := repo.verify()).verdict == "passed", report
    assert repo.judge().verdict == "passed"
    return repo


def overwrite(path, text):
    """Keeps the inode and the time."""
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "edit",
    [
        lambda repo: repo.write({"code": "good, edited\n"}),
        lambda repo: repo.write({"new": ""}),
        lambda repo: repo.write({"other": None}),
        lambda repo: (repo.root / "code").chmod(0o755),
        lambda repo: overwrite(repo.root / "code", "evil\n"),
        lambda repo: repo.git("mv", "other", "moved"),
        lambda repo: repo.commit({"code": "good, committed\n"}),
        lambda repo: (repo.write({"local/forced": "x"}), repo.git("add", "-f", "local/forced")),
        lambda repo: repo.write({"other": None, "other/inside": "a folder now"}),
    ],
    ids=["edit", "untracked", "deleted", "mode", "same-size-and-time", "moved", "committed", "forced", "folder"],
)
def test_any_change_is_stale(project, edit):
    repo = verified(project(FILES))
    edit(repo)
    report = repo.judge()
    assert (report.verdict, report.reasons[0].code) == ("stale", "execution-evidence-stale")


@pytest.mark.parametrize("settings", [{}, {"core.trustctime": "false", "core.checkStat": "minimal"}])
def test_edit_that_keeps_an_old_time_in_the_second_of_the_commit(project, settings):
    repo = project(FILES)
    for key, value in settings.items():
        repo.git("config", key, value)
    time.sleep(1.02 - time.time() % 1)
    os.utime(repo.root / "code", (1e9, 1e9))
    repo.commit()
    verified(repo)
    overwrite(repo.root / "code", "evil\n")
    assert repo.judge().verdict == "stale"
    assert repo.verify().verdict == "failed"


def test_second_edit_of_an_edited_file_that_keeps_size_and_time(project):
    repo = project(FILES)
    repo.write({"code": "good 1\n"})
    time.sleep(0.05)
    verified(repo)
    overwrite(repo.root / "code", "evil 1\n")
    assert repo.judge().verdict == "stale"


def test_bytecode_of_the_earlier_code_is_not_what_is_tested(project):
    test = "import unittest, calc\nclass T(unittest.TestCase):\n  def test(self): assert calc.x == 1\n"
    repo = project({"calc.py": "x = 1\n", "test_calc.py": test, ".gitignore": "__pycache__"})
    repo.bare_path()
    assert list(verified(repo).root.glob("__pycache__/calc.*"))
    overwrite(repo.root / "calc.py", "x = 2\n")
    repo.commit()
    assert repo.verify().verdict == "failed"


def test_make_rebuilds_after_an_edit_that_kept_the_time(project):
    makefile = "test: built\n\tgrep -q good built\nbuilt: code\n\tcp code built\n"
    repo = verified(project({"Makefile": makefile, "code": "good\n", ".gitignore": "built\n"}))
    time.sleep(0.02)
    overwrite(repo.root / "code", "evil\n")
    assert repo.verify().verdict == "failed"


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
@pytest.mark.parametrize("content", ["evil\n", None])
def test_flag_in_the_index_hides_nothing(project, flag, content):
    repo = project(FILES)
    repo.git("update-index", flag, "code")
    verified(repo)
    repo.write({"code": content})
    assert repo.judge().verdict == "stale"


def test_files_outside_a_sparse_checkout_are_not_deleted(project):
    repo = project(FILES | {"far/away": "x"})
    repo.git("sparse-checkout", "set", "near")
    assert repo.call(library.position).changed == ()


@pytest.mark.parametrize("pattern", ["local/data.bin", "local", "local/**", "**/*.bin"])
def test_ignored_file_counts_once_it_is_a_declared_input(project, pattern):
    repo = project(FILES | {"signoff.toml": f'{CHECK}inputs = ["{pattern}"]\n', "local/data.bin": "1"})
    verified(repo).write({"debug.log": "no input"})
    assert repo.judge().verdict == "passed"
    overwrite(repo.root / "local/data.bin", "2")
    assert repo.judge().verdict == "stale"


def test_ignored_dotenv_is_an_input(project):
    repo = verified(project(FILES | {".gitignore": ".env\n"}))
    repo.write({".env": "MODE=other\n"})
    assert repo.judge().verdict == "stale"


def test_file_that_a_subfolder_takes_out_of_the_ignore_rules(project):
    repo = verified(project(FILES | {"sub/.gitignore": "!keep.log\n"}))
    repo.write({"sub/other.log": ""})
    assert repo.judge().verdict == "passed"
    repo.write({"sub/keep.log": ""})
    assert repo.judge().verdict == "stale"


@pytest.mark.parametrize("name", ["包/ä.py", 'a"b.py', "a b", "a\nb", "-rf", "*", os.fsdecode(b"caf\xe9")])
def test_odd_name_is_seen_like_any_other(project, name):
    repo = verified(project(FILES))
    for commit in (False, True):
        repo.write({name: f"{commit}"})
        assert repo.judge().verdict == "stale"
        verified(repo).commit()
        assert repo.judge().verdict == "passed"


def test_dangling_link_that_is_retargeted(project):
    repo = project(FILES)
    (repo.root / "link").symlink_to("nowhere")
    verified(repo).commit()
    assert repo.judge().verdict == "passed"
    (repo.root / "link").unlink()
    (repo.root / "link").symlink_to("elsewhere")
    assert repo.judge().verdict == "stale"


def test_submodule_that_is_dirty_moved_or_never_checked_out(project, tmp_path):
    inner, repo = project({"lib": "1"}, name="inner"), project(FILES)
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(inner.root), "sub")
    repo.commit()
    sub = project.at(verified(repo).root / "sub")
    for edit in ({"lib": "2"}, {"lib": "3"}, {"new": ""}):
        sub.write(edit)
        assert repo.judge().verdict == "stale"
        verified(repo)
    sub.commit()
    assert repo.judge().verdict == "stale"

    repo.git("clone", "--quiet", ".", str(tmp_path / "clone"))
    assert verified(project.at(tmp_path / "clone")).call(library.position).changed == ()


def test_repository_inside_counts_by_its_files_and_its_configuration_runs_nothing(project):
    repo, inner = project(FILES), project({"file": "1", ".gitattributes": "file filter=own\n"}, name="project/inner")
    inner.git("config", "filter.own.clean", "ran planted; cat")
    inner.write({"file": "2"})
    assert repo.judge().verdict == "pending"
    before = repo.call(library.position).snapshot
    inner.write({"file": "3"})
    assert (repo.call(library.position).snapshot != before, repo.runs()) == (True, [])


def test_line_endings_that_git_normalises_are_no_change(project):
    repo = verified(project(FILES | {".gitattributes": "* text=auto\n"}))
    repo.write({"other": "text\r\n"})
    assert repo.judge().verdict == "passed"


def test_staging_committing_and_returning_to_earlier_content_keep_receipts(project):
    repo = verified(project(FILES))
    repo.write({"code": "good too\n", "new": "x"})
    verified(repo).git("add", "--all")
    verified(repo).commit()
    verified(repo).commit({"code": "good\n", "new": None})
    assert verified(repo).runs() == ["code", "code"]


def test_repository_is_left_as_it_was(project):
    repo = project(FILES)
    repo.write({"code": "good too\n", "new": "x"})
    before = repo.everything(), repo.git("count-objects")
    assert (verified(repo).everything(), repo.git("count-objects")) == before


def test_repository_with_no_commit(project):
    repo = project()
    repo.write(FILES)
    verified(repo).write({"code": "evil\n"})
    assert (repo.judge().verdict, repo.verify().verdict) == ("stale", "failed")


def test_detached_head_linked_worktree_and_sha256(project, tmp_path):
    repo = project(FILES)
    repo.git("worktree", "add", "--detach", str(tmp_path / "linked"))
    linked = verified(project.at(tmp_path / "linked"))
    linked.commit({"code": "evil\n"})
    assert linked.call(library.position).changed == ("code",)
    assert (linked.verify().verdict, repo.judge().verdict) == ("failed", "passed")

    subprocess.run(["git", "init", "-q", "--object-format=sha256", tmp_path / "long"], check=True)
    long = project.at(tmp_path / "long")
    long.write(FILES)
    (long.root / "link").symlink_to("code")
    verified(long).commit()
    assert long.judge().verdict == "passed"


def test_shallow_clone_works_or_says_what_to_fetch(project, tmp_path):
    origin = project(FILES)
    origin.git("switch", "-qc", "topic")
    origin.commit({"other": "topic"})
    origin.git("switch", "-q", "main")
    origin.commit({"other": "main"})
    origin.git("clone", "-q", "--depth=1", "--no-single-branch", f"file://{origin.root}", str(tmp_path / "clone"))
    clone = verified(project.at(tmp_path / "clone"))
    clone.git("switch", "-q", "topic")
    with pytest.raises(SignoffError, match="unshallow"):
        clone.judge()


def test_base_is_where_the_branch_left_the_default_branch_even_once_pushed(project, tmp_path):
    origin = project(FILES)
    origin.git("clone", "-q", ".", str(tmp_path / "clone"))
    clone, fork = project.at(tmp_path / "clone"), origin.git("rev-parse", "HEAD")
    clone.commit({"unpushed": ""})
    assert clone.call(library.position).base == fork
    clone.git("switch", "-qc", "topic")
    clone.git("push", "-qu", "origin", "topic")
    origin.commit({"later": ""})
    clone.git("fetch", "-q")
    for base in (None, "origin/main"):
        assert clone.call(library.position, base=base).changed == ("unpushed",)
    with pytest.raises(SignoffError, match="'nonsense' is no commit"):
        clone.judge(base="nonsense")


def test_unresolved_merge_is_judged_by_the_files(project):
    repo = project(FILES)
    repo.git("switch", "-qc", "topic")
    repo.commit({"code": "good topic\n"})
    repo.git("switch", "-q", "main")
    repo.commit({"code": "good main\n"})
    verified(repo).git("merge", "topic", check=False)
    assert repo.judge().verdict == "stale"
    repo.write({"code": "good main\n"})
    assert repo.judge().verdict == "passed"


def test_tree_that_git_cannot_read_is_never_a_pass(project):
    repo = verified(project(FILES))
    (repo.root / ".git/index").write_text("damaged")
    assert [reason.code for reason in repo.verify().reasons] == ["source-snapshot-unavailable"]
