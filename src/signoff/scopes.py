"""Write scopes: which paths they cover, and how two of them relate."""

import posixpath
import re
from collections.abc import Iterable, Sequence

from msgspec import structs

from signoff import patterns
from signoff.config.roles import Role

READ_ONLY, OUTSIDE = "shape=scout is read-only", "outside the write scopes"
Scopes = Sequence[str] | None
"""None is the whole copy."""


def outside(scopes: Scopes, paths: Iterable[str]) -> list[str]:
    """Those of the normalised, relative `paths` that no scope covers."""
    if scopes is None or "." in map(posixpath.normpath, scopes):
        return []
    covered = patterns.compiled(f"/{posixpath.normpath(scope)}" for scope in scopes)
    return [path for path in paths if not covered.match_file(path)]


def stem(scope: str) -> str:
    """The path that holds all that the scope covers; "." for the root."""
    return posixpath.normpath(re.sub(r"(?<![^/])[^/*?\[]*+[*?\[].*", "", scope) or ".")


def overlap(one: Scopes, other: Scopes) -> list[str]:
    pairs = ((stem(a), stem(b)) for a in (["."] if one is None else one) for b in (["."] if other is None else other))
    shared = (max(a, b, key=lambda s: len(s) - (s == ".")) for a, b in pairs if _holds(a, b) or _holds(b, a))
    return list(dict.fromkeys(shared))


def within(member: Role, lead: Role) -> Role | None:
    """The member's role under this lead, or None if it asks to write where the lead may not."""
    tools = (
        member.tools
        if lead.tools is None
        else tuple(k for k in lead.tools if member.tools is None or k in member.tools)
    )
    scopes = lead.write_scopes if member.write_scopes is None else member.write_scopes
    own = lead.write_scopes
    if member.writes and not (lead.writes and (own is None or all(s in own or _covers(own, s) for s in scopes or ()))):
        return None
    shape = "ship" if member.writes else "scout"
    return structs.replace(member, shape=shape, tools=tools, write_scopes=scopes, max_members=0)


def is_within(role: Role, other: Role) -> bool:
    """Whether `role` has no right that `other` lacks."""
    if not (narrowed := within(role, other)):
        return False
    same_tools = narrowed.tools is None or (role.tools is not None and set(role.tools) == set(narrowed.tools))
    return same_tools and (not role.writes or narrowed.write_scopes == role.write_scopes)


def describe(role: Role) -> str:
    """The role's limits and instructions, for its agent."""
    if not role.writes:
        limit = f"You cannot change files ({READ_ONLY}). You can read, and run commands and tests."
    else:
        limit = f"You may change only: {', '.join(role.write_scopes)}" if role.write_scopes is not None else ""
    kinds = f"You may use only these kinds of tool: {', '.join(role.tools)}." if role.tools is not None else ""
    return "\n".join(filter(None, [limit, kinds, role.instructions]))


def _covers(scopes: Sequence[str], scope: str) -> bool:
    """Only a whole folder can be shown to cover another scope."""
    return any(
        _holds(stem(own), stem(scope))
        for own in scopes
        if stem(own) == posixpath.normpath(own.removesuffix("**") or ".")
    )


def _holds(folder: str, path: str) -> bool:
    return folder == "." or f"{path}/".startswith(f"{folder}/")
