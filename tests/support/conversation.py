"""One conversation with a real agent through the library alone: `conversation.py AGENT BACKEND OPTIONS_AS_JSON`.

It runs in the current folder, gives one prompt, refuses what a person is asked, and prints what happened as JSON.
"""

import asyncio
import json
import os
import sys
from pathlib import Path

import msgspec

from signoff.agents import catalog
from signoff.agents.failures import AgentFailed
from signoff.agents.profile import Profile
from signoff.agents.session import Listener, Session
from signoff.agents.tools import Tool, Toolbox
from signoff.config import user
from signoff.config.home import home
from signoff.errors import SignoffError


class Note(msgspec.Struct):
    text: str


async def converse(name, backend, read_only=False, model=None, previous=None, prompt="Go."):
    seen = {"events": [], "asked": [], "notes": [], "ending": "finished"}

    async def note(arguments):
        seen["notes"].append(arguments.text)
        return "Noted."

    async def permit(call):
        seen["asked"].append(call)
        return False

    settings, root, folder = user.load(), Path.cwd(), home() / "conversation"
    folder.mkdir(exist_ok=True)
    agent = catalog.choose(name, settings, os.environ)
    profile = Profile(agent, backend, settings.sandbox, os.environ, folder, home() / "cache")
    box = profile.sandbox.changed(**{"read" if read_only else "write": [root]})
    toolbox = Toolbox([Tool("note", "Take a note.", Note, note)])
    session = Session(profile, box, root, toolbox, folder / "stderr.log", read_only=read_only)
    try:
        seen["resumed"] = await session.start(previous, model)
        reply = await session.prompt(prompt, Listener(seen["events"].append, permit), asyncio.Event(), 100, 100)
        seen["message"] = reply.message
    except (AgentFailed, SignoffError) as failure:
        seen |= {"ending": getattr(failure, "kind", "error"), "message": str(failure)}
    finally:
        await session.close()
    return seen | {"session": session.id}


if __name__ == "__main__":
    print(msgspec.json.encode(asyncio.run(converse(*sys.argv[1:3], **json.loads(sys.argv[3])))).decode())
