"""Tools for an agent that hands work to other agents, here or on other machines. None of them approves anything."""

import asyncio
import contextlib
import subprocess
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
from msgspec import Meta

from signoff.answers import goal as goals
from signoff.errors import SignoffError
from signoff.mcp.tool import Arguments, Progress, Tool
from signoff.processes import python

if TYPE_CHECKING:  # The hub's client is imported late, since every agent's start would pay for it.
    from signoff.plans.view import RunView

INSTRUCTIONS = """\
To hand work to another agent or machine: dispatch_task, then wait_task until its status is not `running`, then \
task_result. list_agents and list_workspaces show what there is. A `paused` task waits for the person: tell them why."""
_LONGEST_WAIT, _POLL = 50, 0.2
Answer = dict[str, Any]


class Nothing(Arguments, frozen=True, kw_only=True):
    pass


class Dispatch(Arguments, frozen=True, kw_only=True):
    goal: Annotated[str, Meta(min_length=1, description="The whole task. Its agent sees nothing of your conversation.")]
    agent: Annotated[str, Meta(description="From list_agents.")] = ""
    on: Annotated[str, Meta(description="A machine from list_agents, or `auto` for the best one.")] = ""
    workspace: Annotated[str, Meta(description="From list_workspaces. Later tasks go there too, by default.")] = ""
    repo: Annotated[str, Meta(description="A git URL, for a repository that a machine must clone.")] = ""
    question: Annotated[bool, Meta(description="It only asks: nothing is changed, and no check runs.")] = False


class Named(Arguments, frozen=True, kw_only=True):
    task: Annotated[str, Meta(min_length=1, description="From dispatch_task.")]


class Wait(Named, frozen=True, kw_only=True):
    seconds: Annotated[float, Meta(ge=0, description=f"At most {_LONGEST_WAIT} are waited.")] = _LONGEST_WAIT


@contextlib.asynccontextmanager
async def tools(folder: Path) -> AsyncIterator[list[Tool]]:
    remembered: list[str] = []

    async def dispatch_task(asked: Dispatch, _: Progress) -> Answer:
        goals.check(asked.goal)
        named = [f"--{name}={value}" for name in ("workspace", "repo") if (value := getattr(asked, name))]
        place = named or await asyncio.to_thread(_in_goal, asked.goal) or remembered
        options = [f"--{name}={value}" for name in ("agent", "on") if (value := getattr(asked, name))]
        name = await asyncio.to_thread(_run, folder, [*place, *options, *["--question"] * asked.question], asked.goal)
        remembered[:] = place
        return _status(await _show(name))

    yield [
        Tool("list_agents", "The machines, the agents that start on each, and their load.", Nothing, _agents, True),
        Tool("list_workspaces", "The repositories on other machines.", Nothing, _workspaces, True),
        Tool("dispatch_task", "Start a task in an isolated copy, and return at once.", Dispatch, dispatch_task),
        Tool("wait_task", "Wait until a dispatched task ends or needs the person.", Wait, _wait, True),
        Tool("task_status", "Where a dispatched task stands.", Named, _task_status, True),
        Tool("task_result", "A dispatched task's answer, branch, changed files and evidence.", Named, _result, True),
        Tool("agent_cancel", "Stop a dispatched task. It is `stopped` once its processes are gone.", Named, _cancel),
    ]


async def _agents(_: Nothing, progress: Progress) -> Answer:
    from signoff.hub import client

    return {"machines": (await asyncio.to_thread(client.catalogue, "here")).rows()}


async def _workspaces(_: Nothing, progress: Progress) -> Answer:
    from signoff.hub import client
    from signoff.plans import workspaces

    return {"workspaces": workspaces.group((await asyncio.to_thread(client.catalogue)).machines)}


async def _wait(asked: Wait, progress: Progress) -> Answer:
    deadline = time.monotonic() + min(asked.seconds, _LONGEST_WAIT)
    while (run := await _show(asked.task)).status == "running" and time.monotonic() < deadline:
        await asyncio.sleep(_POLL)
    return _status(run)


async def _task_status(asked: Named, _: Progress) -> Answer:
    return _status(await _show(asked.task))


async def _result(asked: Named, _: Progress) -> Answer:
    run = await _show(asked.task)
    return _status(run) | {
        "agent_said": [step.summary for step in run.steps],
        "verdict": run.verdict,
        "branch": run.branch,
        "branch_is_on": run.branch and (run.machine or "this machine"),
        "files": run.diff,
        "checks": {check.id: check.status for check in run.checks},
        "findings": list(map(str, run.findings)),
        "unproven": run.unproven,
    }


async def _cancel(asked: Named, progress: Progress) -> Answer:
    from signoff.hub import client
    from signoff.plans.inputs import Stop

    await asyncio.to_thread(client.command, asked.task, Stop())
    return await _wait(Wait(task=asked.task), progress)


async def _show(name: str) -> "RunView":
    from signoff.hub import client

    return await asyncio.to_thread(client.show, name)


def _status(run: "RunView") -> Answer:
    advice = {"running": "Call wait_task.", "paused": f"Ask the person. They can run: {', or '.join(run.next)}"}
    return {
        "task": run.id,
        "status": run.status,
        "reason": run.reason,
        "workspace": run.checkout,
        "agent": run.agent,
        "machines": run.machines,
        "steps": {step.id: step.status for step in run.steps},
        "next": advice.get(run.status, "task_result has the outcome."),
    }


def _in_goal(goal: str) -> list[str]:
    from signoff.hub import client
    from signoff.plans import workspaces

    found = workspaces.named_in(goal, workspaces.group(client.catalogue().machines))
    return [f"--workspace={found.id}"] if found else []


def _run(folder: Path, options: list[str], goal: str) -> str:
    """Through the command, so that a task is checked and set up exactly as a person's run is."""
    argv = [*python.module("signoff"), "run", "--detach", "--json", *options, "--", goal]
    done = subprocess.run([word.replace("\0", "") for word in argv], cwd=folder, input=b"", capture_output=True)
    said = msgspec.json.decode(done.stdout or b"{}")
    if done.returncode:
        raise SignoffError(said.get("error") or done.stderr.decode(errors="replace")[-2000:])
    return str(said["id"])
