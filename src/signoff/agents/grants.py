"""The rules by which refreshed tokens pass from a sandbox's copy of a sign-in file to the user's.

A *grant* is an object with a refresh token, anywhere in such a file. All the agents store OAuth tokens that way.
"""

import base64
import copy
import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

Grant = dict[str, Any]

STALE = 300
"""Agents refresh a token that has fewer seconds left."""
_LEAD = 900
_REFRESH = ("refresh_token", "refreshToken", "refresh")
_ACCESS = ("access_token", "accessToken", "access")
_EXPIRY = ("expires_at", "expiresAt", "expires", "expiry_date")
_CHANGING = (*_REFRESH, *_ACCESS, *_EXPIRY, "id_token", "expires_in", "refreshTokenExpiresAt")
_ACCOUNT = ("account_id", "accountId", "client_id", "clientId", "serverUrl", "serverName", "url")
_STAMP = "last_refresh"  # Codex keeps it beside the grant.
_TOKEN = re.compile(r"[\w.~+/=:|-]{1,16384}", re.ASCII)


def grants(document: object, place: str = "") -> Iterator[tuple[str, Grant]]:
    if isinstance(document, dict) and any(key in document for key in _REFRESH):
        yield place, document
    elif isinstance(document, dict | list) and place.count("/") < 4:
        for key, value in document.items() if isinstance(document, dict) else enumerate(document):
            yield from grants(value, f"{place}/{str(key).replace('/', '|')}")


def fingerprints(document: object) -> dict[str, str]:
    return {place: _fingerprint(grant) for place, grant in grants(document)}


def merged(outside: Any, inside: object, agreed: Mapping[str, str]) -> Any:
    """The user's file with the tokens that were refreshed inside since both had the fingerprints `agreed`."""
    result, theirs = copy.deepcopy(outside), dict(grants(inside))
    for place, grant in grants(result):
        new = theirs.get(place)
        if new is None or place not in agreed or _fingerprint(new) == agreed[place]:
            continue
        # A program that loses the race to refresh may blank its tokens; any other change outside is the newer one.
        if (_fingerprint(grant) == agreed[place] or not _first(grant, _REFRESH)) and _is_refresh(grant, new):
            grant.update({key: new[key] for key in _CHANGING if key in grant and new.get(key) is not None})
            if isinstance(inside, dict) and _STAMP in result and _TOKEN.fullmatch(str(inside.get(_STAMP) or "")):
                result[_STAMP] = str(inside[_STAMP])
    return result


def expires(document: object) -> float:
    """When the first of the file's own sign-ins runs out, in seconds since 1970. Those of MCP servers lie deeper."""
    own = [grant for place, grant in grants(document) if place.count("/") < 2 and _first(grant, _REFRESH)]
    times = [_first(grant, _EXPIRY) or _claims(_first(grant, _ACCESS)).get("exp") for grant in own]
    return min((t / 1000 if t > 1e11 else t for t in times if isinstance(t, int | float)), default=float("inf"))


def hastened(document: Any, now: float) -> Any:
    """The file, with an expiry that makes an agent refresh at once each token that agents would soon all refresh."""
    result = copy.deepcopy(document)
    for place, grant in grants(result):
        key = next((key for key in _EXPIRY if isinstance(grant.get(key), int | float)), None)
        if key and place.count("/") < 2 and _first(grant, _REFRESH):
            unit, life = 1000 if grant[key] > 1e11 else 1, grant.get("expires_in")
            # Kimi Code, whose tokens tell their lifetime, refreshes them when half of it is left.
            usual, lead = (max(STALE, life / 2), life / 6) if isinstance(life, int | float) else (STALE, _LEAD)
            if usual < grant[key] / unit - now < usual + lead:
                grant[key] = int(now + STALE / 2) * unit
    return result


def _is_refresh(old: Grant, new: Grant) -> bool:
    def fits(key: str) -> bool:
        before, after = old[key], new.get(key)
        if after is None:
            return before is None or key not in (*_REFRESH, *_ACCESS)
        if isinstance(after, str) and isinstance(before, str | None):
            return bool(_TOKEN.fullmatch(after)) and _holder(before) in (None, _holder(after))
        return type(after) in (int, float) and not isinstance(before, str) and 0 <= after < 1e15

    return all(fits(key) for key in _CHANGING if key in old) and all(old.get(k) == new.get(k) for k in _ACCOUNT)


def _holder(token: str | None) -> tuple[object, ...] | None:
    """Whose token it is, where it is a JWT. An opaque one does not tell."""
    if not (claims := _claims(token)):
        return None
    account = claims.get("https://api.openai.com/auth")
    return claims.get("iss"), claims.get("sub"), isinstance(account, dict) and account.get("chatgpt_account_id")


def _claims(token: object) -> dict[str, Any]:
    try:
        claims = json.loads(base64.urlsafe_b64decode(str(token).split(".")[1] + "=="))
    except (IndexError, ValueError, RecursionError):
        return {}
    return claims if isinstance(claims, dict) else {}


def _first(grant: Grant, keys: tuple[str, ...]) -> Any:
    return next((grant[key] for key in keys if key in grant), None)


def _fingerprint(grant: Grant) -> str:
    return hashlib.sha256(json.dumps([_first(grant, _REFRESH), _first(grant, _ACCESS)]).encode()).hexdigest()
