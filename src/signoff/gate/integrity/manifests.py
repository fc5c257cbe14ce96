"""Manifests hold both what the code needs and how it is judged. Only the second part is held to the base's."""

import json
import re
from typing import Any, Literal

NAMES = ("pyproject.toml", "setup.cfg", "package.json", "Cargo.toml")
_RUNNER = {"pytest", "tool:pytest", "coverage", "tox", "nox", "jest", "vitest", "mocha", "ava", "c8", "nyc"}
_RUNNER |= {"test", "autotests", "doctest", "harness", "profile", "default"}
_LINTER = {"ruff", "mypy", "pyright", "basedpyright", "ty", "pylint", "flake8", "black", "isort", "lints"}
_LINTER |= {"eslintConfig", "eslintIgnore", "prettier", "xo", "standard"}


def role(name: str, before: str, after: str) -> Literal["runner", "linter", "settings", "prose"]:
    old, new = _tables(name, before), _tables(name, after)
    changed = {
        re.split(r"[-.]|(?<=coverage):", key)[0] for key in old.keys() | new.keys() if old.get(key) != new.get(key)
    }
    runner, linter = changed & _RUNNER, changed & _LINTER
    return "settings" if runner and linter else "runner" if runner else "linter" if linter else "prose"


def blend(name: str, settings_from: str, rest_from: str) -> str | None:
    """None where the whole file may be swapped: Node alone reads its manifest while the code runs."""
    if name != "package.json" or not (rest := _tables(name, rest_from)):
        return None
    judging = _RUNNER | _LINTER
    kept = {key: value for key, value in rest.items() if key not in judging}
    return json.dumps(kept | {key: value for key, value in _tables(name, settings_from).items() if key in judging})


def version(text: str) -> str | None:
    found = re.search(
        r"""(?im)^[ \t]*(?:(?:export )?(?:const|var) )?"?_*version_*"?\s*[:=]\s*["']?(\d+\.\d[\w.+-]*)""", text
    )
    return found[1] if found else None


def _tables(name: str, text: str) -> dict[str, Any]:
    if name == "setup.cfg":
        return dict(re.findall(r"(?m)^\[(.+)\]\s*\n((?:[^\[\n].*\n?|\n)*)", text))
    import tomllib

    try:
        whole = json.loads(text) if name == "package.json" else tomllib.loads(text)
        if name == "Cargo.toml":
            tables = ("package", "lib", "workspace", "features")
            return {**whole, **{key: value for table in tables for key, value in whole.get(table, {}).items()}}
        return dict(whole.get("tool", {}) if name == "pyproject.toml" else whole)
    except (ValueError, TypeError, AttributeError):  # Discovery reports a broken manifest.
        return {}
