"""The job that puts a run's work into the user's repository."""

import itertools

from msgspec import structs

from signoff.copies.store import Store
from signoff.errors import SignoffError
from signoff.git import GitError, trees
from signoff.sandbox.masking import Mask
from signoff.text import encodable
from signoff.worker import pull_request, resting
from signoff.worker.jobs import FileChange, Settle, Settled
from signoff.worker.workshop import Workshop

_NAMES_TO_TRY = 100


def settle(job: Settle, shop: Workshop) -> Settled:
    ref = f"refs/signoff/{shop.site.run}"
    work = ({ref: job.commit} if job.commit else {}) | {f"{ref}-{end}": commit for end, commit in job.others.items()}
    resting.write(shop.folder, resting.Rest(work))
    for name, commit in work.items():
        shop.store.publish(commit, name)
    settled = Settled()
    if job.commit:
        branch = _deliver(shop.store, job.commit, job.branch) if job.branch else None
        settled = Settled(branch, ref, _diff(shop.store, job.commit))
    if job.clean:
        shop.clean()
    if job.pull_request and settled.branch:
        onto = shop.store.origin.branch.removeprefix("refs/heads/")
        try:
            url = pull_request.propose(shop.store.checkout, settled.branch, onto, *job.pull_request)
        except SignoffError as error:
            said = Mask(shop.store.private.secrets)(str(error))  # Git names a remote with the token in its URL.
            return structs.replace(settled, problem=f"The branch is there, but no pull request: {said}")
        return structs.replace(settled, pull_request=url)
    return settled


def _deliver(store: Store, commit: str, wanted: str) -> str:
    """Moves only a branch that this run made, that is where the run left it, and that nobody has checked out."""
    record = store.folder / "delivered"
    ours = set(record.read_text().split("\n")) if record.exists() else set()
    names = itertools.chain([wanted], (f"{wanted}-{number}" for number in range(2, _NAMES_TO_TRY)))
    failure = GitError(f"No free branch name like {wanted} is left. Delete some.")
    for name in names:
        ref = f"refs/heads/{name}"
        found = store.checkout.text("for-each-ref", "--format=%(objectname) %(worktreepath)", ref)
        at, _, checked_out = found.partition(" ")
        if f"{name} {at}" in ours and at == commit:
            return name
        if not found or (f"{name} {at}" in ours and not checked_out):
            with open(record, "a") as file:
                file.write(f"{name} {commit}\n")
            try:
                store.checkout.run("update-ref", "-m", "signoff", ref, commit, at)
                return name
            except GitError as error:  # Another run took the name meanwhile.
                failure = error
    raise failure


def _diff(store: Store, commit: str) -> tuple[FileChange, ...]:
    sizes = trees.sizes(store.git, store.origin.start, commit)
    return tuple(FileChange(encodable(path), added, removed) for path, added, removed in sizes)
