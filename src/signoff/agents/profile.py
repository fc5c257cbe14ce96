"""An agent's settings and state inside the sandbox."""

from collections.abc import Mapping
from pathlib import Path

from signoff import sandbox
from signoff.agents.catalog import Agent
from signoff.config.user import SandboxSettings


class Profile:
    """The sandbox of one conversation. `folder` lasts as long as the conversation can be resumed."""

    def __init__(
        self, agent: Agent, backend: str, settings: SandboxSettings, env: Mapping[str, str], folder: Path, cache: Path
    ) -> None:
        box = sandbox.create(backend, settings, env, folder=folder, cache=cache, secrets=agent.secrets, own=agent.state)
        self.agent = agent
        self.sandbox = box.changed(env=agent.env)
