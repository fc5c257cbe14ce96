"""Options that several commands share."""

import functools
import re
from collections.abc import Callable
from typing import Any

import click

from signoff.plans.spec import Budget
from signoff.worker.calls import Quorum


class _Amount(click.ParamType[float]):
    def __init__(self, name: str, example: str, **units: float) -> None:
        self.name, self._example, self._units = name, example, {"": 1.0, **units}

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        found = re.fullmatch(r"\$?(\d{1,12}(?:\.\d+)?) ?([a-z]*)", re.sub(r"[_,](?=\d{3})", "", str(value).lower()))
        if not found or found[2] not in self._units or not float(found[1]):
            self.fail(f"{value!r} is not an amount such as {self._example}.", param, ctx)
        return float(found[1]) * self._units[found[2]]


class _Quorum(click.ParamType[Quorum]):
    name = "all|N"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Quorum:
        return "all" if value == "all" else int(click.IntRange(1, 64).convert(value, param, ctx))


QUORUM = _Quorum()


def budget(command: Callable[..., int]) -> Callable[..., int]:
    """Three options, which the command gets as one `budget`."""

    @click.option("--max-tokens", type=_Amount("tokens", "500k", k=1e3, m=1e6), help="Budget, cached tokens included.")
    @click.option("--max-cost", type=_Amount("dollars", "2.50"), help="Budget in US dollars.")
    @click.option("--max-time", type=_Amount("time", "90m", s=1, m=60, min=60, h=3600), help="Budget: 90s, 30m or 2h.")
    @functools.wraps(command)
    def wrapped(max_tokens: float | None, max_cost: float | None, max_time: float | None, **others: Any) -> int:
        return command(budget=Budget(max(1, round(max_tokens)) if max_tokens else None, max_cost, max_time), **others)

    return wrapped
