"""No sequence of commands and results breaks the rules of a run."""

import contextlib

import msgspec
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from signoff.answers.plan import StepSpec
from signoff.answers.verdict import Verdict
from signoff.gate.records import Finding, Reason, Report
from signoff.plans import decisions, inputs, loop, view
from signoff.plans.records import Run, Spec
from signoff.worker import jobs
from signoff.worker.messages import Finished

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
)


class Rules(RuleBasedStateMachine):
    @initialize(
        steps=st.none() | plans(),
        auto=st.booleans(),
        reviewers=st.sampled_from([(), ("none",), ("other", "paste"), ("human",)]),
        iterations=st.integers(1, 2),
    )
    def begin(self, steps, auto, reviewers, iterations):
        spec = Spec(
            "Goal", "/", "author", "landlock", steps=steps, auto_plan=auto, reviewers=reviewers, iterations=iterations
        )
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
        was = {step.serial: step for step in before.steps}
        for step in after.steps:
            if step.phase == "approved" and getattr(was.get(step.serial), "phase", None) != "approved":
                self.landed.append(step.serial)
                assert step.commit in self.sound or step.commit == step.base
                assert step.commit == step.base or (step.base, step.commit) in self.chain(before, after)
                assert (
                    step.reviewed_by != "gate"
                    or step.spec.waives_review
                    or step.origin == "closing"
                    or "none" in after.spec.reviewers
                )
                assert step.reviewed_by == "gate" or step.reviews[-1].verdict.result == "approved"
        assert all(step in after.steps for step in before.steps if step.phase == "approved")
        if before.state != "running" and isinstance(input, Finished | inputs.Tick):
            assert after.state == before.state
            assert (after.head, after.version) == (before.head, before.version)
            assert all(isinstance(job, jobs.Settle) for job in fresh)

    def chain(self, before, after):
        """The moves of the head in one transition; each step must land on the one before it."""
        moves = {
            step.base: step.commit for step in after.steps if step.phase == "approved" and step.commit != step.base
        }
        at, found = before.head, set()
        while at != after.head:
            found.add((at, moves[at]))
            at = moves[at]
        return found

    def commit(self):
        self.count += 1
        return f"commit{self.count}"

    def answer(self, assignment, data, lucky):
        match job := assignment.job:
            case jobs.Prepare():
                options = [jobs.Prepared("start", "start", PASSED)]
            case jobs.Turn():
                endings = ("finished", "blocked", "restructure", "limit", "crashed", "silent")
                options = [
                    *(jobs.Turned(ending, self.commit()) for ending in endings),
                    jobs.Turned("finished", job.base),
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
                options = [jobs.Merged(self.commit()), jobs.Merged(self.commit(), ("file",))]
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
        assert run.status != "done" or run.head in self.whole or run.head == "start"
        assert msgspec.json.decode(msgspec.json.encode(run), type=Run) == run
        assert view.view(run, None, self.now).status == run.status


TestRules = Rules.TestCase
TestRules.settings = settings(max_examples=150, stateful_step_count=40, deadline=None, derandomize=True, database=None)
