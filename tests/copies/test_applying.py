"""Bringing a result into the checkout."""

import pytest
from support.repos import QUICK_PROJECT
from support.shell import ok, seen

from signoff.copies.applying import apply
from signoff.errors import SignoffError

LINES = "".join(f"{number}\n" for number in range(20))


class Run:
    def __init__(self, bench, before=":"):
        self.repo = bench.repo({"a": LINES, "b": "b\n", "d/c": "c\n", ".gitignore": "*.local\n"})
        self.user(before)
        self.copy, self.checkout = bench.copy(self.repo), bench.checkout(self.repo)

    def user(self, command):
        return ok(command, self.repo.root)

    def agent(self, command):
        ok(command, self.copy.root)
        self.copy.store.publish(self.copy.save("Work"), "refs/heads/result")

    def apply(self):
        index, refs = (self.checkout.git_dir / "index").read_bytes(), self.repo.git("for-each-ref")
        try:
            return apply(self.checkout, self.copy.store.origin.start, "result")
        finally:
            assert ((self.checkout.git_dir / "index").read_bytes(), self.repo.git("for-each-ref")) == (index, refs)


def test_clean_and_twice(bench):
    run = Run(bench, "echo staged > b; git add b; echo mine > untracked")
    run.agent(r"echo more >> untracked; chmod +x b; rm -r a d; mkdir a; ln -s x a/l; printf '\0\377' > d")
    assert run.apply() == ["a", "a/l", "b", "d", "d/c", "untracked"]
    assert run.apply() == []
    assert seen(run.repo.root) == seen(run.copy.root)


def test_diverged_and_renamed(bench):
    run = Run(bench)
    run.agent("echo end >> a")
    run.user("git mv a moved; sed -i 1d moved")
    assert run.apply() == ["moved"]
    assert (run.repo.root / "moved").read_text() == LINES[2:] + "end\n"


@pytest.mark.parametrize(
    ("agent", "user", "named"),
    [
        ("echo agent > b", "echo user > b", "same places.*\n  b"),
        ("rm b", "echo user > b", "same places"),
        ("echo x > x.local; git add -f x.local", "echo mine > x.local", "overwrite x.local"),
        ("rm -r d; echo file > d", "echo mine > d/x.local", "overwrite d/x.local"),
        ("mkdir y.local; touch y.local/f; git add -f y.local", "echo mine > y.local", "overwrite y.local"),
    ],
)
def test_conflict_changes_nothing(bench, agent, user, named):
    run = Run(bench)
    run.agent(f"echo end >> a; {agent}")
    run.user(user)
    before = run.repo.everything()
    with pytest.raises(SignoffError, match=named):
        run.apply()
    assert run.repo.everything() == before


@pytest.mark.parametrize(
    "between", [":", "git checkout -q .; rm extra", "git add -A; git -c user.name=T -c user.email=t commit -qm T"]
)
def test_follow_up_after_the_first_result_was_applied(bench, between):
    run = Run(bench)
    run.agent("echo first > b; echo x > extra; echo end >> a")
    run.apply()
    run.user(between)
    run.agent("echo second > b; rm extra")
    run.apply()
    assert seen(run.repo.root) == seen(run.copy.root)


def test_follow_up_keeps_the_users_edit_of_the_first_result(bench):
    run = Run(bench)
    run.agent("echo first > b")
    run.apply()
    run.user("echo polished > b")
    run.agent("echo end >> a")
    assert (run.apply(), run.user("cat b")) == (["a"], "polished")


def test_follow_up_after_the_branch_was_merged(bench):
    run = Run(bench)
    run.agent("echo first > b")
    run.user("git merge -q result")
    run.agent("echo second > b")
    assert (run.apply(), run.user("cat b")) == (["b"], "second")


def test_change_outside_a_sparse_checkout_is_written(bench):
    run = Run(bench, "git sparse-checkout set --sparse-index other")
    run.agent("echo new > d/c")
    assert (run.apply(), run.user("cat d/c")) == (["d/c"], "new")


def test_through_the_command_with_uncommitted_work(machine):
    repo = machine.repo(QUICK_PROJECT)
    repo.write({"notes": "mine\n", ".env": "A=1\n"})
    machine.agent([{"sh": "grep -q mine notes && grep -q A=1 .env && echo fixed > state"}])
    run = machine.json("run", "Fix it", cwd=repo)
    assert run["status"] == "done", run
    assert ".env" not in repo.files(run["branch"])
    assert machine.signoff("apply", run["id"], cwd=repo).code == 0
    assert repo.git("status", "--short").split() == ["M", "state", "??", ".env", "??", "notes"]
