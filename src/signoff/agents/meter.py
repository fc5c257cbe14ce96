"""Counts a session's spend once, although the agent's log and its ACP messages both tell of it."""

from collections.abc import Iterable
from pathlib import Path

from signoff.agents.agent import Json, Spent, text_of
from signoff.conversations.events import Usage

_Counts = tuple[int, ...]
_NOTHING = (0, 0, 0)


class Meter:
    def __init__(self, history: Iterable[Spent], ledger: Path) -> None:
        """`history` is what the log held before this start of the agent. `ledger` keeps the session's running cost."""
        self._ledger = ledger
        self._running_cost = float(text_of(ledger) or 0)
        self._requests: dict[str, Usage] = {}
        self._logged: _Counts = _NOTHING
        self._reported: _Counts = _NOTHING
        self._told: _Counts = _NOTHING
        self._logged_dollars = self._reported_dollars = self._told_dollars = 0.0
        for spent in history:
            self.log(spent)
        self._logged, self._logged_dollars = _NOTHING, 0.0
        self._at_turn: _Counts = _NOTHING

    def begin_turn(self) -> None:
        self._at_turn = self._told

    @property
    def turn_has_spend(self) -> bool:
        return self._told != self._at_turn

    def log(self, spent: Spent) -> None:
        new, old = spent.usage, self._requests.get(spent.request, Usage())
        if all(type(count) is int and 0 <= count < 1e12 for count in _counts(new)) and _is_price(new.dollars or 0):
            self._requests[spent.request] = new
            self._logged = tuple(t + n - o for t, n, o in zip(self._logged, _counts(new), _counts(old), strict=True))
            self._logged_dollars += (new.dollars or 0) - (old.dollars or 0)

    def result(self, result: Json) -> bool:
        """Takes the tokens in a prompt's result, and says whether it had any."""
        used = result.get("usage")
        if not isinstance(used, dict):
            return False
        names = ("totalTokens", "outputTokens", "cachedReadTokens", "cachedWriteTokens")
        total, output, read, written = (n if type(n := used.get(k)) is int and 0 <= n < 1e12 else 0 for k in names)
        turn = (max(0, total - output - read - written), output, read + written)
        if sum(turn) > sum(self._logged) - sum(self._at_turn):
            self._reported = tuple(map(sum, zip(self._at_turn, turn, strict=True)))
        return total > 0

    def cost(self, update: Json) -> None:
        """Takes the running cost in a `usage_update`."""
        match update:
            case {"cost": {"amount": amount, "currency": "USD"}} if _is_price(amount):
                # It goes on through a resume. One that falls has begun again.
                self._reported_dollars += amount - self._running_cost if amount >= self._running_cost else amount
                self._running_cost = amount
                self._ledger.write_text(str(amount))

    def news(self) -> Usage | None:
        """The spend that no earlier call returned."""
        known = tuple(map(max, self._logged, self._reported, self._told))
        new_input, output, cached = (now - told for now, told in zip(known, self._told, strict=True))
        dollars = max(0.0, (self._logged_dollars or self._reported_dollars) - self._told_dollars)
        self._told, self._told_dollars = known, self._told_dollars + dollars
        usage = Usage(new_input, output, cached, round(dollars, 9) or None)
        return usage if usage != Usage() else None


def _counts(usage: Usage) -> _Counts:
    return usage.input, usage.output, usage.cached


def _is_price(amount: object) -> bool:
    return isinstance(amount, int | float) and 0 <= amount < 1e9
