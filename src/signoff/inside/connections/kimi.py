"""Kimi Code: hooks in config.toml, MCP servers in mcp.json."""

from pathlib import Path

from signoff.agents.agent import Json
from signoff.agents.programs.kimi import AGENT
from signoff.inside import connections
from signoff.inside.connections import TOOL_TIMEOUT, Change, Connection, Env, Table, files
from signoff.inside.hook import DIALECTS, EVENTS


def _changes(env: Env, program: str | None) -> list[Change]:
    def set_hooks(settings: Table) -> None:
        ours = [hook for hook in connections.tables(settings, "hooks") if connections.is_our_hook(hook)]
        for event in EVENTS if program else ():
            command = connections.hook_command(str(program), "kimi")
            if not (hook := next((hook for hook in ours if hook.get("event") == event), None)):
                new = {"event": event, "command": command, "timeout": DIALECTS["kimi"].timeout}
                connections.append(settings, "hooks", new)
            elif hook["command"] != command:
                hook["command"] = command
        for hook in () if program else ours:
            settings["hooks"].remove(hook)
            connections.drop_if_empty(settings, "hooks")

    def set_server(settings: Table) -> None:
        connections.set_server(settings, "mcpServers", program, transport="stdio", toolTimeoutMs=TOOL_TIMEOUT * 1000)

    folder = AGENT.folders[0].place(env)
    return [files.edit_toml(folder / "config.toml", set_hooks), files.edit_json(folder / "mcp.json", set_server)]


def _greeting(folder: Path) -> list[Json]:
    return [
        {"method": "initialize", "params": {"protocolVersion": 1}},
        {"method": "session/new", "params": {"cwd": str(folder), "mcpServers": []}},
    ]


CONNECTION = Connection(
    AGENT, _changes, ("kimi", "acp"), _greeting, note="Kimi Code lets a hook send it back only once for each prompt."
)
