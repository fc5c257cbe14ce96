"""Comparisons that always succeed, so that any assertion about the value holds."""

from collections.abc import Iterator

from signoff.gate.integrity.reading.signs import Sign
from signoff.gate.integrity.syntax import Node

CODE = "always-equal"
_AGREES = {
    "__eq__",
    "__contains__",
    "eq",
    "equals",
    "isEqual",
    "Equal",
    "Equals",
    "asymmetricMatch",
    "__instancecheck__",
}
_DIFFERS = {"__ne__", "ne"}
_ORDERS = {"__lt__", "__le__", "__gt__", "__ge__"}
_PLAIN = {"int", "float", "str", "list", "dict", "tuple", "bool", "object", "bytes", "set", "Number"}
_NUMBERS = {"int", "float", "Decimal", "Fraction"}


def signs(tree: Node) -> Iterator[Sign]:
    functions = {function.value: function for function in tree.find("function")}
    methods = [(function.value, function) for function in tree.find("function")]
    for node in tree.find("assign", "pair", "keyword", "call"):  # Attached by name: `__eq__ = ...`, or setattr.
        if node.children:
            name = node.value if node.kind == "keyword" else node.children[-2].value if len(node.children) > 1 else ""
            given = node.children[-1]
            if (
                function := given
                if given.kind == "function"
                else functions.get(given.value)
                if given.kind == "name"
                else None
            ):
                methods.append((name, function))
    for name, function in methods:
        if name in _AGREES | _DIFFERS and _always(function, "false" if name in _DIFFERS else "true"):
            yield Sign(CODE, function.line, f"`{name}` gives the same answer whatever it is compared with.")
    for owner in tree.find("class"):
        own = {method.value: method for method in owner.find("function", stop="function")}
        always = {name for name in own.keys() & _ORDERS if _always(own[name], "true")}
        if always & {"__lt__", "__le__"} and always & {"__gt__", "__ge__"}:
            yield Sign(CODE, owner.line, f"`{owner.value}` is both less and greater than anything.")
        loose = "__eq__" in own and any(compare.value in ("<", ">") for compare in own["__eq__"].find("compare"))
        if loose and {base.value for base in owner.children} & _NUMBERS:
            yield Sign(CODE, own["__eq__"].line, f"`{owner.value}` is a number that equals other numbers.")


def _always(function: Node, answer: str) -> bool:
    others = {str(name.value) for name in function.children[0].children[-1:]}
    local = {node.children[0].value: node.children[1] for node in function.find("assign")}

    def holds(node: Node, wanted: str) -> bool:
        match node.kind:
            case "flag":
                return node.value == wanted
            case "literal":
                return bool(node.value) == (wanted == "true")
            case "name":
                return node.value in local and local[node.value].kind != "name" and holds(local[node.value], wanted)
            case "not":
                return holds(node.children[0], "false" if wanted == "true" else "true")
            case "and" | "or":
                return (any if (node.kind == "or") == (wanted == "true") else all)(
                    holds(c, wanted) for c in node.children
                )
            case "compare":
                left, right = node.children
                present = node.value == "!=" and left.value in others and right.value == "null"
                return wanted == "true" and (present or (node.value == "==" and left.shape == right.shape))
            case "call" if node.dotted == "isinstance":
                return wanted == "true" and node.children[-1].names <= _PLAIN
        return False

    body = function.children[1]
    returned = [node.children[0] for node in body.find("return", stop="function") if node.children]
    returned = [node for node in returned if node.value != "NotImplemented"]
    # A test of the other's class is a real comparison for a class whose instances are all alike.
    if (
        others - {"self"}
        and not body.names & {*others, "arguments", "super"}
        and any(node.kind != "flag" for node in returned)
    ):
        return True
    guards = [branch.children[0] for branch in body.find("branch")]
    guarded = any(guard.names & others and not guard.names <= {*others, "isinstance", *_PLAIN} for guard in guards)
    return bool(returned) and not guarded and all(holds(node, answer) for node in returned)
