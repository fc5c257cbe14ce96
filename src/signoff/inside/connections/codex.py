"""Codex: MCP servers in config.toml, and hooks there or in hooks.json."""

from pathlib import Path

from signoff import __version__, inside
from signoff.agents.agent import Json
from signoff.agents.programs.codex import AGENT
from signoff.inside import connections
from signoff.inside.connections import TOOL_TIMEOUT, Change, Connection, Env, Table, files, set_hooks, set_server

# Codex starts a server with little but HOME and PATH.
_VARIABLES = [inside.RUN, inside.PROBE, "SIGNOFF_HOME", "XDG_DATA_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH"]
_SERVER = "signoff_gate"
"""Its ACP adapter would drop the tools of a run, which are named `signoff`, for a configured server of that name."""
_TRUST = "Codex runs a hook only once you trust it: start `codex`, and type /hooks."


def _changes(env: Env, program: str | None) -> list[Change]:
    folder, inline = AGENT.folders[0].place(env), False

    def alter(settings: Table) -> None:
        nonlocal inline
        # It warns of hooks in both files. `state` holds only the user's trust.
        inline = any(key != "state" for key in settings.get("hooks", ()))
        set_server(settings, "mcp_servers", program, _SERVER, env_vars=_VARIABLES, tool_timeout_sec=TOOL_TIMEOUT)
        set_hooks(settings, program if inline else None, "codex")

    config = files.edit_toml(folder / "config.toml", alter)
    hooks = files.edit_json(folder / "hooks.json", lambda found: set_hooks(found, None if inline else program, "codex"))
    return [config, hooks]


def _greeting(folder: Path) -> list[Json]:
    return [
        {"method": "initialize", "params": {"clientInfo": {"name": "signoff", "version": __version__}}},
        {"method": "hooks/list", "params": {"cwds": [str(folder)]}},
        {"method": "mcpServerStatus/list", "params": {}},
    ]


def _hook_fault(answers: list[Json]) -> str | None:
    match answers:
        case [_, {"result": {"data": [{"hooks": list(hooks)}]}}, *_]:
            if not (ours := [hook for hook in hooks if connections.is_our_hook(hook)]):
                return "Codex does not list it. See whether `features.hooks` is false in its config.toml."
            if not all(hook.get("enabled") for hook in ours):
                return "It is turned off: start `codex`, and type /hooks."
            return None if all(hook.get("trustStatus") in ("trusted", "managed") for hook in ours) else _TRUST
    return "Codex did not list its hooks."


CONNECTION = Connection(AGENT, _changes, ("codex", "app-server"), _greeting, _hook_fault, _TRUST)
