"""JavaScript, TypeScript, Go and Rust, through tree-sitter. Their grammars share most field names."""

import functools
import re
from collections.abc import Iterable
from importlib import import_module

import tree_sitter

from signoff.gate.integrity.syntax import EMPTY, Node, Value, bounded

Source = tree_sitter.Node
_GROUPS = {
    "name": "identifier property_identifier field_identifier type_identifier package_identifier this self "
    "shorthand_property_identifier shorthand_property_identifier_pattern private_property_identifier meta_property",
    "number": "number int_literal integer_literal float_literal",
    "text": "string template_string interpreted_string_literal raw_string_literal string_literal "
    "char_literal rune_literal",
    "flag": "true false null undefined nil boolean_literal",
    "member": "member_expression selector_expression field_expression scoped_identifier",
    "call": "call_expression new_expression",
    "index": "subscript_expression index_expression",
    "list": "array array_expression tuple_expression tuple_pattern slice_pattern literal_value",
    "map": "object",
    "pair": "pair keyed_element",
    "branch": "if_statement if_expression ternary_expression",
    "switch": "switch_statement expression_switch_statement match_expression",
    "block": "statement_block block statement_list program source_file declaration_list class_body",
    "return": "return_statement return_expression",
    "raise": "throw_statement",
    "assign": "variable_declarator assignment_expression assignment_statement short_var_declaration var_spec "
    "const_spec let_declaration const_item static_item",
    "function": "function_declaration function_expression arrow_function method_definition method_declaration "
    "func_literal function_item closure_expression generator_function_declaration",
    "class": "class_declaration class mod_item impl_item",
    "import": "import_statement import_declaration use_declaration",
    "wrapper": "expression_statement parenthesized_expression expression_list literal_element await_expression "
    "else_clause reference_expression non_null_expression computed_property_name export_statement lexical_declaration",
}
_KINDS = {type: kind for kind, types in _GROUPS.items() for type in types.split()}
_GO_FAILS = re.compile(r"\{\s*\w+\.(Error|Fatal|Fail)(f|Now)?\(")
_OPERATORS = {"===": "==", "!==": "!=", "<=": "<", ">=": ">"} | {op: op for op in ("==", "!=", "<", ">", "in")}


@functools.cache
def _language(name: str) -> tree_sitter.Language:
    typed = name in ("typescript", "tsx")
    module = import_module("tree_sitter_typescript" if typed else f"tree_sitter_{name}")
    return tree_sitter.Language(getattr(module, f"language_{name}" if typed else "language")())


def root(name: str, content: bytes) -> Source:
    return tree_sitter.Parser(_language(name)).parse(content).root_node


def parse(name: str, text: str, unless_in: str) -> Node:
    return _Converter(name == "rust", unless_in).one(root(name, text.encode(errors="replace")))


