"""Which agents really start on this machine."""

import asyncio
import tempfile
from collections.abc import Mapping
from pathlib import Path

from signoff import sandbox
from signoff.agents import catalog, trial
from signoff.agents.failures import AgentFailed
from signoff.agents.session import Listener
from signoff.config import user
from signoff.copies.copy import remove
from signoff.errors import SignoffError
from signoff.text import encodable

_TIMEOUT = 90
_QUESTION = "Reply with the word OK, and use no tool."


def installed(env: Mapping[str, str]) -> list[str]:
    return list(catalog.installed(user.load(), env))


async def probe(name: str, home: Path, env: Mapping[str, str], *, sandboxed: bool, prompt: bool) -> str | None:
    """Why the agent is of no use, or None. Only a `prompt`, which costs a few tokens, proves a sign-in."""
    if (known := catalog.sign_in(catalog.configured(user.load())[name], env)).status == "no":
        return f"signed-out: {known.detail or 'no sign-in was found'}"
    folder = Path(tempfile.mkdtemp(prefix="probe-", dir=home))
    try:
        async with asyncio.timeout(_TIMEOUT):
            await _try(name, folder, env, sandboxed, prompt)
    except AgentFailed as failure:
        return None if failure.kind == "limit" else f"{failure.kind}: {failure}"
    except TimeoutError:
        return f"it did not answer within {_TIMEOUT} s"
    except (SignoffError, OSError) as error:
        return encodable(str(error))
    finally:
        await asyncio.to_thread(remove, folder)
    return None


async def _try(name: str, folder: Path, env: Mapping[str, str], sandboxed: bool, prompt: bool) -> None:
    async def refuse(_: object) -> bool:
        return False

    settings = user.load()
    backend = sandbox.choose(settings.sandbox) if sandboxed else sandbox.NONE
    async with trial.started(catalog.choose(name, settings, env), backend, settings.sandbox, env, folder) as session:
        if prompt:
            await session.prompt(_QUESTION, Listener(lambda _: None, refuse), asyncio.Event(), _TIMEOUT, _TIMEOUT)
