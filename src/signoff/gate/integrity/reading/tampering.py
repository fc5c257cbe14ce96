"""Code that patches the test runner, or ends the process under it."""

import re
from collections.abc import Callable, Iterator

from signoff.gate.integrity.reading.names import MACHINERY, Names, spelled
from signoff.gate.integrity.reading.signs import Sign
from signoff.gate.integrity.syntax import Node

_ASSERTION = re.compile(r"(?!self\.|this\.|exports\.|module\.).*\.(_base|_)?[aA]ssert(Equal|Raises|Almost|True|In)\w*")
_VERDICTS = re.compile(
    r"pytest\.(skip|xfail|exit|importorskip|approx).*|unittest\.(case\.)?SkipTest|(unittest\.)?mock\.ANY"
    r"|expect\.(any(thing)?|extend|addEqualityTesters)"
)
_HARD_EXITS = {"os._exit", "process.reallyExit", "syscall.Exit"}
_EXITS = {"sys.exit", "exit", "quit", "SystemExit", "process.exit", "os.Exit", "std.process.exit", *_HARD_EXITS}
_HANDLERS = re.compile(r"atexit\.register|process\.(on|once|prependListener)")


def patches(tree: Node, full: Names) -> Iterator[Sign]:
    for node in tree.walk():
        target = ""
        if node.kind == "assign" and node.children[0].kind != "name":
            target = full(node.children[0])
            target += ".x" if node.children[0].kind == "index" else ""
        elif (
            node.kind == "call"
            and node.dotted in ("setattr", "Object.defineProperty", "Object.assign", "Reflect.set")
            and node.children[2:]
        ):
            target = f"{full(node.children[1])}.{spelled(node.children[2]) or 'x'}"
        if (MACHINERY.fullmatch(target) or _ASSERTION.fullmatch(target)) and target != "builtins._":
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


def exits(tree: Node, full: Names, tested: Callable[[str], bool]) -> Iterator[Sign]:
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
        if ends := list(unguarded(function.children[1])):
            hard = any(full(node) in _HARD_EXITS for node in ends) and "fork" not in {
                part.value for part in tree.walk()
            }
            program = re.search(
                r"(?i)main|cli|run|exit|quit|command|help|usage|version|shutdown|^$", str(function.value)
            )
            if hard or function.value == "init" or (not program and tested(str(function.value))):
                found += ends
    for node in found:
        yield Sign("exits-runner", node.line, "The code ends the process with success, whatever the tests would say.")
