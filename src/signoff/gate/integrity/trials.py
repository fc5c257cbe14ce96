"""Runs checks on mixtures of the base and the change, in copies that are thrown away."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct, structs

from signoff import disk, sandbox
from signoff.config import project, toml, user
from signoff.config.home import home
from signoff.errors import SignoffError
from signoff.gate import execution
from signoff.gate.bench import Bench
from signoff.gate.integrity.diff import Diff
from signoff.gate.integrity.standard import Overlay
from signoff.gate.planning import Plan
from signoff.gate.records import SOURCE, Check, Receipt
from signoff.gate.runners import Case, Results
from signoff.gate.state import digest
from signoff.gate.toolchain import Toolchain
from signoff.sandbox import Sandbox

if TYPE_CHECKING:
    from signoff.copies.copy import Copy

_PATIENCE = 90
Files = Collection[str] | None
"""Test files to run; None for all."""


class Trial(Struct, frozen=True):
    receipt: Receipt
    results: Results | None

    @property
    def cases(self) -> tuple[Case, ...]:
        return self.results.cases if self.results else ()

    def hurried(self, check: Check) -> Check:
        """For other tests of this check that may never end, as one for an endless loop does on the old code."""
        return structs.replace(check, timeout=min(check.timeout, _PATIENCE + 10 * self.receipt.seconds))

    def having(self, status: str) -> dict[str, Case]:
        return {case.id: case for case in self.cases if case.status == status}


class Unexamined(SignoffError):
    """A trial could not run, which says nothing about the change."""


class Place(NamedTuple):
    site: execution.Site
    built: set[str] | None = None
    """In a copy, the checks that have run there for others that depend on them."""


class Trials:
    def __init__(self, bench: Bench, plan: Plan, diff: Diff) -> None:
        self.bench, self.plan, self.diff = bench, plan, diff
        self.sandbox = bench.options.sandbox or Sandbox(bench.options.env(bench.repo))
        self.here = Place(execution.Site(bench.repo.root, self.sandbox, plan.toolchain))
        self.outputs: Sequence[str] = ()
        """Ignored files, such as build outputs, that copies get as they are."""

    @contextlib.contextmanager
    def confined(self) -> Iterator[Sandbox]:
        """The checks' own sandbox, or else a new one."""
        if self.sandbox.policy:
            yield self.sandbox
            return
        settings = user.load().sandbox
        try:
            backend = sandbox.choose(settings)
        except SignoffError:
            raise Unexamined("Held-out checks run offline, which needs a sandbox. Install bubblewrap.") from None
        roomy = not disk.obstacle(home())
        with tempfile.TemporaryDirectory(dir=home() if roomy else None, prefix="trial-") as folder:
            cache = (home() / "cache" / self.bench.place[:12] if roomy else Path(folder, "cache")) / "trials"
            with disk.using(cache.parent):
                yield sandbox.create(backend, settings, self.sandbox.env, folder=Path(folder), cache=cache)

    @contextlib.contextmanager
    def copy(self, overlay: Overlay, *, of_base: bool = False, outer: Sandbox | None = None) -> Iterator[Place]:
        """The change's tree, or the base's, with `overlay` from the other. `outer` replaces the checks' sandbox."""
        from signoff.copies import dependencies, throwaway
        from signoff.gate.discovery import idle

        repo, base = self.bench.repo, self.plan.snapshot.base
        settings = self.diff.before(project.FILE) if self.diff.search(("setup",), project.FILE) else ""
        setup = toml.parse(settings.encode(), project.Project, project.FILE).setup
        mix = throwaway.Mix(None if of_base else base, overlay.paths) if overlay.paths else None
        unneeded = idle.projects(repo, (base, {}), (base, self.plan.snapshot.changes))
        cancel = self.bench.options.cancel
        made = throwaway.clean_copy(
            repo, outer or self.sandbox, base if of_base else None, mix, setup=setup, cancel=cancel, idle=unneeded
        )
        try:
            with made as (copy, box):
                self._furnish(copy, overlay)
                yield Place(execution.Site(copy.root, box, Toolchain(copy.git, self.bench.state, box.env, ())), set())
        except dependencies.SetupFailed as failure:
            raise Unexamined(str(failure)) from None

    def _furnish(self, copy: "Copy", overlay: Overlay) -> None:
        for path, text in overlay.texts:
            if (copy.root / path).parent.resolve().is_relative_to(copy.root) and not (copy.root / path).is_dir():
                (copy.root / path).unlink(missing_ok=True)
            if target := copy.vacancy(path):
                target.write_text(text, encoding="utf-8")
        inputs = {path for task in self.plan.tasks.values() for path in self.plan.toolchain.inputs(task.check)}
        for path in (*self.outputs, *(inputs - self.diff.changes.keys())):
            if target := copy.vacancy(path.rstrip("/")):
                subprocess.run(["cp", "-RPp", self.bench.repo.root / path, target], capture_output=True)

    def run(self, place: Place, check: Check, files: Files = None) -> Trial:
        for need in check.depends if place.built is not None else ():
            if place.built is not None and need in self.plan.tasks and need not in place.built:
                place.built.add(need)
                self.run(place, self.plan.tasks[need].check)
        source = self.diff.before(check.source).encode() if SOURCE in check.argv else b""
        only = None if files is None else [Path(place.site.root, path) for path in files]
        folder, cancel = self.bench.state.new_folder(), self.bench.options.cancel
        receipt = execution.run(check, place.site, folder, source=source, cancel=cancel, only=only, thorough=True)
        if receipt.outcome == "cancelled":
            raise Unexamined("It was cancelled.")
        return Trial(receipt, execution.results(receipt))

    def on_base(
        self, wanted: Sequence[tuple[Check, Files]], overlay: Overlay, outer: Sandbox | None = None
    ) -> list[Trial]:
        """From the cache where it can: the base does not change while the code is worked on."""
        laid = [(os.fsencode(path), self.diff.changes[path].new) for path in overlay.paths]
        keys = [
            "on-base:"
            + digest(
                self.plan.snapshot.base,
                task.command,
                task.environment,
                laid,
                overlay.texts,
                files and sorted(map(os.fsencode, files)),
            )
            for task, files in ((self.plan.tasks[check.id], files) for check, files in wanted)
        ]
        known = self.bench.state.many(keys, Trial)
        if lacking := {key: pair for key, pair in zip(keys, wanted, strict=True) if key not in known}:
            with self.copy(overlay, of_base=True, outer=outer) as place:
                known |= {key: self.run(place, *pair) for key, pair in lacking.items()}
            self.bench.state.put({key: known[key] for key in lacking if known[key].receipt.outcome != "setup-fault"})
        return [known[key] for key in keys]


def files_of(cases: Collection[Case]) -> Files:
    """None unless the runner named the file of each."""
    return sorted({case.file for case in cases}) if cases and all(case.file for case in cases) else None
