"""The user's files that no commit may hold, and the secrets in them."""

import contextlib
import itertools
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from signoff import git, limits
from signoff.config import user
from signoff.errors import SignoffError
from signoff.git import Repository, staging, trees
from signoff.sandbox import secrets
from signoff.sandbox.masking import Mask
from signoff.sandbox.ordinary import is_ordinary

if TYPE_CHECKING:
    from signoff.copies.copy import Copy
    from signoff.copies.store import Store

_KEYRING = re.compile(
    r"(^|/)(\.(envrc|npmrc|pypirc|dev\.vars)|id_(rsa|ed25519|ecdsa)|[^/]*\.(env|pem|key|tfvars)"
    r"|[^/]*(credentials|secrets?|service.account)[^/.]*(\.(json|ya?ml|toml|ini))?)$",
    re.I,
)
_WITHHELD = "[withheld by Signoff: "
_STAND_IN = re.compile(re.escape(_WITHHELD).encode() + rb"([^]{}\n]{1,300})\]")


class Private:
    """As the checkout has them now."""

    def __init__(self, store: "Store") -> None:
        self._store, checkout = store, store.checkout
        self.included = _included(store)
        """What a copy gets of them."""
        named = [name for name in store.origin.ignored if _is_for_secrets(name) and not name.endswith("/")]
        files = list(itertools.islice(_files(checkout.root, [*named, *self.included]), limits.SECRETS_FILES))
        self.secrets = _of_agents() | secrets.around(checkout, [checkout.root], files)
        single = (name for name in (*named, *self.included) if not name.endswith("/"))
        contents = {name: secrets.content_of(checkout.root / name) for name in single}
        self._wholes = {
            text: name for name, text in contents.items() if len(text.strip()) > (0 if name in named else 16)
        }
        self._new: dict[str | bytes, bool] = {}

    def screen(self, copy: "Copy", names: list[str]) -> list[str]:
        """Those of these changed files that git may read. Any other is staged here, without what is private."""
        telling = {os.fsencode(value): value for value, name in self.secrets.items() if not is_ordinary(value, name)}
        if not (telling or self._wholes):
            return names
        clear = []
        for name in names:
            mode = os.lstat(copy.root / name).st_mode
            content = shown = copy.read(name) if stat.S_ISREG(mode) else b""
            if content in self._wholes and self._is_new(content):
                shown = os.fsencode(f"{_WITHHELD}a copy of {self._wholes[content]}]\n")
            elif found := [value for raw, value in telling.items() if raw in content and self._is_new(value)]:
                shown = Mask({value: self.secrets[value] for value in found}, _WITHHELD + "{}]")(content)
            if shown == content:
                clear.append(name)
                continue
            blob = copy.git.text("hash-object", "-w", "--stdin", f"--path={name}", input=shown)
            kind = "100755" if mode & stat.S_IXUSR else "100644"
            copy.git.run("update-index", "--add", "--replace", "--cacheinfo", f"{kind},{blob},{name}")
        return clear

    def _is_new(self, private: str | bytes) -> bool:
        """Whether the repository lacks this value, or this file. What it has already, it may have again."""
        if private not in self._new:
            store, start = self._store.git, self._store.origin.start
            if isinstance(private, bytes):
                found = store.run("hash-object", "--stdin", input=private).strip() in store.run("ls-tree", "-r", start)
            else:  # On standard input, since anyone can see a command line.
                query = ("grep", "--fixed-strings", "--name-only", "-f", "-", start)
                found = bool(store.run(*query, input=os.fsencode(private), ok=(0, 1, 128)))
            self._new[private] = not found
        return self._new[private]


def withheld(copy: "Copy", base: str) -> list[str]:
    """What `screen` took out of the files that differ from `base`, and where."""
    names = copy.git.names("diff-tree", "-r", "-z", "--name-only", f"-S{_WITHHELD}", base, copy.head)
    found = ((name, dict.fromkeys(_STAND_IN.findall(copy.read(name)))) for name in names)
    return [f"{name} ({os.fsdecode(b', '.join(what))})" for name, what in found if what]


def without_uncommitted(store: Repository, tree: str, committed: str | None) -> tuple[str, tuple[str, ...]]:
    """`tree` without the keys that a person has put into files meant for them, and the names of those files."""
    committed = committed or store.text("mktree")

    def held(where: str, name: str) -> set[str]:
        text = store.run("cat-file", "blob", f"{where}:{name}", ok=(0, 128))[: limits.SECRETS_FILE]
        found = secrets.in_text(text.decode("utf-8-sig", "replace"), is_dotenv=staging.is_secret(name))
        return {value for value, setting in found.items() if not is_ordinary(value, setting)}

    fields = store.names("diff-tree", "-r", "-z", "--name-status", committed, tree)
    names = tuple(
        name
        for status, name in zip(fields[0::2], fields[1::2], strict=True)
        if (status == "A" and staging.is_secret(name))
        or (_is_for_secrets(name) and held(tree, name) - held(committed, name))
    )
    return trees.mix(store, tree, committed, names) if names else tree, names


def _of_agents() -> secrets.Secrets:
    found: secrets.Secrets = {}
    with contextlib.suppress(SignoffError):  # A slip in config.toml must not keep work from being saved.
        for agent in user.load().agents.values():
            found |= secrets.in_variables(agent.env)
    return found


def _is_for_secrets(name: str) -> bool:
    return staging.is_secret(name) or bool(_KEYRING.search(name))


def _files(root: Path, names: Iterable[str]) -> Iterator[Path]:
    for name in sorted(set(names), key=lambda name: (name.endswith("/"), name)):
        yield root / name
        for folder, _, files in os.walk(root / name) if name.endswith("/") else ():
            yield from (Path(folder, file) for file in files if "secret" in name or _is_for_secrets(file))


def _included(store: "Store") -> list[str]:
    """What `.worktreeinclude` names, and the files of secrets that git does not ignore."""
    checkout, names = store.checkout, list(store.origin.private)
    if (rules := checkout.root / ".worktreeinclude").is_file():
        names += checkout.names("ls-files", "-z", "--others", "--ignored", "--directory", f"--exclude-from={rules}")
    if dotenv := [name for name in store.origin.ignored if staging.is_secret(name)]:
        ignored = checkout.names("check-ignore", "-z", "--stdin", input=git.nul_joined(dotenv), ok=(0, 1))
        names += [name for name in dotenv if name not in ignored]
    # Git also lists a folder whose content all matches, beside that content.
    parents = {name.rstrip("/").rpartition("/")[0] + "/" for name in names}

    def is_installed(name: str) -> bool:
        """A copied virtual environment would still point at the checkout, and part of a node_modules is no use."""
        parts = name.rstrip("/").split("/")
        above = (checkout.root.joinpath(*parts[: count + 1], "pyvenv.cfg") for count in range(len(parts)))
        return "node_modules" in parts or any(map(os.path.exists, above))

    return [name for name in names if name not in parents and not is_installed(name)]
