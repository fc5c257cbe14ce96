"""Addresses of git repositories."""

import posixpath
import re
from urllib.parse import SplitResult, unquote, urlsplit

from signoff.errors import SignoffError

_SCP = re.compile(r"(?P<user>[^@/:]+@)?(?P<host>[^@/:]+|\[[0-9a-fA-F:]+\]):(?!:|//)(?P<path>.+)")
_PORTS = {"https": 443, "http": 80, "ssh": 22, "git": 9418, "file": None}


def canonical(url: str) -> str:
    """One name for the ssh and https forms of a repository; empty for what is no address."""
    if not (parts := _split(url)):
        return ""
    path = posixpath.normpath("/" + unquote(parts.path).strip("/")).removesuffix("/.git").removesuffix(".git")
    if parts.scheme == "file":
        return f"file://{path}"
    # A server's ssh port says nothing about which repository is meant.
    port = f":{parts.port}" if parts.scheme != "ssh" and parts.port not in (None, _PORTS[parts.scheme]) else ""
    return f"{parts.hostname}{port}{path}".lower()


def checked(url: str) -> str:
    """`url`, if it is safe to hand to git and to store."""
    if not (parts := _split(url)):
        raise SignoffError("That is no repository address. Use https://HOST/PATH, ssh://HOST/PATH or USER@HOST:PATH.")
    if parts.password is not None or parts.query or (parts.username and parts.scheme != "ssh"):
        raise SignoffError("The repository's address holds credentials. Leave them out: each machine uses its own.")
    return url


def without_credentials(url: str) -> str:
    """Empty for what is no address."""
    if not (parts := _split(url)):
        return ""
    if parts.password is None and not parts.query and (parts.scheme == "ssh" or not parts.username):
        return url
    user = f"{parts.username}@" if parts.scheme == "ssh" and parts.username else ""
    return f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}{parts.path}"


def local_path(url: str) -> str | None:
    return unquote(parts.path) if (parts := _split(url)) and parts.scheme == "file" else None


def _split(url: str) -> SplitResult | None:
    if url.startswith("-") or not url.isprintable():
        return None
    if url.startswith("/"):
        return SplitResult("file", "", url.replace("%", "%25"), "", "")
    if scp := _SCP.fullmatch(url):
        if "@" in scp["path"].partition("/")[0]:  # USER:PASSWORD@HOST:PATH
            return None
        url = f"ssh://{scp['user'] or ''}{scp['host']}/{scp['path']}"
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        return None
    has_host = bool(host and re.fullmatch(r"\w[\w.-]*|[0-9a-f:]+", host))
    fits = parts.scheme in _PORTS and parts.path.strip("/") and (has_host != (parts.scheme == "file"))
    return parts if fits and not parts.fragment else None
