"""Where commands run: with the user's own rights, or under limits that the operating system enforces."""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

from msgspec import Struct, structs

from signoff import processes
from signoff.config import user
from signoff.config.home import default_home, home
from signoff.config.user import SandboxSettings
from signoff.errors import SignoffError
from signoff.processes import Command
from signoff.sandbox.policy import Policy

if TYPE_CHECKING:
    from signoff.sandbox.masking import Mask

BACKENDS = ("bubblewrap", "landlock", "seatbelt")
"""In order of preference; each is a module here."""
NONE = "none"
# Through a hard link, an edit to an installed package would alter the cache, and so the next clean copy.
_NO_HARD_LINKS = {"UV_LINK_MODE": "copy"}
_FOR_THE_LOADER = re.compile(r"LD_|DYLD_|GCONV_PATH|LOCPATH")


class Backend(Protocol):
    def unusable(self) -> str | None:
        """Why it cannot work on this machine, or None when it can."""

    def limits(self) -> list[str]:
        """What it does not stop here."""

    def wrap(self, command: Command, policy: Policy) -> Command: ...


def backend(name: str) -> Backend:
    return cast(Backend, import_module(f"{__name__}.{name}"))


def choose(settings: SandboxSettings) -> str:
    reasons = []
    for name in BACKENDS if settings.backend == "auto" else [settings.backend]:
        if not (reason := backend(name).unusable()):
            return name
        reasons.append(f"{name}: {reason}")
    raise SignoffError(
        f"No sandbox is usable here ({'; '.join(reasons)}). "
        "Install bubblewrap, or pass --no-sandbox to give the agent your own rights."
    )


class Sandbox(Struct, frozen=True):
    """With only `env` given, it confines nothing."""

    env: Mapping[str, str]
    backend: str = NONE
    policy: Policy | None = None
    withheld: tuple[str, ...] = ()
    """Names of the shell's variables that `env` lacks."""
    secrets: Mapping[str, str] = {}
    """Names by value, of those that a command may come across outside `env`."""

    def mask(self) -> "Mask":
        from signoff.sandbox import masking, secrets

        return masking.Mask({**secrets.in_variables(self.env), **self.secrets})

    def knowing(self, secrets: Mapping[str, str]) -> "Sandbox":
        return structs.replace(self, secrets={**self.secrets, **secrets})

    def command(self, argv: Sequence[str], cwd: Path, env: Mapping[str, str] | None = None) -> Command:
        command = Command(argv, cwd, {**self.env, "PWD": str(cwd), **(env or {})})
        if not self.policy:
            return command
        # Our launchers start among the agent's files, before the limits hold. What tells the loader where to find
        # code is therefore set only inside.
        inside = [f"{name}={value}" for name, value in command.env.items() if _FOR_THE_LOADER.match(name)]
        ours = {name: value for name, value in processes.anchored(os.environ).items() if name == "LD_LIBRARY_PATH"}
        outside = {name: value for name, value in command.env.items() if not _FOR_THE_LOADER.match(name)}
        command = Command(["/usr/bin/env", *inside, *argv] if inside else argv, cwd, outside | ours)
        return backend(self.backend).wrap(command, self.policy)

    def changed(
        self,
        *,
        write: Iterable[Path] = (),
        read: Iterable[Path] = (),
        hidden: Iterable[Path] = (),
        sockets: Iterable[Path] = (),
        env: Mapping[str, str] | None = None,
        network: bool | None = None,
    ) -> "Sandbox":
        """Adds to the policy. Paths are resolved now, so never name one that the sandbox could have made a link."""
        hidden = _resolved(hidden)
        policy = self.policy and Policy(
            self.policy.temporary,
            write=(*(path for path in self.policy.write if path not in hidden), *_resolved(write)),
            hidden=(*self.policy.hidden, *hidden),
            read=(*(path for path in self.policy.read if path not in hidden), *_resolved(read)),
            sockets=(*self.policy.sockets, *_resolved(sockets)),
            network=self.policy.network if network is None else network,
        )
        return structs.replace(self, policy=policy, env={**self.env, **(env or {})})

    def denial(self, output: str) -> str | None:
        """When a failed command's output shows that the sandbox refused it: the setting that would allow it."""
        from signoff.sandbox import denials

        return denials.explain(output, self.policy, self.withheld, self.backend) if self.policy else None


def create(
    name: str,
    settings: SandboxSettings,
    env: Mapping[str, str],
    *,
    folder: Path,
    cache: Path,
    secrets: Iterable[str] = (),
    own: Iterable[str] = (),
) -> Sandbox:
    """A sandbox of back end `name` that can write only its home and temporary folder, under `folder`, and `cache`.

    `secrets` are patterns of variables to let in. `own` are paths, relative to the home, that get no link to the
    user's. The network is on unless the settings turn it off for all.
    """
    from signoff.sandbox import private_home, temporary, variables

    if name == NONE:
        return Sandbox(variables.portable(env))
    real, private, scratch = Path(env.get("HOME") or Path.home()), folder / "home", folder / "tmp"
    private_home.build(private, real, cache, own)
    scratch.mkdir(exist_ok=True)
    admitted = variables.admitted(env, (*settings.variables, *secrets))
    withheld = tuple(variables.portable(env).keys() - admitted.keys())

    def granted(paths: Iterable[str]) -> list[Path]:
        return [real / path.removeprefix("~").removeprefix("/") if path[:1] == "~" else real / path for path in paths]

    # Our own scripts run inside, and may be installed in a folder that gets hidden, as may a home under /tmp.
    visible = [Path(sys.prefix), Path(__file__).parents[1], *([real] if Path("/tmp") in real.parents else [])]
    named = "/tmp" if name == "bubblewrap" else temporary.short_name(scratch)
    held_out = (check.path for check in user.load().held_out.values())
    hidden = _resolved([home(), default_home(), *held_out, *private_home.credentials(real, env)])
    return Sandbox(admitted, name, Policy(scratch.resolve(), hidden=tuple(hidden)), withheld).changed(
        write=[private, cache, *granted(settings.write)],
        read=[*visible, *granted(settings.read)],
        sockets=granted(settings.sockets),
        env={"HOME": str(private), "TMPDIR": named, "TMP": named, "TEMP": named, **_NO_HARD_LINKS},
        network=settings.network is not False,
    )


def _resolved(paths: Iterable[Path]) -> list[Path]:
    return [Path(os.path.realpath(path)) for path in paths]
