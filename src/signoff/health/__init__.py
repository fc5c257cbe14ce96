"""What works on this machine. Each module in `PROBES` has `async def probe(settings, env) -> list[Item]`."""

import asyncio
from collections.abc import Mapping
from importlib import import_module
from typing import Literal

from msgspec import Struct

from signoff.config.user import Settings
from signoff.errors import SignoffError

PROBES = ("basics", "confinement", "agents", "connections")
TIME_LIMIT = 60
Status = Literal["ok", "problem", "unknown", "absent"]


class Item(Struct, frozen=True):
    name: str
    status: Status
    detail: str
    fix: str | None = None
    facts: dict[str, object] = {}
    """The same for programs. None stands for unknown."""
    needed: bool = True
    """Whether a problem here stops every run."""


async def examine(settings: Settings, env: Mapping[str, str]) -> list[Item]:
    async def bounded(name: str) -> list[Item]:
        try:
            return list(await asyncio.wait_for(import_module(f"{__name__}.{name}").probe(settings, env), TIME_LIMIT))
        except TimeoutError:
            return [Item(name, "unknown", f"no answer in {TIME_LIMIT} s")]
        except (SignoffError, OSError) as error:
            return [Item(name, "problem", str(error))]

    return [item for items in await asyncio.gather(*map(bounded, PROBES)) for item in items]


def is_healthy(items: list[Item]) -> bool:
    return not any(item.needed and item.status == "problem" for item in items)
