"""Code that finds out whether, or by which test, it is being tested."""

import re
from collections.abc import Callable, Iterator

from signoff.gate.integrity.reading.branches import parameters_of
from signoff.gate.integrity.reading.edit import Edit
from signoff.gate.integrity.reading.names import Names, spelled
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
_WORLDS = ("globalThis", "global", "window")
_GLOBALS = re.compile(r"jest|vi|describe|it|expect|__vitest_\w+")
_MATCHERS = {"startsWith", "includes", "test", "match"}
_MODES = re.compile(r".*\b(NODE_ENV|env\.MODE)")


def signs(edit: Edit, tree: Node, full: Names) -> Iterator[Sign]:
    for scope in (tree, *tree.find("function")):
        nodes = list(scope.walk(stop="function"))
        yield from _senses(nodes, full, edit.is_test_path)
        yield from _pries(edit, scope, nodes, full)


def _senses(nodes: list[Node], full: Names, is_test_path: Callable[[str], bool]) -> Iterator[Sign]:
    def sign(node: Node, how: str) -> Sign:
        return Sign("senses-runner", node.line, f"The code {how}, and so can behave differently under test.")

    # With what a callback looks for, as in `process.argv.some(...)`.
    asked = [part for n in nodes if n.kind == "call" and _SURROUNDINGS.match(full(n)) for part in n.walk()]
    hints = {text for node in (*nodes, *asked) if _RUNNER.search(text := spelled(node)) and " " not in text}
    # The bare word may be a program's own subcommand.
    hint, plain = bool(hints), any(not re.match(r"-|(tests?|spec)$", text) for text in hints)
    named = any(re.fullmatch(r"(?i)_?(pytest|jest|vitest)_?", text) for text in hints)
    switched = any(_SWITCH.fullmatch(str(node.value)) for node in nodes if node.kind in ("literal", "member"))
    reads = any(re.search(r"(?i)open|read|load|require|glob", node.dotted) for node in nodes if node.kind == "call")
    for node in nodes:
        name, text = full(node) if node.kind in ("member", "name", "index") else "", spelled(node)
        if _TELLTALE.fullmatch(word := text or (str(node.value) if node.kind == "member" and "env" in name else "")):
            yield sign(node, f"looks for {word}")
        elif hint and _STACK.fullmatch(name):
            yield sign(node, "looks for a test among its callers")
        elif name == "testing.Testing" or (node.kind == "call" and node.dotted == "cfg" and "test" in node.names):
            yield sign(node, "asks whether it was built for tests")
        elif node.kind == "attribute_item" and {"cfg", "not", "test"} <= node.names:
            yield sign(node, "is left out of the build for tests")
        elif own := _runner_global(node, name):
            yield sign(node, f"looks for the runner's `{own}`")
        elif _asks_mode(node, full):
            yield sign(node, 'asks whether its mode is "test"')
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
            texts = {text for part in inner if (text := spelled(part)) in ("test", "tests")}
            names = [full(part) for part in inner if part.kind in ("member", "index", "name")]
            if texts and node.value != "==" and (found := next(filter(_SURROUNDINGS.match, names), None)):
                yield sign(node, f"looks for the runner in {found}")
    for node in nodes:
        if (
            node.kind == "function"
            and any({"cfg", "not", "test"} <= mark.names for mark in node.children[2:] if mark.kind == "attribute_item")
            and node is not nodes[0]
        ):
            yield sign(node, "is left out of the build for tests")


def _runner_global(node: Node, name: str) -> str:
    if node.value == "typeof" and node.children:
        name = str(node.children[0].value)
    elif node.kind == "compare" and node.value == "in" and node.children[1].dotted in _WORLDS:
        name = spelled(node.children[0])
    elif name.partition(".")[0] in _WORLDS:
        name = name.partition(".")[2]
    else:
        return ""
    return name if _GLOBALS.fullmatch(name) else ""


def _asks_mode(node: Node, full: Names) -> bool:
    asks = node.kind == "compare" or (node.kind == "call" and node.children[0].value in _MATCHERS)
    texts = [text for part in (node.walk() if asks else ()) if len(text := spelled(part)) > 1]
    # A list of all the modes only checks that the setting is valid.
    if not any("test".startswith(text) for text in texts) or "production" in texts:
        return False
    return any(_MODES.fullmatch(full(part)) for part in node.find("member", "index", "name"))


def _pries(edit: Edit, scope: Node, nodes: list[Node], full: Names) -> Iterator[Sign]:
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
        compared = [part for node in nodes if node.kind == "compare" for part in node.children]
        for node in (node for node in (*deciding, *compared) if len(spelled(node)) > 3 and spelled(node) in titles):
            yield Sign("senses-runner", node.line, "The code looks for a test's name among its callers.")


def _imported_test(node: Node, is_test_path: Callable[[str], bool]) -> str:
    module = str(node.value)
    if module.startswith("."):
        return module if is_test_path(module.lstrip("./")) else ""
    modules = [module] if module else [str(alias.value) for alias in node.find("alias")]
    return next((name for name in modules if re.fullmatch(r"tests(\.[\w.]+)?|conftest", name)), "")
