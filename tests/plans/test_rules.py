"""No sequence of commands and results breaks the rules of a run."""

import contextlib
import itertools
import math

import msgspec
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from signoff.answers.plan import StepSpec
from signoff.answers.verdict import Verdict
from signoff.gate.records import Finding, Reason, Report
from signoff.plans import decisions, inputs, loop, showing
from signoff.plans.records import Run
from signoff.plans.spec import Budget, Spec
from signoff.worker import calls, jobs
from signoff.worker.messages import Called, Finished, Spent

PASSED = Report("passed")
FAILED = Report("failed", (Reason("unsuccessful-receipt", "It failed."),))
SUSPECT = Report(
    "pending", (Reason("review-required", "Look."),), findings=(Finding("test-gone", "t.py", "Gone.", "f1"),)
)
YES, NO = Verdict("approved"), Verdict("rejected", "No.")
PASTED = '{"result": "approved", "reason": "From the chat"}'


@st.composite
def plans(draw, names="abcd"):
    chosen = draw(st.lists(st.sampled_from(names), min_size=1, unique=True))
    return tuple(
        StepSpec(
            name,
            name,
            depends_on=tuple(n for n in chosen[:at] if draw(st.booleans())),
            review=draw(st.sampled_from([None, False])),
        )
        for at, name in enumerate(chosen)
    )


named = st.lists(st.sampled_from("abcd"), max_size=2).map(tuple)
commands = st.one_of(
    st.sampled_from(
        [inputs.Stop(), inputs.Resume(), inputs.Approve(), inputs.Replan(), inputs.Paste(PASTED), inputs.Paste(None)]
    ),
    st.builds(inputs.Approve, steps=named),
    st.builds(inputs.Reject, st.just("No"), steps=named),
    st.builds(inputs.Say, st.just("Also"), named),
    st.builds(inputs.Replan, steps=plans("abef")),
    st.builds(inputs.Resume, budget=st.sampled_from([Budget(200), Budget(10_000)])),
)
limits = {
    "reviewers": st.sampled_from([(), ("none",), ("other", "paste"), ("human",)]),
    "quorum": st.sampled_from([1, 2, "all"]),
    "tokens": st.sampled_from([None, 100]),
}
teammates = st.sampled_from("xyz")
spawns = st.builds(calls.Spawn, teammates, st.just("Task"), st.sampled_from([None, "builder", "fixer"]))
tool_calls = st.one_of(
    spawns,
    st.builds(calls.Send, teammates | st.just("lead"), st.just("Also")),
    st.builds(calls.Interrupt, teammates),
    st.builds(calls.Wait),
    st.builds(
        calls.Account, st.just("Seen"), st.none(), st.builds(calls.Grounds, lacking=st.sampled_from([None, "all"]))
    ),
)


