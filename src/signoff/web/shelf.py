"""The conversations that are being read, their titles, and the search index."""

import asyncio
import contextlib
import functools
import sys
from collections.abc import Sequence

import sqlalchemy as sa

from signoff.config import user
from signoff.config.home import home
from signoff.conversations.outline import Outline, bodies, body
from signoff.conversations.sources import Source
from signoff.conversations.titles import Titles
from signoff.conversations.turns import Turn
from signoff.errors import SignoffError
from signoff.hub import transcripts
from signoff.hub.conversations import Conversations
from signoff.sandbox import variables

_KEPT = 16
_RECALLED_AT_ONCE = 100


class Reading:
    def __init__(self, source: Source) -> None:
        self.outline, self.listing = Outline(source), source.listing()
        self._titles: dict[int, dict[int, str]] = {}
        self.failure: str | None = None
        self.recalled = False

    @property
    def titles(self) -> dict[int, str]:
        """What a model wrote, by the turn's position in the log as it is now."""
        return self._titles.setdefault(self.outline.rewrites, {})

    def texts(self, turns: Sequence[Turn], known: dict[str, str] | None = None) -> dict[str, str]:
        """The messages of these consecutive turns, by anchor. `known` is kept by a caller that follows a live turn."""
        source, rows = self.outline.source, [row for turn in turns for row in turn.items]
        anchors = [row.anchor for row in rows if row.kind not in ("tool", "tool-group")]
        if known:
            growing = next(reversed(known))  # Only the last message can have grown.
            found = {a: known[a] if a in known and a != growing else body(source, a).text for a in anchors}
        else:
            whole = bodies(source, turns)
            found = {anchor: whole[anchor].text for anchor in anchors if anchor in whole}
        if known is not None:
            known.clear()
            known.update(found)
        return found


class Shelf:
    def __init__(self, engine: sa.Engine) -> None:
        self._engine, self._env = engine, dict[str, str]()
        self.conversations = Conversations(home(), engine)
        self.reading = functools.lru_cache(_KEPT)(lambda name: Reading(self.conversations.find(name)))
        self.progress = 0, True
        """How often the index has moved on, and whether it has more to read."""
        self._indexer: asyncio.subprocess.Process | None = None
        self._titles: tuple[user.Settings, Titles] | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    async def adopt(self, env: dict[str, str]) -> None:
        self._loop = asyncio.get_running_loop()
        if env == self._env:
            return
        self._env, self._titles, self.conversations = env, None, Conversations(home(), self._engine, env)
        self.reading.cache_clear()
        if self._indexer and self._indexer.stdin:
            self._indexer.stdin.close()
        # In a thread of the hub, indexing would slow every run's messages.
        pipe, harmless = asyncio.subprocess.PIPE, variables.admitted(env, ()) | {"SIGNOFF_HOME": str(home())}
        self._indexer = await asyncio.create_subprocess_exec(
            sys.executable, "-Pm", "signoff.web.indexer", env=harmless, stdin=pipe, stdout=pipe
        )
        self._keep(asyncio.create_task(self._hear(self._indexer)))

    def has_begun(self, conversation: str) -> bool:
        return any(own.id == conversation for own in transcripts.starting(self._engine, conversation))

    def entitle(self, reading: Reading, turns: Sequence[Turn]) -> None:
        """Has the titles of these consecutive turns written, if the settings want any. Any thread may call it."""
        self._loop.call_soon_threadsafe(lambda: self._keep(asyncio.create_task(self._entitle(reading, turns))))

    async def _entitle(self, reading: Reading, turns: Sequence[Turn]) -> None:
        if not any(turn.ended and turn.position not in reading.titles for turn in turns):
            return
        try:
            if not (settings := user.load()).titles.wanted:
                return
            if not self._titles or self._titles[0] != settings:
                self._titles = settings, Titles(home(), settings, self._env)
            titles, reading.failure = self._titles[1], None
            if not reading.recalled:
                reading.recalled = True
                self._keep(asyncio.create_task(self._recall(titles, reading)))
            async for titled in titles.write(reading.outline, turns):
                reading.failure = titled.failure or reading.failure
                if titled.title:
                    reading.titles[titled.turn.position] = titled.title
        except (SignoffError, OSError) as error:
            reading.failure = str(error)

    async def _recall(self, titles: Titles, reading: Reading) -> None:
        with contextlib.suppress(SignoffError, OSError):  # Writing meets the same fault, and shows it.
            await asyncio.to_thread(reading.outline.refresh)
            turns = reading.outline.turns
            for end in range(len(turns), 0, -_RECALLED_AT_ONCE):
                some = turns[max(0, end - _RECALLED_AT_ONCE) : end]
                stored = await asyncio.to_thread(titles.stored, reading.outline, some)
                reading.titles.update((titled.turn.position, titled.title) for titled in stored if titled.title)

    async def _hear(self, indexer: asyncio.subprocess.Process) -> None:
        assert indexer.stdout
        async for line in indexer.stdout:
            self.progress = self.progress[0] + 1, int(line) > 0
        await indexer.wait()

    def _keep(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
