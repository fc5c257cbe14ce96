"""Each agent: whether it is installed, starts in the sandbox, and is signed in. No prompt is sent."""

import asyncio
import tempfile
from pathlib import Path

from signoff import sandbox
from signoff.agents import catalog
from signoff.agents.agent import Agent, Env, SignIn
from signoff.agents.failures import AgentFailed
from signoff.config.home import home
from signoff.config.user import Settings
from signoff.errors import SignoffError
from signoff.health import Item, Status

_START_LIMIT = 40


async def probe(settings: Settings, env: Env) -> list[Item]:
    items = await asyncio.gather(*(_item(agent, settings, env) for agent in catalog.configured(settings).values()))
    try:
        default = catalog.choose(None, settings, env).name
    except SignoffError as error:
        return [*items, Item("default", "problem", str(error).partition("\n")[0], facts={"agent": None})]
    status: Status = next((item.status for item in items if item.name == default), "ok")
    return [*items, Item("default", status, f"a run uses {default}", facts={"agent": default})]


async def _item(agent: Agent, settings: Settings, env: Env) -> Item:
    def item(status: Status, detail: str, fix: str | None = None, **facts: object) -> Item:
        unknown = {"installed": bool(found), "path": found and found.command[0], "starts": None, "signed_in": None}
        return Item(agent.name, status, detail, fix or None, {**unknown, **facts}, needed=False)

    if not (found := catalog.locate(agent, env)):
        if agent in catalog.lacking_adapter(settings, env):
            return item("problem", f"`{agent.native}` is installed, but not its ACP adapter", agent.install)
        return item("absent", "not installed" if agent.install else f"no `{agent.command[0]}`", agent.install)
    state, starts = catalog.sign_in(agent, env), True
    try:
        await asyncio.wait_for(_start(found, sandbox.choose(settings.sandbox), settings, env), _START_LIMIT)
    except AgentFailed as failure:
        if failure.kind == "crashed":
            return item("problem", f"installed, but it does not start: {failure}", starts=False)
        state = SignIn("no") if failure.kind == "signed-out" else state
    except TimeoutError:
        starts, untried = False, f"it did not answer in {_START_LIMIT} s"
    except SignoffError as error:
        starts, untried = False, str(error).partition(" (")[0]
    facts = {"starts": starts or None, "signed_in": {"yes": True, "no": False}.get(state.status)}
    reason = f": {state.detail}" if state.detail else ""
    if state.status == "no":
        return item("problem", f"installed, but not signed in{reason}", agent.login, **facts)
    if not starts:
        return item("unknown", f"installed; whether it starts is unknown: {untried}", None, **facts)
    if state.status == "unknown":
        return item("unknown", f"installed and starts; whether it is signed in is unknown{reason}", None, **facts)
    return item("ok", f"installed, starts, and is signed in{reason} (not tried with the provider)", None, **facts)


async def _start(agent: Agent, backend: str, settings: Settings, env: Env) -> None:
    from signoff.agents import trial  # Slow to import, and useless with no agent installed.

    with tempfile.TemporaryDirectory(dir=home(), prefix="doctor-", ignore_cleanup_errors=True) as made:
        async with trial.started(agent, backend, settings.sandbox, env, Path(made)):
            pass
