"""The sandbox, tried with a real command."""

import asyncio
import tempfile
from collections.abc import Mapping
from pathlib import Path

from signoff import processes, sandbox
from signoff.config.home import home
from signoff.config.user import Settings
from signoff.errors import SignoffError
from signoff.health import Item
from signoff.text import last_words

_TRIAL = 'echo > inside; echo > "$1/outside"; cat "$1/secret" > seen'


async def probe(settings: Settings, env: Mapping[str, str]) -> list[Item]:
    try:
        name = sandbox.choose(settings.sandbox)
    except SignoffError as error:
        return [Item("sandbox", "problem", str(error), facts={"backend": None, "limits": []})]
    limits = sandbox.backend(name).limits()
    facts: dict[str, object] = {"backend": name, "limits": limits}
    if fault := await asyncio.to_thread(_try, name, settings, env):
        return [Item("sandbox", "problem", f"{name}: {fault}", "Check [sandbox] in config.toml.", facts)]
    return [Item("sandbox", "ok", "\n".join([name, *(f"limit: {gap}" for gap in limits)]), facts=facts)]


def _try(name: str, settings: Settings, env: Mapping[str, str]) -> str | None:
    with tempfile.TemporaryDirectory(dir=home(), prefix="doctor-") as made, tempfile.TemporaryFile() as log:
        folder = Path(made)
        (work := folder / "work").mkdir()
        (folder / "secret").write_text("secret")
        box = sandbox.create(name, settings.sandbox, env, folder=folder, cache=folder / "cache").changed(write=[work])
        processes.run(box.command(["/bin/sh", "-c", _TRIAL, "sh", made], work), log, timeout=20)
        if not (work / "seen").exists():
            return f"a command cannot run in it. {last_words(log, 1000)}"
        if (folder / "outside").exists():
            return "a command in it could write to Signoff's home"
        return "a command in it could read Signoff's home" if (work / "seen").read_text() else None