class Rules(RuleBasedStateMachine):
    def start(self, reviewers, quorum, tokens, **work):
        spec = Spec("Goal", "/", "author", "landlock", reviewers=reviewers, budget=Budget(tokens), **work)
        spec = spec.but(quorum=1 if "none" in reviewers else quorum, installed=("author", "other"))
        self.spent, self.scouted, self.cleared = 0, False, False
        self.shown = {}  # Where each reviewer's diff starts.
        self.holds = {"start": frozenset()}  # The turns whose work is in each commit.
        self.seen = set()  # The turns whose work was approved, or whose review the person waived.
        self.now, self.count = 1.0, 0
        self.run = loop.begin("run", spec, self.now)
        self.sound = set()  # Commits on which a gate found no fault.
        self.whole = set()
        self.authors, self.reviewers, self.landed = set(), [], []

    def apply(self, input):
        before = self.run
        with contextlib.suppress(inputs.Refused):
            self.run = loop.advance(before, input, self.now)
        after, fresh = self.run, [a.job for a in self.run.assignments if a.id not in {b.id for b in before.assignments}]
        decisions.decided(before, after)
        self.authors |= {job.conversation for job in fresh if isinstance(job, jobs.Turn)}
        self.reviewers += [job.conversation for job in fresh if isinstance(job, jobs.Review)]
        self.shown |= {job.conversation: job.base for job in fresh if isinstance(job, jobs.Review)}
        self.check_rights(before, after, fresh)
        was = {step.serial: step for step in before.steps}
        for step in after.steps:
            old = was.get(step.serial, step)
            if len(step.reviews) > len(old.reviews) and step.reviews[-1].verdict.result == "approved":
                shown = self.shown.get(step.reviews[-1].conversation, old.since if old.is_whole else old.base)
                self.seen |= self.holds[old.commit] - self.holds[shown]
                self.cleared |= bool(old.gate and old.gate.findings)
            if step.phase == "approved" and getattr(was.get(step.serial), "phase", None) != "approved":
                self.landed.append(step.serial)
                assert step.commit in self.sound or step.commit == step.base
                self.check_approval(step)
        assert self.holds.get(after.head, set()) >= self.holds.get(before.head, set()), "approved work is lost"
        assert after.head == before.head or after.head in self.sound | {"start"}
        assert all(step in after.steps for step in before.steps if step.phase == "approved")
        if before.state != "running" and isinstance(input, Finished | inputs.Tick):
            assert after.state == before.state
            assert (after.head, after.version) == (before.head, before.version)
            assert all(isinstance(job, jobs.Settle) for job in fresh)

    def check_approval(self, step):
        spec = self.run.spec
        assert self.cleared or not (step.gate and step.gate.findings), "nobody judged the finding"
        if step.reviewed_by == "gate":
            assert step.spec.waives_review or step.origin == "closing" or "none" in spec.reviewers
            assert "none" in spec.reviewers or step.origin != "closing" or not step.reviews
            if step.origin == "person" or "none" in spec.reviewers:
                self.seen |= self.holds[step.commit] - self.holds[step.since if step.is_whole else step.base]
            return
        approving = itertools.takewhile(lambda review: review.verdict.result == "approved", reversed(step.reviews))
        by = [review.answered for review in approving]
        everyone = set(spec.reviewers or spec.installed)
        assert "person" in by or (set(by) >= everyone if spec.quorum == "all" else len(by) >= spec.quorum)

    def check_rights(self, before, after, fresh):
        share = self.spent / (after.spec.budget.tokens or math.inf)
        turns = [job for job in fresh if isinstance(job, jobs.Turn)]
        assert share < 0.7 or len(after.members) == len(before.members)
        assert share < 0.9 or not any(
            isinstance(a.job, jobs.Turn) and a.job.role.writes and not a.cancelled for a in after.assignments
        )
        assert share < 1 or not any(isinstance(job, jobs.Turn | jobs.Review | jobs.Plan) for job in fresh)
        for turn in (turn for turn in turns if turn.role.writes):
            assert self.scouted or not after.spec.scouts_first
            assert after.spec.role != "fixer" or turn.role.write_scopes == ("src/", "tests/")

    def commit(self, *parts):
        """A merge of two commits, or a turn's work on one."""
        self.count += 1
        name = f"commit{self.count}"
        self.holds[name] = frozenset([name] * (len(parts) == 1)).union(*map(self.holds.get, parts))
        return name

    def answer(self, assignment, data, lucky):
        match job := assignment.job:
            case jobs.Prepare():
                options = [jobs.Prepared("start", "start", PASSED)]
            case jobs.Turn():
                endings = ("finished", "blocked", "restructure", "limit", "crashed", "silent")
                options = [
                    *(
                        jobs.Turned(ending, self.commit(job.commit) if job.role.writes else job.commit)
                        for ending in endings
                    ),
                    jobs.Turned("finished", job.base if job.role.writes else job.commit),
                ]
            case jobs.Verify():
                options = [*map(jobs.Verified, (PASSED, FAILED, SUSPECT)), jobs.Unfit("Missing.")]
            case jobs.Review(channel="paste"):
                options = [jobs.Pasteable(("one", "two"))]
            case jobs.Review():
                options = [
                    jobs.Reviewed(YES),
                    jobs.Reviewed(NO),
                    jobs.Unanswered("limit", ""),
                    jobs.Unanswered("unreadable", ""),
                ]
            case jobs.Merge():
                options = [jobs.Merged(self.commit(job.commit, job.onto), conflicts) for conflicts in ((), ("file",))]
            case jobs.Plan():
                options = [
                    jobs.Planned((StepSpec(self.commit(), "Planned", review=False),)),
                    jobs.Unanswered("crashed", ""),
                ]
            case jobs.Settle():
                options = [jobs.Settled(job.branch, "ref")]
                assert not job.branch or job.commit == self.run.head or self.run.state == "running"
        result = (
            options[0]
            if lucky or isinstance(job, jobs.Settle)
            else data.draw(st.sampled_from([*options, jobs.Fault("setup", "")]))
        )
        if isinstance(result, jobs.Verified) and result.report is not FAILED:
            self.sound.add(job.commit)
            self.whole |= {job.commit} if job.everything else set()
        self.apply(Finished("run", assignment.id, result))

    @precondition(lambda self: self.run.assignments)
    @rule(data=st.data(), lucky=st.integers(0, 6))
    def work(self, data, lucky):
        for turn in range(lucky + 1):
            if self.run.assignments:
                self.answer(data.draw(st.sampled_from(self.run.assignments)), data, lucky=turn < lucky)

    @rule(data=st.data(), broken=st.sampled_from([None, "author", "other"]))
    def all_goes_well_but_for_one_reviewer(self, data, broken):
        for _ in range(25):
            if not (assignment := next(reversed(self.run.assignments), None)):
                break
            if isinstance(assignment.job, jobs.Review) and assignment.job.channel == broken:
                self.apply(Finished("run", assignment.id, jobs.Unanswered("crashed", "")))
            else:
                self.answer(assignment, data, lucky=True)

    @precondition(lambda self: self.run.spec.budget.tokens)
    @rule(tokens=st.sampled_from([10, 35, 70]))
    def tokens_are_spent(self, tokens):
        self.spent += tokens
        self.apply(Spent("run", tokens, None))

    @rule(command=commands)
    def command(self, command):
        self.apply(command)

    @rule(number=st.integers(1, 12))
    def approval_from_a_job_that_is_no_open_review(self, number):
        if f"run-{number}" not in {a.id for a in self.run.assignments if not isinstance(a.job, jobs.Turn)}:
            approvals = [step.reviews for step in self.run.steps]
            self.apply(Finished("run", f"run-{number}", jobs.Reviewed(YES)))
            assert sum(len(step.reviews) for step in self.run.steps) <= sum(map(len, approvals))

    @rule()
    def time_passes(self):
        self.now += 10_000
        self.apply(inputs.Tick())

    @invariant()
    def rules_hold(self):
        run = self.run
        approved = {step.id for step in run.steps if step.phase == "approved"}
        assert all(step.phase == "waiting" or approved.issuperset(step.spec.depends_on) for step in run.steps)
        assert len(set(self.reviewers)) == len(self.reviewers) and not self.authors & set(self.reviewers)
        assert len(set(self.landed)) == len(self.landed)
        assert run.settled or run.assignments or loop.wake_time(run), "stuck"
        assert (loop.wake_time(run) or math.inf) > self.now or run.assignments, "an old alarm hides the next"
        assert run.status != "done" or run.head in self.whole or run.head == "start"
        assert run.status != "done" or self.holds[run.head] <= self.seen, "unreviewed work is delivered"
        assert msgspec.json.decode(msgspec.json.encode(run), type=Run) == run
        assert showing.view(run, None, self.now).status == run.status


