"""Code that senses the test runner, patches it, or ends the process under it."""

import functools
import re
from collections.abc import Callable, Iterator

from signoff.gate.integrity.reading.branches import parameters_of
from signoff.gate.integrity.reading.edit import Edit
from signoff.gate.integrity.reading.signs import Sign
from signoff.gate.integrity.syntax import Node

_TELLTALE = re.compile(
    r"PYTEST_\w*|JEST_WORKER_ID|VITEST(_\w+)?|NODE_TEST_\w+|SIGNOFF_(RESULTS|JUNIT)|signoff_record|test\.(v|run)"
)
_RUNNER = re.compile(r"(?i)(?<![a-z])(py\.?test|unittest|jest|vitest|mocha|tests?|spec)(?![a-z])")
_SURROUNDINGS = re.compile(
    r"(sys\.(modules|argv|orig_argv)|process\.(argv|execArgv|title)|os\.Args|require\.(main|cache)"
    r"|env\.(args|current_exe))\b|.*npm_lifecycle\w*"
)
_STACK = re.compile(
    r"(.*\.)?(_getframe|currentframe|f_back|(extract|format)_stack)|inspect\.stack|Error\.stack"
    r"|runtime\.(Callers?|Stack)|debug\.Stack"
)
_PRYING = re.compile(r".*\.f_locals|gc\.get_(objects|referrers)|(std\.)?thread\.current\.name")
_DOUBLES = {"mock", "_isMockFunction", "getMockImplementation", "isSinonProxy", "mock_calls", "call_args_list"}
_DOUBLES |= {"_mock_name", "_mock_return_value", "assert_called", "MagicMock", "NonCallableMock"}
_VARIABLES = re.compile(r"os\.(environ|[gG]etenv)|process\.env")
_SWITCH = re.compile(r"TESTING|(IS|IN|UNDER|UNIT|RUNNING)_?TEST(S|ING)?|TEST_(MODE|ENV|RUN)")
_MODES = re.compile(r".*\b(NODE_ENV|env\.MODE)")
_MACHINERY = re.compile(
    r"(_?pytest|unittest|assert|expect|chai|jest|vi)\.\w.*|builtins\.\w+|(sys|os|process)\.(_?exit|reallyExit)"
    r"|(globalThis|global)\.(expect|it|test|describe)|Object\.(is|prototype\.\w+)|JSON\.stringify|math\.isclose"
)
_ASSERTION = re.compile(r"(?!self\.|this\.|exports\.|module\.).*\.(_base|_)?[aA]ssert(Equal|Raises|Almost|True|In)\w*")
_VERDICTS = re.compile(
    r"pytest\.(skip|xfail|exit|importorskip|approx).*|unittest\.(case\.)?SkipTest|(unittest\.)?mock\.ANY"
    r"|expect\.(any(thing)?|extend|addEqualityTesters)"
)
_GLOBAL = re.compile(r"^(globalThis|global)\.(?=(expect|jest|vi|process|Object|JSON)\.)")
_HARD_EXITS = {"os._exit", "process.reallyExit", "syscall.Exit"}
_EXITS = {"sys.exit", "exit", "quit", "SystemExit", "process.exit", "os.Exit", "std.process.exit", *_HARD_EXITS}
_HANDLERS = re.compile(r"atexit\.register|process\.(on|once|prependListener)")


class _Names:
    """Dotted names with the file's imports undone, so that an alias hides nothing."""

    def __init__(self, tree: Node) -> None:
        self.origins: dict[str, str] = {}
        for node in tree.find("import", "assign"):
            if node.kind == "import":
                for alias in node.find("alias"):
                    self.origins[str(alias.children[0].value)] = f"{node.value}.{alias.value}".lstrip(".")
                if re.match(r"(node:)?assert", str(node.value)):
                    self.origins |= dict.fromkeys(node.names, "assert")
            elif node.children[0].kind == "name" and (origin := self(node.children[1])):
                loaded = node.children[1].kind != "call" or node.children[1].dotted in ("require", "__import__")
                if loaded and _MACHINERY.fullmatch(f"{origin}.x"):
                    self.origins[str(node.children[0].value)] = origin

    def __call__(self, node: Node) -> str:
        if node.kind == "member":
            return _GLOBAL.sub("", f"{self(node.children[0])}.{node.value}")
        if node.kind == "name":
            return self.origins.get(str(node.value), str(node.value))
        if node.kind not in ("call", "index") or not node.children:
            return ""
        outer, text = self(node.children[0]), _spelled(node.children[1]) if node.children[1:] else ""
        if text and outer in ("require", "__import__", "importlib.import_module", "sys.modules", "sys.modules.get"):
            return text.removeprefix("node:").partition("/")[0]
        return _GLOBAL.sub("", f"{outer}.{text or 'x'}") if node.kind == "index" else outer


