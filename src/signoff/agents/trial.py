"""Starts an agent in an empty folder, to see whether it works."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from signoff.agents.agent import Agent, Env
from signoff.agents.profile import Profile
from signoff.agents.session import Session
from signoff.agents.tools import Toolbox
from signoff.config.user import SandboxSettings


@contextlib.asynccontextmanager
async def started(
    agent: Agent, backend: str, settings: SandboxSettings, env: Env, folder: Path
) -> AsyncIterator[Session]:
    """All its files go into `folder`, which the caller deletes."""
    (root := folder / "empty").mkdir()
    profile = Profile(agent, backend, settings, env, folder, folder / "cache")
    session = Session(profile, profile.sandbox.changed(write=[root]), root, Toolbox(()), folder / "stderr.log")
    try:
        await session.start(None, None)
        yield session
    finally:
        await session.close()
