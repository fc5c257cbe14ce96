"""Each connected agent: whether it really loads Signoff's tools and stop hook, and the settings in effect."""

import asyncio
import contextlib

from signoff import sandbox
from signoff.config.user import Settings
from signoff.errors import SignoffError
from signoff.health import Item, Status
from signoff.inside import confinement, connections, loading
from signoff.inside.connections import Env


async def probe(settings: Settings, env: Env) -> list[Item]:
    items = [item for item in await asyncio.gather(*(_item(name, env) for name in connections.NAMES)) if item]
    if not items:
        return [Item("connect", "absent", "no agent is connected", "signoff connect AGENT", needed=False)]
    hook, limits = settings.hook, ["no sandbox is usable, so agents are asked to run `signoff verify` themselves"]
    with contextlib.suppress(SignoffError):
        limits = confinement.limits(sandbox.choose(settings.sandbox))
    lines = [
        f"sends an agent back up to {hook.rounds} times; checks get {hook.timeout:g} s, "
        f"{'with' if settings.sandbox.network is True else 'without'} the network",
        *(f"limit: {limit}" for limit in limits),
    ]
    facts: dict[str, object] = {"hook": hook, "sandbox": settings.sandbox, "limits": limits}
    return [*items, Item("hook", "ok", "\n".join(lines), facts=facts, needed=False)]


async def _item(name: str, env: Env) -> Item | None:
    def item(
        status: Status, detail: str, fix: str | None = None, tools: bool | None = None, hook: bool | None = None
    ) -> Item:
        return Item(f"in {name}", status, detail, fix, {"agent": name, "tools": tools, "hook": hook}, needed=False)

    connection, again = connections.connection(name), f"signoff connect {name}"
    try:
        if all(change.old == change.new for change in connection.changes(env, None)):
            return None
        differing = [str(c.path) for c in connection.changes(env, connections.program()) if c.old != c.new]
    except SignoffError as error:
        return item("problem", str(error))
    outdated = f"\nincomplete, or set up by another Signoff: {', '.join(differing)}" if differing else ""
    if not (program := loading.locate(connection, env)):
        detail = f"connected, but `{connection.waking[0]}` is not on the PATH, so it was not tried{outdated}"
        return item("unknown", detail, again if differing else None)
    tools, hook, remark = await loading.wake(connection, program, env)
    if tools and hook:
        return item("ok", f"it loads the tools and the stop hook{outdated}", again if differing else None, True, True)
    lacking = " or ".join(["the tools"] * (not tools) + ["the stop hook"] * (not hook))
    fix = again if differing else remark or "See whether its settings turn off hooks or MCP servers."
    return item("problem", f"connected, but it does not load {lacking}{outdated}", fix, tools, hook)
