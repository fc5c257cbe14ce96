"""Holds an agent to its role: in the sandbox, and by watching its tool calls."""

import os
import re
from pathlib import Path

from msgspec import structs

from signoff import scopes
from signoff.agents.permissions import WRITING
from signoff.config.roles import Role
from signoff.conversations.events import ToolCall
from signoff.copies.copy import Copy
from signoff.sandbox import Sandbox

_REFUSED = re.compile(r"Read-only file system|Permission denied|EROFS|EACCES|Invalid cross-device link", re.I)
_OWN_TOOL = re.compile(r"signoff[._/]|\(signoff MCP")
_LITTER = {
    "PYTHONPYCACHEPREFIX": "pycache",
    "COVERAGE_FILE": "coverage",
    "RUFF_CACHE_DIR": "ruff",
    "MYPY_CACHE_DIR": "mypy",
    "HYPOTHESIS_STORAGE_DIRECTORY": "hypothesis",
    "CARGO_TARGET_DIR": "target",
}


def confine(box: Sandbox, copy: Copy, role: Role) -> Sandbox:
    """`box`, in which the whole copy is writable, narrowed to the role. Call it while no agent works there."""
    if not box.policy or (role.writes and role.write_scopes is None):
        return box
    root = Path(os.path.realpath(copy.root))
    # Dependencies are never delivered, and test runners keep caches among them.
    names = ["node_modules", *((".git", ".venv") if role.writes else ())]
    places = [root / name for name in names if (root / name).is_dir()]
    places += [_place(scope, copy, root) for scope in role.write_scopes or () if role.writes]
    # A scope that is a link, or lies behind one, would open whatever the link leads to.
    granted = [path for path in places if Path(os.path.realpath(path)) == path]
    policy = structs.replace(box.policy, write=(*(path for path in box.policy.write if path != root), *granted))
    litter = {name: f"{box.env['TMPDIR']}/{folder}" for name, folder in _LITTER.items()}
    options = f"{box.env.get('PYTEST_ADDOPTS', '')} -o cache_dir={box.env['TMPDIR']}/pytest".strip()
    return structs.replace(box, policy=policy).changed(read=[root], env={**litter, "PYTEST_ADDOPTS": options})


def forbidden_kind(call: ToolCall, role: Role) -> str | None:
    """The rule against this kind of tool. Until a call is under way, `other` may only mean that it is not named yet."""
    unnamed = call.kind == "other" and call.status == "pending"
    if role.tools is None or call.kind in (*role.tools, "think", "switch_mode") or unnamed:
        return None
    is_ours = call.command is None and _OWN_TOOL.search(call.title)
    return None if is_ours else f"tools of the kind `{call.kind}` are not among those of its role"


def forbidden_write(call: ToolCall, role: Role, root: Path) -> str | None:
    """The rule that this call breaks, or that the sandbox has just enforced against it."""
    if role.writes and role.write_scopes is None:
        return None
    rule = f"{scopes.OUTSIDE} ({', '.join(role.write_scopes or ())})" if role.writes else scopes.READ_ONLY
    real = os.path.realpath(root)
    paths = [os.path.relpath(os.path.realpath(root / path.replace("\0", "")), real) for path in call.paths]
    inside = [path for path in paths if not path.startswith("../")]
    if call.kind in WRITING and (scopes.outside(role.write_scopes, inside) if role.writes else inside or not paths):
        return rule
    # A command that ends well may still hold a write that failed, but one that only shows these words does not.
    refused = (line for line in call.output.splitlines() if _REFUSED.search(line))
    return (
        rule
        if call.kind == "execute" and any(call.status == "failed" or re.match(r"\S+: \D", line) for line in refused)
        else None
    )


def _place(scope: str, copy: Copy, root: Path) -> Path:
    """What the sandbox opens for a scope. One that is finer than that is enforced on the diff."""
    name = scopes.stem(scope)
    names_file = name == os.path.normpath(scope) and not scope.endswith("/") and bool(Path(name).suffix)
    if not os.path.lexists(root / name) and (vacant := copy.vacancy(name)):
        if names_file:
            return (root / name).parent
        vacant.mkdir()
    return root / name