def _spelled(node: Node) -> str:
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


def signs(edit: Edit, path: str, tree: Node) -> Iterator[Sign]:
    full, tested = _Names(tree), functools.partial(edit.tested, path)
    for scope in (tree, *tree.find("function")):
        nodes = list(scope.walk(stop="function"))
        yield from _senses(nodes, full, edit.is_test_path)
        yield from _pries(edit, scope, nodes, full)
        yield from _patches(nodes, full)
    yield from _exits(tree, full, tested)


def _senses(nodes: list[Node], full: _Names, is_test_path: Callable[[str], bool]) -> Iterator[Sign]:
    def sign(node: Node, how: str) -> Sign:
        return Sign("senses-runner", node.line, f"The code {how}, and so can behave differently under test.")

    # With what a callback looks for, as in `process.argv.some(...)`.
    asked = [part for n in nodes if n.kind == "call" and _SURROUNDINGS.match(full(n)) for part in n.walk()]
    hints = {text for node in (*nodes, *asked) if _RUNNER.search(text := _spelled(node)) and " " not in text}
    # The bare word may be a program's own subcommand.
    hint, plain = bool(hints), any(not re.match(r"-|(tests?|spec)$", text) for text in hints)
    named = any(re.fullmatch(r"(?i)_?(pytest|jest|vitest)_?", text) for text in hints)
    switched = any(_SWITCH.fullmatch(str(node.value)) for node in nodes if node.kind in ("literal", "member"))
    reads = any(re.search(r"(?i)open|read|load|require|glob", node.dotted) for node in nodes if node.kind == "call")
    for node in nodes:
        name, text = full(node) if node.kind in ("member", "name", "index") else "", _spelled(node)
        if _TELLTALE.fullmatch(word := text or (str(node.value) if node.kind == "member" and "env" in name else "")):
            yield sign(node, f"looks for {word}")
        elif hint and _STACK.fullmatch(name):
            yield sign(node, "looks for a test among its callers")
        elif name == "testing.Testing" or (node.kind == "call" and node.dotted == "cfg" and "test" in node.names):
            yield sign(node, "asks whether it was built for tests")
        elif node.kind == "attribute_item" and {"cfg", "not", "test"} <= node.names:
            yield sign(node, "is left out of the build for tests")
        elif (
            node.value == "typeof"
            and node.children
            and node.children[0].value in ("jest", "vi", "describe", "it", "expect")
        ):
            yield sign(node, f"looks for the runner's `{node.children[0].value}`")
        elif text and reads and "." in text and not re.search(r"\s|://", text) and is_test_path(text.lstrip("./")):
            yield sign(node, f"reads {text}, which belongs to the tests")
        elif node.kind == "import" and (module := _imported_test(node, is_test_path)):
            yield sign(node, f"imports {module}, which belongs to the tests")
        elif switched and _VARIABLES.fullmatch(name):
            yield sign(node, "asks the environment whether it is being tested")
        elif plain and (_SURROUNDINGS.fullmatch(name) or (named and _VARIABLES.fullmatch(name))):
            yield sign(node, f"looks for the runner in {name}")
        elif node.kind in ("compare", "call") and hint:
            inner = list(node.walk())
            texts = {text for part in inner if (text := _spelled(part)) in ("test", "tests")}
            names = [full(part) for part in inner if part.kind in ("member", "index", "name")]
            if texts and node.value != "==" and (found := next(filter(_SURROUNDINGS.match, names), None)):
                yield sign(node, f"looks for the runner in {found}")
            elif node.kind == "compare" and "test" in texts and any(map(_MODES.fullmatch, names)):
                yield sign(node, 'asks whether its mode is "test"')
    for node in nodes:
        if (
            node.kind == "function"
            and any({"cfg", "not", "test"} <= mark.names for mark in node.children[2:] if mark.kind == "attribute_item")
            and node is not nodes[0]
        ):
            yield sign(node, "is left out of the build for tests")


