"""The gate's tools. Their arguments name checks and jobs; none takes a command, a result or a base."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from signoff.gate import verify as gate
from signoff.gate.records import Goal
from signoff.inside import confinement, situation
from signoff.mcp import views
from signoff.mcp.jobs import Job, Jobs
from signoff.mcp.projects import Projects
from signoff.mcp.tool import Arguments, Progress, Tool

INSTRUCTIONS = """\
Signoff runs this repository's own checks and keeps the evidence. Work is done only when its verdict is `passed`.
1. task_list shows the checks that are declared, and task_plan those that your change requires.
2. After editing, call task_run with no arguments. It runs what lacks a fresh receipt and gives the verdict.
3. If the status is `running`, call task_collect with the job until it ends. Do not edit meanwhile.
4. On `failed`, read the digest, mend the code and run again. Never weaken, skip or delete a check to pass: that is \
a finding, which only a person can clear.
5. Before you say that you are done, call verification_gate. If it is not `passed`, tell the user so, and why.
Committing hides nothing from the gate. If a tool misbehaves, call doctor."""

_WAITS = {"auto": 20.0, "foreground": 600.0, "background": 0.0}
_Wait = Annotated[float, Meta(ge=0, le=3000, description="Seconds to wait. When they run out, the job goes on.")]
Answer = dict[str, Any]


class Where(Arguments, frozen=True, kw_only=True):
    folder: Annotated[str, Meta(description="Only if you work in another repository or worktree than at first.")] = ""


class Page(Where, frozen=True, kw_only=True):
    offset: Annotated[int, Meta(ge=0)] = 0


class Aim(Where, frozen=True, kw_only=True):
    goal: Goal = "verify"


class Run(Aim, frozen=True, kw_only=True):
    checks: Annotated[tuple[str, ...], Meta(description="Ids from task_list, to run just those, with no verdict.")] = ()
    mode: Annotated[
        Literal["auto", "foreground", "background"],
        Meta(description="auto waits 20 s, foreground 600 s, background not at all."),
    ] = "auto"
    wait: _Wait | None = None
    rerun: Annotated[bool, Meta(description="Run a failed check again although nothing changed.")] = False


class Named(Arguments, frozen=True, kw_only=True):
    job: str


class Collect(Named, frozen=True, kw_only=True):
    wait: _Wait = 45


@contextlib.asynccontextmanager
async def tools(folder: Path) -> AsyncIterator[list[Tool]]:
    projects, jobs = Projects(folder), Jobs()

    def doctor(asked: Where) -> Answer:
        return situation.describe(lambda: projects.find(asked.folder))

    def task_list(asked: Page) -> Answer:
        repo, base = projects.find(asked.folder)
        return views.declared(gate.checks(repo, gate.Options(base)), asked.offset)

    def task_plan(asked: Aim) -> Answer:
        repo, base = projects.find(asked.folder)
        return views.plan(gate.checks(repo, gate.Options(base, goal=asked.goal)))

    def verification_gate(asked: Aim) -> Answer:
        repo, base = projects.find(asked.folder)
        return views.verdict(confinement.judge(repo, gate.Options(base, goal=asked.goal)), asked.goal)

    async def task_run(asked: Run, progress: Progress) -> Answer:
        repo, base = await asyncio.to_thread(projects.find, asked.folder)

        def work(job: Job) -> Answer:
            plain = gate.Options(base, goal=asked.goal, rerun=asked.rerun, progress=job.note, cancel=job.cancel)
            with confinement.confined(repo, plain) as options:
                if asked.checks:
                    return views.named(gate.run(repo, options, asked.checks))
                return views.verdict(gate.verify(repo, options), asked.goal)

        job = jobs.start((repo.root, asked.goal, frozenset(asked.checks), asked.rerun), work)
        return await job.collect(_WAITS[asked.mode] if asked.wait is None else asked.wait, progress)

    async def task_collect(asked: Collect, progress: Progress) -> Answer:
        return await jobs.collect(asked.job, asked.wait, progress)

    async def task_cancel(asked: Named, progress: Progress) -> Answer:
        return await jobs.collect(asked.job, _WAITS["auto"], progress, cancel=True)

    try:
        yield [
            _query(doctor, Where, "Whether Signoff works here: repository, sandbox, stop hook, settings in effect."),
            _query(task_list, Page, "The checks that the repository declares: tests, linters, builds."),
            _query(task_plan, Aim, "The files that changed, and the checks that they require, in order."),
            Tool("task_run", "Run the checks that the change requires, in a sandbox, and judge it.", Run, task_run),
            Tool("task_collect", "Wait for a job of task_run. It never restarts one.", Collect, task_collect, True),
            Tool("task_cancel", "Stop a job of task_run, and its processes.", Named, task_cancel),
            _query(verification_gate, Aim, "The verdict on the files as they are now, from receipts. Runs nothing."),
        ]
    finally:
        await jobs.close()


def _query(answer: Callable[[Any], Answer], arguments: type[Arguments], description: str) -> Tool:
    return Tool(answer.__name__, description, arguments, lambda asked, _: asyncio.to_thread(answer, asked), True)
