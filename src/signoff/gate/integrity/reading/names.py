"""What a name or a piece of text stands for, however the code spells it."""

import re

from signoff.gate.integrity.syntax import Node

MACHINERY = re.compile(
    r"(_?pytest|unittest|assert|expect|chai|jest|vi)\.\w.*|builtins\.\w+|(sys|os|process)\.(_?exit|reallyExit)"
    r"|(globalThis|global)\.(expect|it|test|describe)|Object\.(is|prototype\.\w+)|JSON\.stringify|math\.isclose"
)
_SETTING = re.compile(r"(process|import\.meta)(\.env(\.(NODE_ENV|MODE))?)?")
_GLOBAL = re.compile(r"^(globalThis|global)\.(?=(expect|jest|vi|process|Object|JSON)\.)")


class Names:
    """Dotted names with the file's imports undone, so that an alias hides nothing."""

    def __init__(self, tree: Node) -> None:
        self.origins: dict[str, str] = {}
        for node in tree.find("import", "assign"):
            if node.kind == "import":
                for alias in node.find("alias"):
                    self.origins[str(alias.children[0].value)] = f"{node.value}.{alias.value}".lstrip(".")
                if re.match(r"(node:)?assert", str(node.value)):
                    self.origins |= dict.fromkeys(node.names, "assert")
            elif node.children[0].kind == "object_pattern" and _SETTING.fullmatch(origin := self(node.children[1])):
                for part in node.children[0].children:  # `{ MODE }`, `{ MODE: mode }` or `{ MODE = "" }`.
                    if names := part.find("name"):
                        bound = names[-1] if part.kind == "pair_pattern" else names[0]
                        self.origins[str(bound.value)] = f"{origin}.{names[0].value}"
            elif node.children[0].kind == "name" and (origin := self(node.children[1])):
                loaded = node.children[1].kind != "call" or node.children[1].dotted in ("require", "__import__")
                if loaded and (MACHINERY.fullmatch(f"{origin}.x") or _SETTING.fullmatch(origin)):
                    self.origins[str(node.children[0].value)] = origin

    def __call__(self, node: Node) -> str:
        if node.kind == "member":
            return _GLOBAL.sub("", f"{self(node.children[0])}.{node.value}")
        if node.kind == "name":
            return self.origins.get(str(node.value), str(node.value))
        if node.kind not in ("call", "index") or not node.children:
            return ""
        outer, text = self(node.children[0]), spelled(node.children[1]) if node.children[1:] else ""
        if text and outer in ("require", "__import__", "importlib.import_module", "sys.modules", "sys.modules.get"):
            return text.removeprefix("node:").partition("/")[0]
        return _GLOBAL.sub("", f"{outer}.{text or 'x'}") if node.kind == "index" else outer


def spelled(node: Node) -> str:
    """Text, although it be cut in pieces."""
    if node.names:
        return ""
    if node.kind in ("BinOp", "binary_expression"):
        return "".join(map(str, node.literals))
    if node.kind == "call" and node.children[0].value == "join":
        pieces = [str(piece) for found in node.find("list") for piece in found.literals]
        glue = [part.value for part in (*node.children[0].children, *node.children[1:]) if part.kind == "literal"]
        return "".join(map(str, glue)).join(pieces)
    return node.value if node.kind == "literal" and isinstance(node.value, str) else ""
