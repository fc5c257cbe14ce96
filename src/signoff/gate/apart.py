"""Runs a checkout's checks in a copy of it, for a sandbox that cannot guard a part of a folder."""

import contextlib

from signoff.gate import snapshot
from signoff.gate.bench import Bench
from signoff.gate.execution import Site
from signoff.gate.integrity import uncommitted
from signoff.gate.integrity.diff import Diff
from signoff.gate.integrity.standard import Overlay
from signoff.gate.integrity.trials import Trials
from signoff.gate.planning import Plan
from signoff.gate.records import Receipt
from signoff.gate.settling import is_report, rewritten
from signoff.gate.tree import Commit


class Apart:
    """One copy for each content that the checkout has meanwhile. They last until `stack` closes."""

    def __init__(self, bench: Bench, stack: contextlib.ExitStack) -> None:
        self._bench, self._stack = bench, stack
        self._sites: dict[str, Site] = {}

    def site(self, plan: Plan) -> Site:
        if plan.id not in self._sites:
            with contextlib.closing(Commit(self._bench.repo, plan.snapshot.base)) as base:
                trials = Trials(self._bench, plan, Diff(base, plan.snapshot.changes))
                # Ignored files that the checks would find in the checkout. The examination judges a need for them.
                trials.outputs = [path for paths in uncommitted.survey(trials) for path in paths]
                self._sites[plan.id] = self._stack.enter_context(trials.copy(Overlay())).site
        return self._sites[plan.id]

    def counted(self, plan: Plan, receipt: Receipt) -> Receipt:
        """The checkout does not show what a check has done to the copy."""
        seen, _ = snapshot.take(self._sites[plan.id].toolchain.repo, self._bench.state, "HEAD")
        edited = [path for path, change in seen.changes.items() if change.old]
        if reports := list(filter(is_report, edited)):  # Those that an earlier run left in the checkout are no inputs.
            tracked = self._bench.repo.names("--literal-pathspecs", "ls-files", "-z", "--", *reports)
            edited = [*{*edited}.difference(reports), *tracked]
        return rewritten(receipt, edited) if edited else receipt
