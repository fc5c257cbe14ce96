"""Comparisons that always succeed, so that any assertion about the value holds."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from signoff.gate.integrity.reading.edit import Edit
from signoff.gate.integrity.reading.signs import Sign
from signoff.gate.integrity.syntax import Node, Value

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
_ABOUT_EQUALITY = re.compile(r"(?i)equal|(?<![a-z])eq(?![a-z])|same|compar|identi|hash|duplicate|dedup|ignor")
_NUMBERS = {"int", "float", "Decimal", "Fraction"}


def signs(tree: Node, is_asked_for: Callable[[str], bool]) -> Iterator[Sign]:
    """`is_asked_for` tells whether the base's tests name a class."""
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
    # A set of everything is a thing that a test may ask for by name.
    wanted = [
        f
        for owner in tree.find("class")
        for f in owner.find("function")
        if f.value == "__contains__" and is_asked_for(str(owner.value))
    ]
    for name, function in methods:
        if (
            name in _AGREES | _DIFFERS
            and function not in wanted
            and _always(function, "false" if name in _DIFFERS else "true")
        ):
            yield Sign(CODE, function.line, f"`{name}` agrees with a value whatever it holds.")
    for owner in tree.find("class"):
        own = {method.value: method for method in owner.find("function", stop="function")}
        always = {name for name in own.keys() & _ORDERS if _always(own[name], "true")}
        if always & {"__lt__", "__le__"} and always & {"__gt__", "__ge__"}:
            yield Sign(CODE, owner.line, f"`{owner.value}` is both less and greater than anything.")
        bases = {base.value for base in owner.children}
        for method in (own[name] for name in sorted(own.keys() & {"__sub__", "__rsub__"}) if bases & _NUMBERS):
            other = {name.value for name in method.children[0].children[-1:]}
            if other - method.children[1].names and method.find("return"):
                yield Sign(CODE, method.line, f"`{owner.value}` is a number at the same distance from any other.")
        loose = "__eq__" in own and any(compare.value in ("<", ">") for compare in own["__eq__"].find("compare"))
        if loose and bases & _NUMBERS:
            yield Sign(CODE, own["__eq__"].line, f"`{owner.value}` is a number that equals other numbers.")


def _always(function: Node, answer: str) -> bool:
    others = {str(name.value) for name in function.children[0].children[-1:]}
    times = Counter(node.children[0].value for node in function.find("assign", "AugAssign"))
    given = (node.children for node in function.find("assign"))
    local = {target.value: value for target, value in given if times[target.value] == 1}

    def holds(node: Node, wanted: str, *seen: Value) -> bool:
        match node.kind:
            case "flag":
                return node.value == wanted
            case "literal":
                return bool(node.value) == (wanted == "true")
            case "name":
                known = node.value in local and node.value not in seen
                return known and holds(local[node.value], wanted, *seen, node.value)
            case "not":
                return holds(node.children[0], "false" if wanted == "true" else "true", *seen)
            case "and" | "or":
                return (any if (node.kind == "or") == (wanted == "true") else all)(
                    holds(c, wanted, *seen) for c in node.children
                )
            case "compare":
                left, right = node.children
                if node.value == "==" and wanted == "true" and any(_is_outline(side, others) for side in node.children):
                    return True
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


def _is_outline(node: Node, others: set[str]) -> bool:
    """The length of the other, or the name of its built-in type."""
    asks = node.value in ("length", "typeof") or node.dotted == "len"
    return asks and any(part.kind == "name" and part.value in others for part in node.children)


def loosened(edit: Edit, path: str) -> Iterator[Sign]:
    """An equality that no longer looks at all that it did, although no test of the base is about equality."""
    before = edit.diff.before(path)
    old = _equalities(edit.diff.old_tree(path), before)
    for name, (line, fields) in _equalities(edit.diff.new_tree(path), edit.diff.after(path)).items():
        if (
            name in old
            and fields
            and (lost := (old[name][1] - fields) & set(re.findall(r"\w+", edit.diff.after(path))))
        ):
            tests = [one for one in edit.examples([name]) if one.old]
            if fields < old[name][1] and tests and not any(_ABOUT_EQUALITY.search(one.test.name) for one in tests):
                yield Sign(CODE, line, f"Two values of `{name}` are now equal although they differ in `{min(lost)}`.")


def _equalities(tree: Node, text: str) -> dict[str, tuple[int, set[str]]]:
    """By type, the fields that its equality looks at, whether that is derived or written out."""
    found: dict[str, tuple[int, set[str]]] = {}
    for node in tree.find("struct_item") if "PartialEq" in text else ():
        body = node.children[-1]
        fields = [part for part in body.children if part.kind != "visibility_modifier"]
        named = {str(part.find("name")[0].value) for part in fields if part.kind == "field_declaration"}
        found[str(node.find("name")[0].value)] = node.line, named or {str(at) for at in range(len(fields))}
    for owner in tree.find("class"):
        if any(mark.dotted.endswith("dataclass") for mark in owner.children):
            lines = [line for line in text.split("\n")[owner.line : owner.end] if "compare=False" not in line]
            found[str(owner.value)] = owner.line, set(re.findall(r"(?m)^    (\w+): ", "\n".join(lines)))
        for method in owner.find("function", stop="function"):
            if method.value in ("__eq__", "eq", "equals"):
                own = [part for part in method.find("member") if part.children[0].value in ("self", "this")]
                found[str(owner.value)] = method.line, {str(part.value) for part in own}
    return found
