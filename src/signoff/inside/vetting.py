"""Finds the repository of a folder that an agent names. A sandboxed check may have made it."""

import os
import re
from pathlib import Path

from signoff import git
from signoff.config.home import home
from signoff.errors import SignoffError
from signoff.gate import verify as gate
from signoff.gate.state import digest
from signoff.git import Repository

# Many other settings name a program for git to run, or move the working tree.
_HARMLESS = (
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf)"
    r"|remote\..*\.(url|pushurl|fetch)|(branch|user|pull|push)\..*|extensions\.objectformat|lfs\.repositoryformatversion"
)


class Suspect(SignoffError):
    pass


def folder_for(root: Path) -> Path:
    """It exists once checks have run in that working tree."""
    return home() / "inside" / digest(os.fsencode(root))[:16]


def locate(folder: Path) -> Repository:
    _vet(repo := git.find(folder))
    return gate.seeing(repo, folder)


def _vet(repo: Repository) -> None:
    def is_exposed(path: Path) -> bool:
        trees = (tree for tree in path.parents if not path.is_relative_to(tree / ".git"))
        return path.is_relative_to(home().resolve()) or any(folder_for(tree).exists() for tree in trees)

    if not any(is_exposed(path.resolve()) for path in {repo.git_dir, repo.common_dir}):
        return
    fields = repo.names("config", "-z", "--list", "--name-only", "--show-scope")
    own = (key for scope, key in zip(fields[::2], fields[1::2], strict=True) if scope in ("local", "worktree"))
    doubts = [key for key in own if not re.fullmatch(_HARMLESS, key)]
    if doubts := doubts + ["submodules"] * os.path.lexists(repo.git_dir / "modules"):
        raise Suspect(
            f"Sandboxed checks can write {repo.git_dir}, and it has settings that git would act on outside the sandbox "
            f"({', '.join(doubts[:5])}). If that repository is yours, run `signoff verify` there in your own shell."
        )
