"""Checks that the user keeps outside the repository. Nothing of them leaves their copy but pass or fail."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import structs

from signoff.config import user
from signoff.config.home import home
from signoff.gate import execution
from signoff.gate.integrity.standard import FOR_TESTS, Standard
from signoff.gate.integrity.trials import Trials, Unexamined
from signoff.gate.records import Check, HeldOut
from signoff.sandbox import Sandbox


def run(trials: Trials, standard: Standard, checks: Mapping[str, user.HeldOutSettings]) -> Iterator[HeldOut]:
    for name, settings in checks.items():
        argv = ("/bin/sh", "-c", settings.command) if isinstance(settings.command, str) else settings.command
        check = Check(name, "test", argv, timeout=settings.timeout)
        with tempfile.TemporaryDirectory(dir=home(), prefix="trial-") as scratch, trials.confined() as outer:
            # With the base's helpers and settings, so that the change has no say in how these tests are judged.
            with trials.copy(standard.of_base(FOR_TESTS), outer=outer) as place:
                for task in trials.plan.tasks.values():
                    if task.check.purpose == "build":
                        trials.run(place, task.check)
                _lay(settings.path, place.site.root)
                site = place.site._replace(
                    sandbox=_sealed(place.site.sandbox, place.site.root, Path(scratch, "sealed"))
                )
                (folder := Path(scratch, "run")).mkdir()
                receipt = execution.run(check, site, folder, cancel=trials.bench.options.cancel)
            (log := home() / "held-out" / f"{name}.log").parent.mkdir(exist_ok=True)
            shutil.move(folder / "output.log", log)
        if receipt.outcome == "cancelled":
            raise Unexamined("It was cancelled.")
        yield HeldOut(name, receipt.outcome == "passed")


def _sealed(box: Sandbox, root: Path, temporary: Path) -> Sandbox:
    """Offline, and unable to write where anything is kept: the code under test can read the tests."""
    assert box.policy
    temporary.mkdir()
    read = (*box.policy.read, *box.policy.write)
    policy = structs.replace(box.policy, temporary=temporary, write=(root,), read=read, sockets=(), network=False)
    names = ("TMPDIR", "TMP", "TEMP", "XDG_CACHE_HOME", "GOCACHE", "npm_config_cache")
    return structs.replace(box, policy=policy, env={**box.env, **dict.fromkeys(names, str(temporary))})


def _lay(source: Path, target: Path) -> None:
    """Like `copytree`, but what the change put in the way is removed: it may be a link that leads out of the copy."""
    for entry in source.iterdir():
        place = target / entry.name
        if place.is_symlink() or place.is_file():
            place.unlink()
        if entry.is_dir():
            place.mkdir(exist_ok=True)
            _lay(entry, place)
        else:
            if os.path.isdir(place):
                shutil.rmtree(place)
            shutil.copy(entry, place)
