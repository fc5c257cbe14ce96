"""DeepSeek Harness: two plugins, inserted by the patch file that applies to every profile."""

import json
from pathlib import Path

import yaml

from signoff.agents.programs.dsh import AGENT
from signoff.inside.connections import SERVER, TOOL_TIMEOUT, Change, Connection, Env, arguments, files

_PLUGIN = "signoff-hook.mjs"
_ID = "signoff-hook"


def _changes(env: Env, program: str | None) -> list[Change]:
    folder = AGENT.folders[0].place(env)
    source = Path(__file__).with_name(_PLUGIN).read_text("utf-8") if program else ""
    plugin = files.edit(folder / _PLUGIN, lambda _: source)
    patches = files.edit(folder / "cordis.patch.yml", lambda text: _rewrite(text, program))
    return [plugin, patches] if program else [patches, plugin]


def _entry(program: str) -> dict[str, object]:
    server = {"serverName": SERVER, "transport": "stdio", "command": program, "args": arguments("mcp")}
    config = {**server, "toolCallTimeoutMs": TOOL_TIMEOUT * 1000}
    tools = {"id": "signoff-tools", "name": "@deepseek-ai/dsh-mcp-client", "config": config}
    hook = {"program": program, "args": arguments("hook", "--agent", "dsh", "--json")}
    return {"insert": [tools, {"id": _ID, "name": f"./{_PLUGIN}", "config": hook}]}


def _rewrite(text: str, program: str | None) -> str:
    """As text, by the places of its nodes: that keeps comments, and `!!js` expressions."""
    root = _list(text)
    if ours := next((node for node in root.value if _is_ours(node)), None) if root else None:
        if program and {program, *arguments()} <= {*_scalars(ours)}:
            return text
        return _rewrite(_without(text, root, ours), program) if root else text
    if not program:
        return text
    if root and root.flow_style and root.value:
        at = root.value[-1].end_mark.index
        return _checked(f"{text[:at]}, {json.dumps(_entry(program), ensure_ascii=False)}{text[at:]}")
    margin = " " * root.start_mark.column if root and root.value else ""
    lines = yaml.safe_dump([_entry(program)], sort_keys=False, allow_unicode=True, width=10_000).splitlines()
    block = "".join(f"{margin}{line}\n" for line in lines)
    start, end = (root.start_mark.index, root.end_mark.index) if root else (len(text), len(text))
    before, after = (text[:end], text[end:]) if root and root.value else (text[:start], text[end:].removeprefix("\n"))
    return _checked(before + "\n" * (before[-1:] not in ("", "\n")) + block + after)


def _without(text: str, root: yaml.SequenceNode, ours: yaml.Node) -> str:
    start, end = ours.start_mark.index, _end(ours)
    if root.flow_style:
        at = root.value.index(ours)
        start = root.value[at - 1].end_mark.index if at else start
        return _checked(text[:start] + text[end if at or len(root.value) == 1 else root.value[1].start_mark.index :])
    start = text.rfind("\n", 0, text.rfind("-", 0, start)) + 1
    # It refuses a file that holds no list.
    return _checked(text[:start] + "[]\n" * (len(root.value) == 1) + text[end:].partition("\n")[2])


def _list(text: str) -> yaml.SequenceNode | None:
    root = yaml.compose(text, yaml.SafeLoader)
    if root is None or isinstance(root, yaml.SequenceNode):
        return root
    raise ValueError("it should hold a list of patches")


def _checked(text: str) -> str:
    _list(text)
    return text


def _is_ours(node: yaml.Node) -> bool:
    """A patch of the user's may name our plugin too, to disable it."""
    return {_ID, f"./{_PLUGIN}", "insert"} <= {*_scalars(node)}


def _scalars(node: yaml.Node) -> list[str]:
    if isinstance(node, yaml.ScalarNode):
        return [node.value]
    children = [part for pair in node.value for part in pair] if isinstance(node, yaml.MappingNode) else node.value
    return [value for child in children for value in _scalars(child)]


def _end(node: yaml.Node) -> int:
    """A block's own end lies past the comments that follow it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        return _end(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])
    return int(node.end_mark.index)


CONNECTION = Connection(AGENT, _changes, AGENT.command)
