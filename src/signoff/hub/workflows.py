"""The durable workflows. Each delivery of an input is one, and the input's key makes it take effect exactly once.

No workflow waits for an agent or a person: a run's state is in its row, and a paused run costs nothing.
"""

import asyncio
import os
import time
from typing import Any, Protocol, TypedDict

import msgspec
import sqlalchemy as sa
from dbos import DBOS, DBOSPortableJSONSerializer, SetWorkflowID

from signoff.plans import loop
from signoff.plans.inputs import Input, Refused, Tick
from signoff.plans.records import Run

# Pinned, or any edit here would strand the workflows in flight. Guard a change of their steps with `patch_async`.
_VERSION = "1"


class Effects(Protocol):
    async def transition(self, key: str, name: str, actor: str, input: Input) -> Run: ...

    async def announce(self, name: str) -> None: ...


_hub: Effects


class _Outcome(TypedDict, total=False):
    refused: str
    wake: float | None
    notice: int | None


def launch(engine: sa.Engine, hub: Effects) -> None:
    """Starts DBOS, which takes up the workflows that the last hub left unfinished."""
    global _hub
    _hub = hub
    DBOS(
        config={
            "name": "signoff",
            "system_database_url": engine.url.render_as_string(hide_password=False),
            "system_database_engine": engine,
            "application_version": _VERSION,
            "executor_id": "local",  # Or a shell's DBOS__VMID would hide the last hub's workflows from this one.
            "serializer": DBOSPortableJSONSerializer(),
            "log_level": "WARNING",
        }
    )
    DBOS.launch()


async def submit(key: str, run: str, actor: str, input: Input) -> None:
    """Returns once the input has taken effect. Raises `Refused` if it does not apply."""
    # A new id each time. Under an old one DBOS replays a failure, such as a full disk, for ever; and if it could not
    # even record that, it waits for ever for a workflow that nobody runs.
    with SetWorkflowID(f"{key}#{os.urandom(4).hex()}"):
        refusal = await advance(run, actor, msgspec.to_builtins(input))
    if refusal:
        raise Refused(refusal)


@DBOS.workflow(name="advance")
async def advance(run: str, actor: str, input: dict[str, Any]) -> str | None:
    outcome = await _apply(str(DBOS.workflow_id).partition("#")[0], run, actor, input)
    if wake := outcome.get("wake"):
        with SetWorkflowID(f"{run}-wake-{wake}"):
            await DBOS.start_workflow_async(alarm, run, wake)
    if notice := outcome.get("notice"):
        with SetWorkflowID(f"{run}-notice-{notice}"):
            await DBOS.start_workflow_async(announcement, run)
    return outcome.get("refused")


@DBOS.workflow(name="announcement")
async def announcement(run: str) -> None:
    await _announce(run)


@DBOS.workflow(name="alarm", max_recovery_attempts=None)  # Each restart during its wait would count.
async def alarm(run: str, at: float) -> None:
    await _sleep_until(at)
    await advance(run, "clock", msgspec.to_builtins(Tick()))


@DBOS.step(name="apply")
async def _apply(key: str, run: str, actor: str, input: dict[str, Any]) -> _Outcome:
    try:
        after = await _hub.transition(key, run, actor, msgspec.convert(input, Input))
    except Refused as refusal:
        return {"refused": str(refusal)}
    return {"wake": loop.wake_time(after), "notice": None if after.status == "running" else after.notices}


@DBOS.step(name="announce")
async def _announce(run: str) -> None:
    await _hub.announce(run)


@DBOS.step(name="sleep_until")
async def _sleep_until(at: float) -> None:
    # By the wall clock and in short naps, since the monotonic one stands still while a laptop sleeps.
    while (left := at - time.time()) > 0:
        await asyncio.sleep(min(left, 30))