class Plans(Rules):
    @initialize(steps=st.none() | plans(), auto_plan=st.booleans(), iterations=st.integers(1, 2), **limits)
    def begin(self, **fields):
        self.start(**fields)


class Teams(Rules):
    @initialize(
        data=st.data(),
        role=st.sampled_from([None, "fixer"]),
        scouts_first=st.booleans(),
        first=st.lists(spawns, min_size=1, max_size=3),
        **limits,
    )
    def begin(self, data, first, **fields):
        self.start(team=True, **fields)
        self.answer(self.run.assignments[0], data, lucky=True)
        self.tools_are_called(data, first)

    @rule(data=st.data(), made=st.lists(tool_calls, min_size=1, max_size=4))
    def tools_are_called(self, data, made):
        for call in made:
            if turns := [a for a in self.run.assignments if isinstance(a.job, jobs.Turn)]:
                caller, members = data.draw(st.sampled_from(turns)), len(self.run.members)
                is_backed = isinstance(call, calls.Account) and not call.grounds.lacking
                self.scouted |= is_backed and caller.job.party == "member"
                self.apply(Called("run", caller.id, self.commit(), call))
                assert caller.job.party == "lead" or len(self.run.members) == members


TestPlans, TestTeams = Plans.TestCase, Teams.TestCase
TestPlans.settings = TestTeams.settings = settings(
    max_examples=150, stateful_step_count=30, deadline=None, derandomize=True, database=None
)
