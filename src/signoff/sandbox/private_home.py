"""A home folder for the sandbox: links to the user's files, which stay read-only, and caches of its own."""

import contextlib
from collections.abc import Collection, Iterable
from pathlib import Path

CACHES = (
    *(".cache", "Library/Caches", ".npm", ".bun/install/cache", ".yarn/berry", ".local/share/pnpm/store"),
    *(".cargo/registry", ".cargo/git", "go/pkg", ".m2/repository", ".gradle/caches"),
)
CREDENTIALS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".config/gcloud", ".config/gh", ".git-credentials"),
    *(".pypirc", ".cargo/credentials.toml", ".password-store", ".local/share/keyrings", ".Xauthority"),
    *(".bash_history", ".zsh_history", ".mozilla", ".config/google-chrome", ".config/chromium"),
    *(".codex/auth.json", ".claude/.credentials.json", ".gemini/oauth_creds.json", ".kimi-code/credentials"),
    ".local/share/opencode/auth.json",
)
# Programs write these as they run, so a link to the user's read-only one would break them.
_STATE = (".local/state", ".cargo/.package-cache", ".cargo/.package-cache-mutate", ".cargo/.global-cache", ".config/go")
# Large downloads that tests expect to find in the user's cache, and that no installer brings back.
_DOWNLOADS = ("ms-playwright", "Cypress", "puppeteer")


def build(private: Path, real: Path, cache: Path, own: Iterable[str]) -> list[Path]:
    """Makes `private` unless it is there, leaving out the paths in `own`. Returns the cache folders that it uses.

    An existing one is left alone: the sandbox has written there, so its links may lead anywhere.
    """
    caches = {name: cache / name.lstrip(".").replace("/", "-") for name in CACHES}
    for folder in caches.values():
        folder.mkdir(parents=True, exist_ok=True)
    if not private.exists():
        mirror(real, private, [*CACHES, *_STATE, *own])
        for name, folder in caches.items():
            (private / name).symlink_to(folder)
        for name in _DOWNLOADS:
            if (real / ".cache" / name).is_dir():
                with contextlib.suppress(FileExistsError):
                    (caches[".cache"] / name).symlink_to(real / ".cache" / name)
    return list(caches.values())


def mirror(real: Path, private: Path, left_out: Collection[str]) -> None:
    """Fills a new folder with links to the entries of `real`. The parents of what is left out become real folders."""
    private.mkdir(parents=True)
    parts = [path.partition("/") for path in left_out]
    nested = {first for first, _, rest in parts if rest and first not in left_out}
    for name in nested:
        mirror(real / name, private / name, [rest for first, _, rest in parts if first == name])
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        for entry in real.iterdir():
            if entry.name not in nested and entry.name not in left_out:
                (private / entry.name).symlink_to(entry)
