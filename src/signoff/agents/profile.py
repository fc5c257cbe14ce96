"""An agent's settings, sign-in and state inside the sandbox."""

import asyncio
import contextlib
import glob
from collections.abc import AsyncIterator, Iterable, Iterator
from pathlib import Path, PurePath

from signoff import sandbox
from signoff.agents import courier
from signoff.agents.agent import INSTRUCTIONS, Agent, Env, Folder, text_of
from signoff.agents.programs import KNOWN
from signoff.agents.sign_in import SignInFile
from signoff.agents.untrusted import Untrusted
from signoff.config.home import home
from signoff.config.user import SandboxSettings
from signoff.errors import SignoffError

_MOVED = PurePath(".moved")
"""Holds a stand-in for each folder, such as XDG_CONFIG_HOME, that an agent shares with other programs."""
_EXCHANGE_TIME = 1


class Profile:
    """The sandbox of one conversation. `folder` lasts as long as the conversation can be resumed.

    Make one for each start of the agent: that puts the user's settings back in place.
    """

    def __init__(
        self, agent: Agent, backend: str, settings: SandboxSettings, env: Env, folder: Path, cache: Path
    ) -> None:
        self.agent, self.folder = agent, folder
        self._env = env = {**env, **agent.env}
        self._real = Path(env.get("HOME") or Path.home())
        self._sign_ins: list[SignInFile] = []
        self._queue = home() / f"{agent.name}-sign-in.lock"
        wanted = (glob.escape(name) for file in self._settings_files() for name in agent.wanted(text_of(file)))
        own = [*(own.default for own in agent.folders), *agent.home_files, str(_MOVED)]
        secrets = (*agent.secrets, *wanted)
        box = sandbox.create(backend, settings, env, folder=folder, cache=cache, secrets=secrets, own=own)
        box = box.changed(env=agent.env)
        if box.policy:
            try:
                box = self._furnish(box)
            except OSError as error:
                raise SignoffError(f"Cannot give {agent.title} its settings: {error}") from None
        self.sandbox = box.changed(env=agent.variables(box.env, bool(box.policy)))
        self._at_start = [file.outside() for file in self._sign_ins]

    @contextlib.asynccontextmanager
    async def in_use(self) -> AsyncIterator[None]:
        """Run the agent within this, so that its token refreshes reach the user, and the user's reach it."""
        try:
            async with courier.running(self._sign_ins, self._queue):
                yield
        finally:
            if self.sandbox.policy:
                with contextlib.suppress(OSError):  # Then the copies stay, and the next start tries again.
                    self._withdraw(Untrusted(Path(self.sandbox.env["HOME"])))

    async def refresh_early(self) -> None:
        """Run this beside a turn, and cancel it afterwards."""
        if self._sign_ins:
            await courier.refresh_early(self._sign_ins[0], self._queue)

    async def was_renewed(self) -> bool:
        """Whether the user's sign-in changed since the start. If so, an agent that was refused may try again."""
        if self._sign_ins:
            await asyncio.sleep(_EXCHANGE_TIME)
        return any(file.outside() not in (None, old) for file, old in zip(self._sign_ins, self._at_start, strict=True))

    def _settings_files(self) -> Iterator[Path]:
        yield from (self._real / name for name in self.agent.home_files)
        for own in self.agent.folders:
            yield from _matches(own.place(self._env), own.copied)

    def _furnish(self, box: sandbox.Sandbox) -> sandbox.Sandbox:
        private = Untrusted(Path(box.env["HOME"]))
        for name in self.agent.home_files:
            if (self._real / name).is_file():
                private.write(PurePath(name), (self._real / name).read_bytes())
        shown = [path for own in self.agent.folders for path in self._fill(own, private)]
        # Agents read each other's instructions, and people link them together.
        others = (own for agent in KNOWN if agent.name != self.agent.name for own in agent.folders)
        shown += [path for own in others for path in _matches(own.place(self._env), INSTRUCTIONS)]
        moved = [own for own in self.agent.folders if self._env.get(own.variable or "")]
        return box.changed(read=shown, env={str(own.variable): str(self._stand_in(own, private)) for own in moved})

    def _fill(self, own: Folder, private: Untrusted) -> list[Path]:
        """Returns the user's files that the links lead to."""
        real = own.place(self._env)

        def inside(path: Path) -> PurePath:
            return PurePath(own.default, path.relative_to(real))

        private.make_folder(PurePath(own.default))
        for path in _matches(private.root / own.default, own.locks):
            private.remove(path.relative_to(private.root))
        linked = _matches(real, own.linked)
        for path in linked:
            private.link(inside(path), path.resolve())
        for path in filter(Path.is_file, _matches(real, own.copied)):
            private.write(inside(path), path.read_bytes())
        for path in filter(Path.is_file, _matches(real, own.sign_in)):
            (self.folder / "sign-in").mkdir(exist_ok=True)
            self._sign_ins.append(SignInFile(path, private.root, inside(path), self.folder / "sign-in"))
            self._sign_ins[-1].exchange(running=False)
        return linked

    def _withdraw(self, private: Untrusted) -> None:
        """Leaves no token or key behind in the conversation's folder, once the user has the newest."""
        for file in self._sign_ins:
            file.exchange(running=False)
        copies = [private.root / name for name in self.agent.home_files]
        for own in self.agent.folders:
            copies += _matches(private.root / own.default, (*own.copied, *own.sign_in))
        for path in copies:
            private.remove(path.relative_to(private.root))

    def _stand_in(self, own: Folder, private: Untrusted) -> Path:
        """What the variable that moves this folder must say inside."""
        if not own.below:
            return private.root / own.default
        shared = _MOVED / str(own.variable)
        for path in own.place(self._env).parent.glob("*"):
            private.link(shared / path.name, path)
        private.link(shared / own.below, private.root / own.default)
        return private.root / shared


def _matches(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(folder.glob(pattern)) if path.exists()]
