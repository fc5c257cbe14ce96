"""Rare orders of events, played straight into the rules."""

import pytest

from signoff.answers.plan import StepSpec
from signoff.answers.verdict import Verdict
from signoff.gate.records import HeldOut, Reason, Report
from signoff.plans import inputs, loop, markdown, showing
from signoff.plans.spec import Budget, Spec
from signoff.worker import calls, jobs
from signoff.worker.messages import Called, Finished, Spent

PASSED, YES = Report("passed"), jobs.Reviewed(Verdict("approved"))


class Play:
    def __init__(self, baseline=PASSED, **fields):
        self.now = 1.0
        self.run = loop.begin("run", Spec("Goal", "/", "author", "landlock", **fields), self.now)
        self.finish(jobs.Prepare, jobs.Prepared("start", "start", baseline))

    def give(self, input):
        self.run = loop.advance(self.run, input, self.now)

    def open(self, kind, **fields):
        fitting = (a for a in self.run.assignments if isinstance(a.job, kind))
        return next(a for a in fitting if all(getattr(a.job, name) == value for name, value in fields.items()))

    def finish(self, kind, result, **fields):
        self.give(Finished("run", self.open(kind, **fields).id, result))

    def work(self, commit, report=PASSED, **fields):
        self.finish(jobs.Turn, jobs.Turned("finished", commit), **fields)
        self.finish(jobs.Verify, jobs.Verified(report))

    def call(self, call, **fields):
        caller = self.open(jobs.Turn, **fields).id
        self.give(Called("run", caller, "call", call))
        return next(a.replies["call"] for a in self.run.assignments if a.id == caller)

    def wait(self):
        self.now = loop.wake_time(self.run)
        self.give(inputs.Tick())

    def view(self):
        return showing.view(self.run, None, self.now)


def report(text, answer=None):
    return calls.Account(text, answer, calls.Grounds(("read file",)))


def test_agent_that_changes_a_file_and_crashes_every_time_meets_the_cap():
    play = Play()
    for number in range(14):
        play.finish(jobs.Turn, jobs.Turned("crashed", f"commit{number}"))
    assert play.run.hold.code == "rounds"


def test_plan_that_keeps_growing_ends_with_the_person():
    play = Play(auto_plan=True)
    for number in range(11):
        done, doubted = (
            StepSpec(f"a{number}", "A", review=False),
            StepSpec("b", f"B{number}", depends_on=(f"a{number}",)),
        )
        play.finish(jobs.Plan, jobs.Planned((done, doubted)))
        play.work(f"commit{number}")
        play.finish(jobs.Turn, jobs.Turned("restructure", f"commit{number}"))
    assert play.run.hold.code == "restructure"


def test_usage_limit_is_waited_out_for_over_a_week_but_not_for_ever():
    play = Play()
    for _ in range(399):
        play.finish(jobs.Turn, jobs.Turned("limit", "start"))
        play.wait()
    play.finish(jobs.Turn, jobs.Turned("limit", "start"))
    assert (play.run.hold.code, play.now > 7 * 86400) == ("limit", True)


def test_reviewer_at_its_limit_is_waited_for_when_the_next_cannot_start():
    play = Play(reviewers=("a", "b"))
    play.work("one")
    play.finish(jobs.Review, jobs.Unanswered("limit", ""))
    play.finish(jobs.Review, jobs.Unanswered("signed-out", ""))
    play.wait()
    assert play.open(jobs.Review).job.channel == "a"


def test_under_a_quorum_of_all_nobody_stands_in_for_another():
    play = Play(reviewers=("a", "b"), quorum="all")
    play.work("one")
    play.finish(jobs.Review, YES, channel="a")
    play.finish(jobs.Review, jobs.Unanswered("crashed", "account 12345 is closed"), channel="b")
    assert play.run.hold.code == "review"
    assert "b could not review: crashed: account 12345" in markdown.report(play.view())
    assert "b could not review: crashed\n" in markdown.report(play.view(), public=True)


def test_pasted_chat_needs_a_new_answer_for_each_part_and_a_choice():
    play = Play(reviewers=("paste",), steps=(StepSpec("1", "A", alternatives=("x", "y")),))
    play.work("one")
    play.finish(jobs.Review, jobs.Pasteable(("First part", "Second part")))
    chat = 'First part\n{"result": "approved", "reason": "Good"}\n'
    play.give(inputs.Paste(chat))
    with pytest.raises(inputs.Refused, match="no clear verdict"):
        play.give(inputs.Paste(f"{chat}Second part\n"))
    with pytest.raises(inputs.Refused, match="choice"):
        play.give(inputs.Paste(f'{chat}Second part\n{{"result": "approved"}}'))
    play.give(inputs.Paste(f'{chat}Second part\n{{"result": "approved", "choice": "y"}}'))
    assert play.run.steps[0].reviews[0].verdict.choice == "y"


