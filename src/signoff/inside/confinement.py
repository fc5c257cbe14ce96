"""The sandbox of checks that an agent sets off in the user's own checkout."""

import contextlib
import os
import time
from collections.abc import Iterator

from msgspec import structs

from signoff import disk, inside, sandbox
from signoff.config import user
from signoff.config.home import home
from signoff.errors import SignoffError
from signoff.gate import verify as gate
from signoff.gate.records import Report
from signoff.gate.state import digest, place
from signoff.git import Repository
from signoff.inside import guarding, vetting

_TRIAL_LASTS = 600
_NODE_CACHE = "node-compile-cache"


class NoSandbox(SignoffError):
    pass


def limits(backend: str) -> list[str]:
    """What holds here, beyond that back end's usual limits."""
    return [] if backend == "bubblewrap" else ["checks run in a copy of the checkout, which is slower than bubblewrap"]


@contextlib.contextmanager
def confined(repo: Repository, options: gate.Options) -> Iterator[gate.Options]:
    """`options` with a sandbox that may write the working tree, or else a copy of it, and caches of its own."""
    settings = user.load().sandbox
    try:
        backend = _backend(settings)
    except SignoffError as error:
        command = f"signoff verify --base {options.base}" if options.base else "signoff verify"
        cause = str(error).rpartition("). ")[0]
        raise NoSandbox(f"{cause}), so Signoff runs no checks for you. Run `{command}` in your own shell.") from None
    folder, cache = vetting.folder_for(repo.root), home() / "cache" / place(repo)[:12] / "inside"
    # The other back ends cannot deny a part of a writable folder.
    guard = guarding.survey(repo) if backend == "bubblewrap" else None
    with disk.using(cache.parent), guarding.furnished(folder, guard.frozen if guard else ()):
        box = sandbox.create(backend, settings, repo.env, folder=folder / "private", cache=cache)
        box = box.changed(read=[repo.root, repo.common_dir], network=settings.network is True)
        assert box.policy
        # npm and pnpm keep their compiled code in the temporary folder, and start slowly without it.
        with contextlib.suppress(OSError):
            (cache / _NODE_CACHE).mkdir(exist_ok=True)
            (box.policy.temporary / _NODE_CACHE).symlink_to(cache / _NODE_CACHE)
        if guard:
            frozen = [path for path in guard.frozen if not box.policy.hides(path) and path not in box.policy.write]
            # Hidden and then shown again is read-only.
            box = box.changed(write=[repo.root, *guard.pinned], hidden=frozen, read=frozen)
        yield structs.replace(options, sandbox=box, apart=not guard)


def judge(repo: Repository, options: gate.Options) -> Report:
    """A receipt is bound to the variables that its check saw, and the sandbox withholds some. Either kind counts."""
    report = gate.judge(repo, options)
    if report.verdict == "passed":
        return report
    from signoff.sandbox import variables

    admitted = variables.admitted(repo.env, user.load().sandbox.variables)
    withheld = variables.portable(repo.env).keys() - admitted.keys()
    if not withheld or all(check.receipt for check in report.checks):
        return report
    return gate.judge(repo, structs.replace(options, sandbox=sandbox.Sandbox(admitted)))


def _backend(settings: user.SandboxSettings) -> str:
    """To try one takes as long as to look at the tree. Should it stop working, a check gets a set-up fault."""
    key = digest(settings.backend, os.environb.get(b"PATH"), time.time() // _TRIAL_LASTS)
    with inside.notes() as notes:
        return notes.latest("backend", key, str, lambda: sandbox.choose(settings))