def _text(node: Source | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def _field(node: Source, *names: str) -> Source | None:
    return next(filter(None, map(node.child_by_field_name, names)), None)


def _made(node: Source, kind: str, *children: Node, value: Value = "") -> Node:
    return Node(kind, value, children, node.start_point[0] + 1, node.end_point[0] + 1)


def _number(text: str) -> Value:
    digits = re.sub(r"_|([iuf](8|16|32|64|128|size)|n)$", "", text)
    try:
        return bounded(int(digits, 0) if re.fullmatch(r"0[xob]\w+|[1-9]\d*", digits) else float(digits))
    except ValueError:
        return text


class _Converter:
    def __init__(self, rust: bool, unless_in: str) -> None:
        self.rust, self.unless_in = rust, unless_in

    def all(self, nodes: Iterable[Source]) -> list[Node]:
        converted: list[Node] = []
        for node in nodes:
            if node.is_extra or (
                node.type in ("function_declaration", "method_declaration") and _text(node) in self.unless_in
            ):
                continue
            made = self.one(node)
            while made.kind in ("function", "class") and converted and converted[-1].kind == "attribute_item":
                made = made._replace(children=(*made.children, converted.pop()))
            converted.append(made)
        return converted

    def field(self, node: Source, *names: str) -> Node:
        return self.one(found) if (found := _field(node, *names)) else EMPTY

    def body(self, node: Source, *names: str) -> Node:
        """A block; an expression, or the last one of a block in Rust, is what it returns."""
        if not (found := _field(node, *names)):
            return EMPTY
        body = self.one(found)
        parts = list(body.children) if body.kind == "block" and found.type != "match_expression" else [body]
        implicit = self.rust or (body.kind != "block" and not found.type.endswith(("statement", "else_clause")))
        if parts and implicit and parts[-1].kind not in ("return", "branch", "block", "assign"):
            parts[-1] = _made(found, "return", parts[-1])
        return _made(found, "block", *parts)

    def one(self, node: Source) -> Node:
        made, kind, named = functools.partial(_made, node), _KINDS.get(node.type, node.type), node.named_children
        match kind:
            case "name":
                return made(kind, value=_text(node))
            case "number":
                return made("literal", value=_number(_text(node)))
            case "text" if all(child.type != "template_substitution" for child in named):
                return made("literal", value="".join(map(_text, named)) if named else _text(node)[1:-1])
            case "flag":
                return made(kind, value=_text(node) if _text(node) in ("true", "false") else "null")
            case "member":
                attribute = _text(_field(node, "property", "field", "name"))
                return made(kind, self.field(node, "object", "operand", "value", "path"), value=attribute)
            case "call":
                given = _field(node, "arguments")
                return made(
                    kind, self.field(node, "function", "constructor"), *self.all(given.named_children if given else ())
                )
            case "macro_invocation":
                arguments = self.tokens(named[-1])
                vector = _text(named[0]) == "vec"
                return made("list", *arguments) if vector else made("call", self.one(named[0]), *arguments)
            case "binary_expression":
                operator, sides = _text(_field(node, "operator")), (self.field(node, "left"), self.field(node, "right"))
                kind = (
                    "compare" if operator in _OPERATORS else {"&&": "and", "||": "or", "??": "or"}.get(operator, kind)
                )
                return made(kind, *sides, value=_OPERATORS.get(operator, operator))
            case "unary_expression" | "negative_literal":
                operator, operand = _text(node.children[0]), self.one(named[-1])
                if operator == "-" and not isinstance(operand.value, str):
                    return made("literal", value=-operand.value)
                return made("not", operand) if operator == "!" else made(kind, operand, value=operator)
            case "pair" if len(pair := self.all(named)) == 2:
                key, value = pair
                return made(
                    kind,
                    key._replace(kind="literal") if named[0].type == "property_identifier" else key,
                    _named(value, key),
                )
            case "composite_literal":
                return self.field(node, "body")
            case "list" if named and named[0].type == "keyed_element":
                return made("map", *self.all(named))
            case "branch" if _GO_FAILS.match(_text(_field(node, "consequence"))):
                return made(
                    "assert",
                    made("block", self.field(node, "initializer"), self.field(node, "condition")),
                    value="fails",
                )
            case "regex":
                return made("literal", value=re.sub(r"[\\^$]", "", _text(_field(node, "pattern"))))
            case "branch" if first := _field(node, "initializer"):
                rest = (self.field(node, "condition"), self.body(node, "consequence"), self.body(node, "alternative"))
                return made("initialized", self.one(first), made(kind, *rest))
            case "branch":
                return made(
                    kind, self.field(node, "condition"), self.body(node, "consequence"), self.body(node, "alternative")
                )
            case "switch":
                return made("block", *self.cases(node))
            case "assign":
                target = self.field(node, "name", "left", "pattern")
                return made(kind, target, _named(self.field(node, "value", "right"), target))
            case "function":
                listed = self.field(node, "parameters", "parameter")
                each = listed.children if listed.kind != "name" else (listed,)
                names = [name for part in each for name in self.parameter_names(part)]
                return made(
                    kind, made("parameters", *names), self.body(node, "body"), value=_text(_field(node, "name"))
                )
            case "class":
                return made(kind, *self.all(named), value=_text(_field(node, "name", "type")))
            case "import":
                return made(kind, *self.all(named), value=_text(_field(node, "source")).strip("\"'"))
            case "block" if len(named) == 1 and named[0].type == "statement_list":
                return self.one(named[0])
            case "wrapper" if len(inner := self.all(named)) == 1:
                return inner[0]
        return made("other" if kind in ("pair", "text") else kind, *self.all(named))

    def parameter_names(self, parameter: Node) -> list[Node]:
        if parameter.kind == "parameter_declaration":  # Go: names, then their type.
            return list(parameter.children[:-1])
        typed = parameter.kind in ("parameter", "required_parameter", "optional_parameter", "assignment_pattern")
        return (parameter.children[0] if typed and parameter.children else parameter).find("name")

    def cases(self, switch: Source) -> Iterable[Node]:
        subject, waiting = self.field(switch, "value"), []
        for case in (_field(switch, "body") or switch).named_children:
            guards = []
            if case.type == "match_arm" and (patterns := _field(case, "pattern")):
                guards = self.all(patterns.named_children[1:])
                labels, block = self.all(patterns.named_children[:1]), self.body(case, "value")
            elif case.type in ("switch_case", "expression_case"):
                label, *rest = self.all(case.named_children)
                labels, block = (
                    [label],
                    rest[0] if len(rest) == 1 and rest[0].kind == "block" else _made(case, "block", *rest),
                )
            else:
                yield self.one(case)
                continue
            for label in labels:
                for one in label.children if label.kind in ("wrapper", "or_pattern") else [label]:
                    bare = subject is EMPTY or subject.kind == "flag"
                    waiting.append(one if bare else Node("compare", "==", (subject, one)))
            if block.children or case.type == "match_arm":
                yield _made(case, "branch", Node("and", "", (Node("or", "", tuple(waiting)), *guards)), block)
                waiting = []

    def tokens(self, tree: Source) -> list[Node]:
        """The arguments of a Rust macro, which the grammar leaves as bare tokens."""
        inner = _text(tree)[1:-1]
        call = root("rust", f"f({inner});".encode()).named_children[0].named_children[:1]
        if not call or call[0].type != "call_expression":
            return self.all(tree.named_children)
        return [_shifted(argument, tree.start_point[0]) for argument in self.one(call[0]).children[1:]]


def _shifted(node: Node, lines: int) -> Node:
    children = tuple(_shifted(child, lines) for child in node.children)
    return Node(node.kind, node.value, children, node.line + lines, node.end + lines)


def _named(value: Node, target: Node) -> Node:
    """A function with no name goes by what it is assigned to."""
    return value._replace(value=target.value) if value.kind == "function" and not value.value else value
