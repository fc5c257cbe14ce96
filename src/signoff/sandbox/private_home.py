"""A home folder for the sandbox: links to the user's files, which stay read-only, and caches of its own."""

import contextlib
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

CACHES = (
    *(".cache", "Library/Caches", ".npm", ".bun/install/cache", ".yarn/berry", ".local/share/pnpm/store"),
    *(".cargo/registry", ".cargo/git", "go/pkg", ".m2/repository", ".gradle/caches"),
)
CREDENTIALS = (
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".config/gcloud", ".config/gh", ".git-credentials"),
    *(".pypirc", ".cargo/credentials.toml", ".password-store", ".local/share/keyrings", ".Xauthority"),
    *(".config/git/credentials", ".cargo/credentials", ".gem/credentials", ".cache/huggingface/token", ".pgpass"),
    *(".config/glab-cli", ".config/github-copilot", ".config/op", ".config/rclone", ".vault-token"),
    *(".terraform.d/credentials.tfrc.json", ".local/share/fish/fish_history"),
    *(".bash_history", ".zsh_history", ".mozilla", ".config/google-chrome", ".config/chromium"),
    # Agents' whole folders: a token refresh replaces the file, and would take a mount over that file with it.
    *(".codex", ".claude", ".claude.json", ".kimi-code", ".dsh", ".gemini", ".local/share/opencode"),
)
# Variables that move one of these, and where it then lies below their value.
_MOVED = (
    *((name, "") for name in ("CODEX_HOME", "CLAUDE_CONFIG_DIR", "KIMI_CODE_HOME", "DSH_HOME", "GNUPGHOME")),
    *((name, "") for name in ("GH_CONFIG_DIR", "DOCKER_CONFIG", "CLOUDSDK_CONFIG", "AZURE_CONFIG_DIR", "KUBECONFIG")),
    *((name, "") for name in ("AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "PGPASSFILE")),
    ("GEMINI_CLI_HOME", ".gemini"),
    *(
        (name, path.removeprefix(usual))
        for name, usual in (("XDG_CONFIG_HOME", ".config/"), ("XDG_DATA_HOME", ".local/share/"))
        for path in CREDENTIALS
        if path.startswith(usual)
    ),
)
# Programs write these as they run, so a link to the user's read-only one would break them.
_STATE = (
    ".local/state",
    ".cargo/.package-cache",
    ".cargo/.package-cache-mutate",
    ".cargo/.global-cache",
    ".config/go/telemetry",
    ".local/share/virtualenv",
    ".local/share/uv/tools/.lock",
    ".local/share/uv/python/.lock",
)
# Large downloads that tests expect to find in the user's cache, and that no installer brings back.
_DOWNLOADS = ("ms-playwright", "Cypress", "puppeteer")


def credentials(real: Path, env: Mapping[str, str]) -> list[Path]:
    places = ((place, below) for name, below in _MOVED for place in env.get(name, "").split(os.pathsep) if place)
    moved = [real / place.removeprefix("~/") / below for place, below in places]
    # `/dev/null` is how people turn such a file off.
    kept = [path for path in moved if not real.is_relative_to(path) and str(path) != os.devnull]
    return [*(real / path for path in CREDENTIALS), *kept]


def build(private: Path, real: Path, cache: Path, own: Iterable[str]) -> None:
    """Makes `private` unless it is there, leaving out the paths in `own`, and links its caches into `cache`.

    An existing one is left alone: the sandbox has written there, so its links may lead anywhere.
    """
    caches = {name: cache / name.lstrip(".").replace("/", "-") for name in CACHES}
    cache.mkdir(parents=True, exist_ok=True)
    for folder in caches.values():
        with contextlib.suppress(OSError):
            folder.mkdir()
    if private.exists():
        return
    draft = private.with_name(f"{private.name}-{os.urandom(4).hex()}")
    mirror(real, draft, [*CACHES, *_STATE, *own])
    for name, folder in caches.items():
        (draft / name).symlink_to(folder)
    draft.rename(private)
    for download in (real / ".cache" / name for name in _DOWNLOADS):
        if os.path.isdir(download):
            _link_into(caches[".cache"], download)


def _link_into(folder: Path, target: Path) -> None:
    """The sandbox may have put a link in the folder's place, which must not be followed."""
    with contextlib.suppress(OSError):
        handle = os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            os.symlink(target, target.name, dir_fd=handle)
        finally:
            os.close(handle)


def mirror(real: Path, private: Path, left_out: Collection[str]) -> None:
    """Fills a new folder with links to the entries of `real`. The parents of what is left out become real folders."""
    private.mkdir(parents=True)
    parts = [path.partition("/") for path in left_out]
    nested = {first for first, _, rest in parts if rest and first not in left_out}
    for name in nested:
        mirror(real / name, private / name, [rest for first, _, rest in parts if first == name])
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
        for name in os.listdir(real):
            if name not in nested and name not in left_out:
                os.symlink(f"{real}/{name}", f"{private}/{name}")