def test_question_is_not_approved_without_its_artifact():
    play = Play(steps=(StepSpec("1", "A", question=True, review=False, artifacts=("out.txt",)),))
    play.finish(jobs.Turn, jobs.Turned("finished", "start"))
    assert play.open(jobs.Verify).job.artifacts == ("out.txt",)


@pytest.mark.parametrize("passed_before", [False, True])
def test_held_out_check_is_demanded_only_at_the_end_unless_it_passed_at_the_start(passed_before):
    failing = Report("failed", (Reason("held-out-failed", "It failed."),), held_out=(HeldOut("hidden", False),))
    play = Play(
        Report("passed", held_out=(HeldOut("hidden", True),) * passed_before), steps=(StepSpec("1", "A", review=False),)
    )
    play.work("one", failing)
    if not passed_before:
        play.finish(jobs.Verify, jobs.Verified(failing))
    assert [step.phase for step in play.run.steps] == (["work"] if passed_before else ["approved", "work"])


def test_planner_cannot_give_a_step_wider_rights_than_the_run_has():
    assert Play(auto_plan=True, role="fixer").open(jobs.Plan).job.roles == ("fixer", "reviewer", "scout")


def test_budget_that_is_raised_during_a_last_report_gives_a_turn_to_write():
    play = Play(budget=Budget(100))
    play.give(Spent("run", 95, None))
    play.finish(jobs.Turn, jobs.Turned("cancelled", "half"))
    play.give(inputs.Resume(budget=Budget(1000)))
    play.finish(jobs.Turn, jobs.Turned("finished", "half"))
    assert play.open(jobs.Turn).job.role.writes


def test_no_member_can_wake_a_writer_once_the_team_is_being_judged():
    play = Play(team=True)
    play.call(calls.Spawn("writer", "Write", "builder"))
    play.call(calls.Spawn("scout", "Look"))
    play.work("one", copy="2")
    play.call(report("Seen"), copy="3")
    play.finish(jobs.Turn, jobs.Turned("finished", "start"), party="lead")
    play.finish(jobs.Turn, jobs.Turned("finished", "one"), party="lead")
    assert "being judged" in play.call(calls.Send("writer", "Add more"), copy="3")


def test_interrupted_member_leaves_no_alarm_behind():
    play = Play(team=True, budget=Budget(seconds=1000))
    play.call(calls.Spawn("a", "Look"))
    play.finish(jobs.Turn, jobs.Turned("limit", "start"), party="member")
    play.call(calls.Interrupt("a"))
    assert loop.wake_time(play.run) > 700


def test_last_message_does_not_answer_a_request_that_it_has_not_read():
    play = Play(team=True)
    play.call(calls.Spawn("a", "Look"))
    play.call(calls.Send("a", "Now look elsewhere"), party="lead")
    play.finish(jobs.Turn, jobs.Turned("finished", "start", "Seen", report("Seen")), party="member")
    assert play.view().members[0].state == "no message yet"


@pytest.mark.parametrize(
    ("reports", "quorum", "agreed"),
    [
        ([report("**Yes**, it is safe."), report("是的，安全。")], "all", True),
        ([report("Yes, it is safe."), report("No, it races.")], "all", False),
        ([report("It is safe."), report("It races.")], "all", False),
        ([report("Seen", "yes"), report("It races.")], "all", False),
        ([report("Seen", "n >= 0"), report("Seen", "n <= 0")], "all", False),
        ([report("Seen", answer) for answer in ("yes", "yes", "no", "no")], 2, False),
        ([report("Seen", answer) for answer in ("yes", "yes", "no")], 2, True),
    ],
)
def test_only_the_same_answer_is_agreement(reports, quorum, agreed):
    play = Play(ask=("agent",) * len(reports), team_quorum=quorum)
    for account in reports:
        play.finish(jobs.Turn, jobs.Turned("finished", "start", account.text, account))
    assert (play.run.state == "done", play.view().answer is not None) == (agreed, agreed)


def test_full_mailbox_refuses_more_and_keeps_what_it_has():
    play = Play(team=True)
    play.call(calls.Spawn("a", "Look"))
    replies = [play.call(calls.Send("a", "More"), party="lead") for _ in range(101)]
    assert (replies[-2], "100 unread messages" in replies[-1]) == ("Sent.", True)
    assert len(play.run.members[0].mail) == 100
