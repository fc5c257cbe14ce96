"""Finds the values that must not be written down: in variables, and in files such as `.env`."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from signoff import limits
from signoff.git import Repository, staging
from signoff.sandbox import ordinary, variables

Secrets = dict[str, str]
"""By value, the name that stands in for it. With an empty name, the value has turned out to be public."""

_SHORTEST = 5
# AUTH_PROVIDER and KEY_FILE are about a secret, and none themselves.
_ABOUT = r"(?i)(file|path|dir|sock|host|domain|user|name|type|provider|mode|algorithm|header|prefix|ttl)$"
# A switch, an amount, a reference to another variable, code that fetches one, or a blank that someone is to fill in.
_NO_SECRET = (
    r"(?i)false|\d{,7}|\$[{(].*|\$[A-Z_]+|[<{].*[>}]|your[-_ ].*|[x*.-]+"
    r"""|[a-z_.]+[(\[]["']\w+["'][)\]]|(process\.env|import\.meta\.env|settings|config)\.\w+"""
)
# A path, a file's name, or a URL with no user and no query. Each is a secret only if a part of it is random.
_PLACE = r"[~.]*/[\w./-]*|[\w./-]+\.(json|pem|key|crt|p8|p12|pub|ya?ml|txt)|https?://[\w.:/-]+"
_MIXED = r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])"
_IN_URL = r"""://(?:[^\s/:@"']*+:([^\s/@"']++)|([\w-]{20,}+))@"""
_NAME = r"""(?<![\w.-])([\w.-]{1,80}+)["']?[ \t]*+[=:][ \t]*+"""
_VALUE = r""" "((?:[^"\\]|\\.){,8000}+)" | '([^']{,8000}+)' | ([^\r\n]{,8000}?) (?:\s\#|[\r\n]|\Z) """
_KEY_LINE = r"(?m)(?:^|(?<=\\n))[ \t]*+([A-Za-z\d+/]{40,}+=*)"


def in_variables(env: Mapping[str, str]) -> Secrets:
    return dict(pair for name, value in env.items() for pair in _of_setting(name, value))


def in_text(text: str, *, is_dotenv: bool = False) -> Secrets:
    """In settings of any syntax. In a `.env`, what looks random counts whatever its name."""
    found = dict(_by_shape("PASSWORD", text))
    for setting in re.finditer(_NAME, text):
        name = setting[1].replace("-", "_").replace(".", "_")
        is_header = name.upper() == "AUTHORIZATION"
        wanted = is_header or variables.is_secret(name) or (is_dotenv and "=" in setting[0])
        if not (wanted and (given := re.compile(_VALUE, re.X).match(text, setting.end()))):
            continue
        value = given[1] or given[2] or (given[3] or "").strip().rstrip(",;")
        if is_header:
            found |= dict.fromkeys(filter(_may_be_secret, value.split()[1:]), name)
        found |= _of_setting(name, value, is_dotenv and _looks_like_key(value))
    return found


def in_files(paths: Iterable[Path]) -> Secrets:
    found: Secrets = {}
    for path in paths:
        found |= in_text(content_of(path).decode("utf-8-sig", "replace"), is_dotenv=staging.is_secret(path.name))
    return found


def around(repo: Repository, folders: Iterable[Path] = (), more: Iterable[Path] = ()) -> Secrets:
    """What a command in this checkout meets: the shell's, the remotes', and those of `.env` files in `folders`."""
    files = [*more, repo.common_dir / "config", Path(repo.env.get("HOME", "/"), ".npmrc")]
    for folder in folders:
        with contextlib.suppress(OSError):
            files += [folder / name for name in os.listdir(folder) if staging.is_secret(name)]
    found = in_files(files) | in_variables(repo.env)
    # A local password is often the project's own name. Masking that would garble paths and the ids of tests.
    telling = (value for value, name in found.items() if not ordinary.is_ordinary(value, name))
    if phrases := list(filter(ordinary.is_phrase, telling)):
        paths = os.fsencode(repo.root) + repo.run("ls-files", "-z", ok=(0, 128))
        found |= {value: "" for value in phrases if value.encode() in paths}
    return found


def near(folder: Path) -> list[Path]:
    """The first folders one or two levels below, such as `apps/api`, whose `.env` a command in `folder` may load."""

    def within(parent: Path) -> Iterator[Path]:
        with contextlib.suppress(OSError), os.scandir(parent) as entries:
            wanted = (entry for entry in entries if entry.name[0] != "." and entry.name != "node_modules")
            yield from sorted(Path(entry) for entry in wanted if entry.is_dir(follow_symlinks=False))

    first = list(within(folder))
    return list(itertools.islice(itertools.chain(first, *map(within, first)), limits.SECRETS_FILES))


def content_of(path: Path) -> bytes:
    """Empty for what is no plain file, or too large to be one of secrets."""
    with contextlib.suppress(OSError):
        if path.is_file() and path.stat().st_size <= limits.SECRETS_FILE:
            return path.read_bytes()
    return b""


def _of_setting(name: str, value: str, surely: bool = False) -> Iterator[tuple[str, str]]:
    if "@" in value or "PRIVATE KEY" in value:
        yield from _by_shape(name, value)
    if (surely or (variables.is_secret(name) and not re.search(_ABOUT, name))) and _may_be_secret(value.strip()):
        yield value.strip(), name


def _by_shape(name: str, text: str) -> Iterator[tuple[str, str]]:
    for password in (password or token for password, token in re.findall(_IN_URL, text)):
        yield from ((form, name) for form in (password, unquote(password)) if _may_be_secret(form))
    if "PRIVATE KEY" in text:
        yield from ((line, "PRIVATE_KEY") for line in re.findall(_KEY_LINE, text))


def _looks_like_key(value: str) -> bool:
    """Or like a URL with a key in its path."""
    parts = re.findall(r"[\w+=-]{16,}", value) if re.fullmatch(r"[\w+=./:-]{24,}", value) else ()
    return any(re.match(_MIXED, part) and ordinary.is_random(part) for part in parts)


def _may_be_secret(value: str) -> bool:
    if len(value) < _SHORTEST or re.fullmatch(_NO_SECRET, value):
        return False
    return not re.fullmatch(_PLACE, value) or ordinary.is_random(value)