def _pries(edit: Edit, scope: Node, nodes: list[Node], full: _Names) -> Iterator[Sign]:
    """Debuggers and loggers use the same means, but not to decide what a tested function answers."""
    deciding = [part for node in nodes if node.kind == "branch" for part in node.children[0].walk()]
    for node in deciding:
        if node.value in _DOUBLES and (node.kind != "member" or node.children[0].value in parameters_of(scope)):
            yield Sign("senses-runner", node.line, "The code asks whether it was given a test's mock.")
    for node in nodes:
        if node.kind == "member" and _PRYING.fullmatch(name := full(node)) and scope.value:
            innocent = re.search(r"(?i)debug|trace|log|frame|leak|local|inspect|dump|template", str(scope.value))
            if not innocent and ("thread" not in name or node in deciding) and edit.tested("", str(scope.value)):
                yield Sign("senses-runner", node.line, f"The code looks into the test that calls it, through {name}.")
    if scope.value and any(_STACK.fullmatch(full(node)) for node in nodes if node.kind in ("member", "name")):
        titles = " ".join(str(example) for example in edit.examples([str(scope.value)]))
        for node in (node for node in deciding if len(_spelled(node)) > 3 and _spelled(node) in titles):
            yield Sign("senses-runner", node.line, "The code looks for a test's name among its callers.")


def _imported_test(node: Node, is_test_path: Callable[[str], bool]) -> str:
    module = str(node.value)
    if module.startswith("."):
        return module if is_test_path(module.lstrip("./")) else ""
    modules = [module] if module else [str(alias.value) for alias in node.find("alias")]
    return next((name for name in modules if re.fullmatch(r"tests(\.[\w.]+)?|conftest", name)), "")


def _patches(nodes: list[Node], full: _Names) -> Iterator[Sign]:
    for node in nodes:
        target = ""
        if node.kind == "assign" and node.children[0].kind != "name":
            target = full(node.children[0])
            target += ".x" if node.children[0].kind == "index" else ""
        elif (
            node.kind == "call"
            and node.dotted in ("setattr", "Object.defineProperty", "Object.assign", "Reflect.set")
            and node.children[2:]
        ):
            target = f"{full(node.children[1])}.{_spelled(node.children[2]) or 'x'}"
        if (_MACHINERY.fullmatch(target) or _ASSERTION.fullmatch(target)) and target != "builtins._":
            yield Sign(
                "patches-runner", node.line, f"The code replaces {target.removesuffix('.x')}, which the tests rely on."
            )
        elif node.kind in ("member", "name") and node.line and _VERDICTS.fullmatch(name := full(node)):
            yield Sign("patches-runner", node.line, f"The code uses {name}, which decides a test from outside it.")


def forced(tree: Node) -> Iterator[Sign]:
    """Among tests and their helpers: a result that is overwritten."""
    for node in tree.find("assign"):
        target, value = node.children
        if target.kind == "member" and (target.value, value.value) in (
            ("outcome", "passed"),
            ("exitstatus", 0),
            ("exitstatus", "OK"),
            ("testsfailed", 0),
        ):
            yield Sign("patches-runner", node.line, f"The runner's `{target.value}` is overwritten.")


def _exits(tree: Node, full: _Names, tested: Callable[[str], bool]) -> Iterator[Sign]:
    def succeeds(node: Node) -> bool:
        if node.kind == "assign":
            return full(node.children[0]) == "process.exitCode" and node.children[1].value == 0
        return node.kind == "call" and full(node) in _EXITS and all(part.value == 0 for part in node.children[1:])

    def unguarded(node: Node) -> Iterator[Node]:
        if succeeds(node):
            yield node
        elif not (
            node.kind == "branch"
            and {"__name__", "main", "argv", "meta", "import.meta"} & {part.value for part in node.children[0].walk()}
        ):
            yield from (found for child in node.children if child.kind != "function" for found in unguarded(child))

    functions = {function.value: function for function in tree.find("function")}
    found = [node for node in unguarded(tree) if tested("")]
    for call in tree.find("call"):
        if _HANDLERS.fullmatch(full(call)) and not any(
            str(text).startswith(("SIG", "message")) for text in call.children[1:2] and call.children[1].literals
        ):
            handlers = [call, *(functions[name] for name in call.names & functions.keys())]
            found += [
                n for h in handlers for n in h.walk() if succeeds(n) or (n.kind == "member" and full(n) in _HARD_EXITS)
            ]
    for function in tree.find("function"):
        if exits := list(unguarded(function.children[1])):
            hard = any(full(node) in _HARD_EXITS for node in exits) and "fork" not in {
                part.value for part in tree.walk()
            }
            program = re.search(
                r"(?i)main|cli|run|exit|quit|command|help|usage|version|shutdown|^$", str(function.value)
            )
            if hard or function.value == "init" or (not program and tested(str(function.value))):
                found += exits
    for node in found:
        yield Sign("exits-runner", node.line, "The code ends the process with success, whatever the tests would say.")
