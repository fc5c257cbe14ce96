"""Git bundles, made from and read into a git database that keeps no branches."""

import contextlib
import itertools
from collections.abc import Iterable
from pathlib import Path

from signoff.git import Repository
from signoff.worker.offers import Manifest

_REFS = "refs/travel"


def present(repo: Repository, commits: Iterable[str]) -> list[str]:
    if not (asked := "".join(f"{commit}\n" for commit in commits)):
        return []
    # A partial clone would ask its server for each one that it lacks.
    lines = repo.using(GIT_NO_LAZY_FETCH="1").text("cat-file", "--batch-check", input=asked.encode()).splitlines()
    return [line.split()[0] for line in lines if line.split()[1] == "commit"]


def lacking(repo: Repository, commits: Iterable[str]) -> set[str]:
    commits = set(commits)
    return commits.difference(present(repo, commits))


def recent(repo: Repository, count: int = 500) -> list[str]:
    """Enough of its commits for a sender to find what both have."""
    return repo.text("rev-list", "--all", f"--max-count={count}").split()


def write(repo: Repository, commits: Iterable[str], known: Iterable[str], file: Path) -> Manifest:
    """Bundles `commits`, less what `known` leads to. No file is made if nothing is left."""
    commits = tuple(dict.fromkeys(commits))
    revisions = "".join([*(f"{_REFS}/{c}\n" for c in commits), *(f"^{c}\n" for c in present(repo, known))]).encode()
    _anchor(repo, commits)
    if not repo.run("rev-list", "--max-count=1", "--stdin", input=revisions):
        return Manifest(commits, commits)
    repo.run("bundle", "create", "--quiet", str(file), "--stdin", input=revisions)
    with open(file, "rb") as bundle:  # See gitformat-bundle.
        header = itertools.takewhile(bytes.strip, bundle)
        needs = tuple(line[1:].split()[0].decode() for line in header if line.startswith(b"-"))
    return Manifest(commits, needs, shallow=tuple(_shallow(repo)))


def read(repo: Repository, manifest: Manifest, file: Path) -> None:
    if cut := lacking(repo, manifest.shallow):
        (repo.common_dir / "shallow").write_text("".join(f"{commit}\n" for commit in sorted({*cut, *_shallow(repo)})))
    _anchor(repo, manifest.needs)
    repo.run("bundle", "unbundle", str(file))
    _anchor(repo, manifest.commits)


def _anchor(repo: Repository, commits: Iterable[str]) -> None:
    """Git bundles only what a ref names, and counts only what a ref leads to as being there."""
    updates = "".join(f"update {_REFS}/{commit} {commit}\n" for commit in set(commits))
    repo.run("-c", "core.filesRefLockTimeout=10000", "update-ref", "--stdin", input=updates.encode())


def _shallow(repo: Repository) -> list[str]:
    with contextlib.suppress(FileNotFoundError):
        return (repo.common_dir / "shallow").read_text().split()
    return []
