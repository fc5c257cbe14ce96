"""What Makefiles and justfiles have in common: named recipes with prerequisites, and variables."""

import re
from collections.abc import Iterable, Iterator
from functools import cache

from signoff.gate.discovery import purposes
from signoff.gate.discovery.survey import Survey, reached
from signoff.gate.records import SOURCE, Check

_EXPANSIONS = 4
_LONGEST = 100_000


class Recipe:
    def __init__(self) -> None:
        self.needs: list[str] = []
        self.lines: list[str] = []
        self.context: list[str] = []
        """Its heading, and whatever else decides what it does."""
        self.manual = False
        """It needs arguments or an answer."""


class Book:
    def __init__(self, tool: str, source: str, reference: str) -> None:
        """`reference` matches the use of a variable, with its name as the group."""
        self.tool, self.source, self.reference = tool, source, re.compile(reference)
        self.recipes: dict[str, Recipe] = {}
        self.variables: dict[str, list[str]] = {}
        self.settings: list[str] = []
        """Lines that bear on every recipe."""

    def add_to(self, survey: Survey, names: Iterable[str], pinned: tuple[str, ...]) -> None:
        """`pinned` are the options that go with a file in another place."""
        steps = cache(self._steps)
        closures = {name: [self.recipes[step] for step in reached(name, steps)] for name in names}
        texts = {name: self._expanded("\n".join(t for r in rs for t in r.lines)) for name, rs in closures.items()}
        kinds = {name: purposes.purpose(name, text) for name, text in texts.items()}
        automatic = purposes.automatic({name: kind for name, kind in kinds.items() if not self.recipes[name].manual})
        for name, recipes in closures.items():
            lines = [*self.settings, *(line for recipe in recipes for line in (*recipe.context, *recipe.lines))]
            definition = "\n".join([*lines, *self._assignments("\n".join(lines))])
            check = Check(
                f"{self.tool}:{name}",
                kinds[name],
                (self.tool, name),
                automatic=name in automatic,
                source=self.source,
                definition=definition,
                tools=(self.tool, *purposes.tools(texts[name])),
                builds=any(kinds.get(step) == "build" for step in reached(name, steps)),
                goes_on=kinds[name] == "test" and purposes.goes_on(self._in_order(name, set())),
                pinned=(self.tool, *pinned, SOURCE, name),
            )
            # The names of the prerequisites stand as calls, so that they are seen not to need a run of their own.
            calls = "".join(f"\n{self.tool} {need}" for recipe in recipes for need in recipe.needs)
            survey.add(check, texts[name] + calls)
            if not recipes[0].lines:
                survey.parts[check.id] = [f"{self.tool}:{need}" for need in recipes[0].needs]

    def _in_order(self, name: str, seen: set[str]) -> Iterator[str]:
        """The lines as they run. A call of another recipe gives way to that one's."""
        seen.add(name)
        needs = self._expanded(" ".join(self.recipes[name].needs)).split()
        for need in (need for need in needs if need in self.recipes and need not in seen):
            yield from self._in_order(need, seen)
        for command in re.split(r"&&|\n", self._expanded("\n".join(self.recipes[name].lines))):
            words = command.lstrip("@+ ").split()
            is_call = words[:1] == [self.tool] and "-C" not in words
            called = [word for word in words[1:] if is_call and word in self.recipes]
            for other in (other for other in called if other not in seen):
                yield from self._in_order(other, seen)
            yield from () if called else (command,)

    def _steps(self, name: str) -> list[str]:
        recipe = self.recipes[name]
        calls = re.findall(rf"\b{self.tool} ([^;&|\n]*)", self._expanded("\n".join(recipe.lines)))
        words = self._expanded(" ".join([*recipe.needs, *(call for call in calls if "-C" not in call)])).split()
        return [word for word in words if word in self.recipes]

    def _expanded(self, text: str) -> str:
        room = _LONGEST

        def value(use: re.Match[str]) -> str:
            nonlocal room
            found = self.variables.get(use[1], [use[0]])[-1][:room]
            room -= len(found)
            return found

        for _ in range(_EXPANSIONS):
            text, room = self.reference.sub(value, text)[:_LONGEST], _LONGEST
        return text

    def _assignments(self, text: str) -> list[str]:
        def used(name: str) -> list[str]:
            words = re.findall(r"[\w.-]+", " ".join(self.variables[name]) if name else text)
            return [word for word in words if word in self.variables]

        return [f"{name} = {value}" for name in reached("", used)[1:] for value in self.variables[name]]
