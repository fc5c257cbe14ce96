"""Claude Code: hooks in settings.json, MCP servers in .claude.json."""

from pathlib import Path

from signoff.agents.programs.claude import AGENT
from signoff.inside.connections import Change, Connection, Env, files, set_hooks, set_server


def _changes(env: Env, program: str | None) -> list[Change]:
    folder = AGENT.folders[0].place(env)
    state = Path(env.get("CLAUDE_CONFIG_DIR") or folder.parent, ".claude.json")
    return [
        files.edit_json(folder / "settings.json", lambda settings: set_hooks(settings, program, "claude")),
        files.edit_json(state, lambda settings: set_server(settings, "mcpServers", program, type="stdio")),
    ]


_STREAMS = ("--input-format", "stream-json", "--output-format", "stream-json", "--verbose")
CONNECTION = Connection(AGENT, _changes, ("claude", "--print", *_STREAMS, "--no-session-persistence"))
