"""The agents that Signoff knows, and which of them are installed."""

import os
import shutil
import sysconfig
from collections.abc import Mapping
from pathlib import Path

from msgspec import structs

from signoff import processes
from signoff.agents.agent import Agent as Agent
from signoff.agents.agent import SignIn
from signoff.agents.programs import KNOWN
from signoff.config.user import Settings
from signoff.errors import SignoffError

DEMO = Agent("demo", "Scripted demo agent", tuple(processes.script(Path(__file__).parents[1] / "demo/agent.py")))


def configured(settings: Settings) -> dict[str, Agent]:
    """The user's own agents, then the well-known ones, with the user's settings applied."""
    known = {agent.name: agent for agent in KNOWN}
    agents = {name: Agent(name, name, ()) for name in settings.agents if name not in known} | known
    for name, own in settings.agents.items():
        agent = agents[name]
        if not (command := own.command or agent.command):
            raise SignoffError(f"config.toml: [agents.{name}] needs a `command`.")
        agents[name] = structs.replace(
            agent,
            command=command,
            model=own.model,
            mode=own.mode or agent.mode,
            env=agent.env | own.env,
            secrets=(*agent.secrets, *own.variables),
        )
    return agents


def locate(agent: Agent, env: Mapping[str, str]) -> Agent | None:
    """The agent with the full path of its program, or None if that is not installed."""
    path = f"{env.get('PATH', os.defpath)}{os.pathsep}{sysconfig.get_path('scripts')}"  # Extras land beside Signoff.
    program = shutil.which(os.path.expanduser(agent.command[0]), path=path)
    return structs.replace(agent, command=(os.path.abspath(program), *agent.command[1:])) if program else None


def installed(settings: Settings, env: Mapping[str, str]) -> dict[str, Agent]:
    return {name: agent for name, agent in configured(settings).items() if locate(agent, env)}


def sign_in(agent: Agent, env: Mapping[str, str]) -> SignIn:
    env = {**env, **agent.env}
    return agent.signed_in(agent.folders[0].place(env), env) if agent.folders else SignIn("unknown")


def lacking_adapter(settings: Settings, env: Mapping[str, str]) -> list[Agent]:
    """Agents whose own program is installed, but not the adapter that makes it speak ACP."""
    natives = (a for a in configured(settings).values() if a.native and shutil.which(a.native, path=env.get("PATH")))
    return [agent for agent in natives if not locate(agent, env)]


def choose(name: str | None, settings: Settings, env: Mapping[str, str]) -> Agent:
    agents = configured(settings)
    if name := name or settings.agent:
        if not (agent := ({DEMO.name: DEMO} | agents).get(name)):
            raise SignoffError(f"There is no agent named {name!r}. Known: {', '.join(agents)}.")
        if found := locate(agent, env):
            return found
        remedy = f"Install it with: {agent.install}" if agent.install else "Mend its `command` in config.toml."
        raise SignoffError(f"{agent.title} cannot start: `{agent.command[0]}` was not found. {remedy}")
    signed_out = []
    for found in filter(None, (locate(agent, env) for agent in agents.values())):
        if sign_in(found, env).status != "no":
            return found
        signed_out.append(found)
    if lacking := lacking_adapter(settings, env):
        lines = (f"{agent.title} is installed, but needs its ACP adapter.\n  {agent.install}" for agent in lacking)
        raise SignoffError("\n".join(lines))
    names = [agent.name for agent in signed_out]
    ways = "\n".join(f"  {agent.install:<55} # {agent.title}" for agent in KNOWN if agent.name not in names)
    if not signed_out:
        raise SignoffError(f"No coding agent is installed.\nAny one of these brings one:\n{ways}")
    logins = "\n".join(f"  {agent.title}: {agent.login}" for agent in signed_out)
    others = f"\nOr install another:\n{ways}" if ways else ""
    raise SignoffError(f"No coding agent is signed in.\n{logins}\nIf one is, name it with --agent.{others}")
