"""Python, through `ast`."""

import ast
import re
import warnings
from collections.abc import Iterable, Sequence

from signoff.gate.integrity.syntax import Node, Value, bounded

_OPERATORS = {ast.Eq: "==", ast.Is: "==", ast.NotEq: "!=", ast.IsNot: "!=", ast.In: "in", ast.NotIn: "not in"}
_KINDS = {ast.Return: "return", ast.Raise: "raise", ast.Subscript: "index"}
_KINDS |= dict.fromkeys((ast.List, ast.Tuple, ast.Set, ast.MatchSequence), "list")
_WRAPPERS = (ast.Expr, ast.Await, ast.MatchValue)

# What the compiler thinks of the project's code, such as an unknown escape, is not for us to print.
warnings.filterwarnings("ignore", module="<unknown>")


def parse(text: str, unless_in: str) -> Node:
    return _Converter(text, unless_in).block(ast.parse(text).body)


class _Converter:
    def __init__(self, text: str, unless_in: str) -> None:
        self.lines, self.unless_in = re.split(r"\r\n?|\n", text), unless_in

    def block(self, body: Sequence[ast.AST]) -> Node:
        children = self.all(node for node in body if not self.left_out(node))
        return Node("block", "", children, *((children[0].line, children[-1].end) if children else ()))

    def left_out(self, node: ast.AST) -> bool:
        if self.unless_in and isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.col_offset <= 4:
            first = min(part.lineno for part in (node, *node.decorator_list))
            return "\n".join([*self.lines[first - 1 : node.end_lineno], "\n"]) in self.unless_in
        return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)

    def all(self, nodes: Iterable[ast.AST]) -> tuple[Node, ...]:
        return tuple(self.one(node) for node in nodes if not isinstance(node, ast.expr_context))

    def one(self, node: ast.AST) -> Node:
        def made(kind: str, *children: Node, value: Value = "") -> Node:
            return Node(kind, value, children, getattr(node, "lineno", 0), getattr(node, "end_lineno", 0))

        match node:
            case ast.Name(id=name):
                return made("name", value=name)
            case ast.Constant(value=bool() | None as flag) | ast.MatchSingleton(value=flag):
                return made("flag", value={True: "true", False: "false", None: "null"}[flag])
            case ast.Constant(value=int() | float() as number):
                return made("literal", value=bounded(number))
            case ast.Constant(value=value):
                text = value.decode("latin-1") if isinstance(value, bytes) else value
                return made("literal", value=text if isinstance(text, str) else repr(text))
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
                return made("literal", value=bounded(-number))
            case ast.UnaryOp(op=ast.Not()):
                return made("not", self.one(node.operand))
            case ast.Attribute():
                return made("member", self.one(node.value), value=node.attr)
            case ast.Call():
                return made("call", *self.all([node.func, *node.args, *node.keywords]))
            case ast.keyword():
                return made("keyword", self.one(node.value), value=node.arg or "")
            case ast.BoolOp():
                return made("and" if isinstance(node.op, ast.And) else "or", *self.all(node.values))
            case ast.Compare():
                sides = self.all([node.left, *node.comparators])
                operators = [
                    _OPERATORS.get(type(op), "<" if isinstance(op, ast.Lt | ast.LtE) else ">") for op in node.ops
                ]
                parts = [made("compare", *sides[at : at + 2], value=op) for at, op in enumerate(operators)]
                return parts[0] if len(parts) == 1 else made("and", *parts)
            case ast.Dict():
                pairs = [(self.one(k), self.one(v)) for k, v in zip(node.keys, node.values, strict=True) if k]
                return made("map", *(Node("pair", "", pair, pair[0].line, pair[1].end) for pair in pairs))
            case ast.If():
                return made("branch", self.one(node.test), self.block(node.body), self.block(node.orelse))
            case ast.IfExp():
                return made("branch", self.one(node.test), self.block([ast.Return(node.body)]), self.one(node.orelse))
            case ast.Match():
                return made("block", *(self.case(self.one(node.subject), case) for case in node.cases))
            case ast.Assert():
                return made("assert", self.one(node.test))
            case (
                ast.Assign(targets=[target, *_], value=given) | ast.AnnAssign(target=target, value=ast.expr() as given)
            ):
                return made("assign", self.one(target), self.one(given))
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                parts = [self.parameters(node.args), self.block(node.body), *self.all(node.decorator_list)]
                return made("function", *parts, value=node.name)
            case ast.Lambda():
                return made("function", self.parameters(node.args), made("block", made("return", self.one(node.body))))
            case ast.ClassDef():
                return made(
                    "class", *self.all([*node.bases, *node.decorator_list]), self.block(node.body), value=node.name
                )
            case ast.Import() | ast.ImportFrom():
                names = (made("alias", made("name", value=a.asname or a.name), value=a.name) for a in node.names)
                return made("import", *names, value=getattr(node, "module", None) or "")
            case _ if isinstance(node, _WRAPPERS):
                return self.one(node.value)
        return made(_KINDS.get(type(node), type(node).__name__), *self.all(ast.iter_child_nodes(node)))

    def parameters(self, arguments: ast.arguments) -> Node:
        names = [node.arg for node in ast.iter_child_nodes(arguments) if isinstance(node, ast.arg)]
        return Node("parameters", "", tuple(Node("name", name) for name in names))

    def case(self, subject: Node, case: ast.match_case) -> Node:
        patterns = self.all(case.pattern.patterns if isinstance(case.pattern, ast.MatchOr) else [case.pattern])
        condition = Node("or", "", tuple(Node("compare", "==", (subject, pattern)) for pattern in patterns))
        condition = Node("and", "", (condition, *self.all(filter(None, [case.guard]))))
        return Node(
            "branch", "", (condition, self.block(case.body)), case.pattern.lineno, case.body[-1].end_lineno or 0
        )
