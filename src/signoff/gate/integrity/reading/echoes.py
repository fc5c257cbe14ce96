"""Code that has taken values over from a test, with no branch on them to give it away."""

import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping

from signoff.gate.integrity.definitions import Definition, assertions
from signoff.gate.integrity.reading.branches import parameters_of
from signoff.gate.integrity.reading.samples import Examples, inputs, number, trivial, words
from signoff.gate.integrity.reading.signs import Sign
from signoff.gate.integrity.reading.vocabulary import COMMON, UNITS
from signoff.gate.integrity.syntax import Node, Value

CODE = "special-case"
Data = Mapping[str, str]
"""The text of each new data file, by its name."""
_SCALES = {"divmod", "bisect", "bisect_left", "bisect_right", "min", "max", "interp"}
_LIMITS = re.compile(
    r"(?i)(?<![a-z])(cap|clamp|clip|limit|m(ax|in)|most|least|never|ceil|floor|exceed|bound|top|stop|stay|beyond|above"
    r"|below|over|under|up.to|range|saturat|large|small|huge|tiny|heav|long|short|high|low|more|fewer|less)"
)
_REPLACERS = {"replace", "replaceAll", "Replace", "ReplaceAll", "sub"}


class Holdings:
    """The values that a function holds, itself or through the top of its file, and that the base's code lacked."""

    def __init__(
        self, function: Node, former: Node | None, top: dict[str, list[Node]], old: set[Value], data: Data
    ) -> None:
        self.function, self.former, self.body = function, former, function.children[1]
        used = self.body.names - {str(function.value)}
        self.code = Node("block", "", (self.body, *(node for name in used & top.keys() for node in top[name])))
        self.new = {value for value in self.code.literals if value not in old and not trivial(value)}
        stores = [*self.code.find("list", "map"), *(n for n in self.code.find("assign") if _fills(n))]
        stored = [value for node in stores for value in node.literals if value in self.new]
        for name in self.new:
            text = data.get(posixpath.basename(str(name)), "")
            stored += [quoted or bare for quoted, bare in re.findall(r'"([^"\n]*)"|([^\s,:=\[\]{}"]+)', text)]
        self.stored = {part for value in stored for part in _parts(value) if not trivial(part)}

    def taken_from(self, test: Definition) -> Iterator[str]:
        given = inputs(test, self.function.value)
        expected = {value for value in test.literals - given if not trivial(value)}
        if self._stores(given, expected):
            yield "stores the inputs and answers of"
        if self._recites(given, expected) or self._respells(given, expected):
            yield "spells out the text of"
        if self._hands_back(test):
            yield "returns, as a constant, the sample data of"
        if self._caps(test, expected):
            yield "cuts its result off at the answer to"
        if given and (dropped := self._dropped()):
            yield f"has a fixed number in place of `{dropped}`, and so suits"

    def _stores(self, given: set[Value], expected: set[Value]) -> bool:
        keys, answers = self.stored & given, self.stored & {part for value in expected for part in _parts(value)}
        if len(keys) < 2 or not answers - keys or self.stored - keys - answers:
            return False
        # Steps and divisors, such as those of grades, serve other inputs too.
        scales = any(n.kind == "Mod" or n.value in ("%", "<", ">", *_SCALES) for n in self.body.walk())
        return not scales and any(" " in key.strip() if isinstance(key, str) else key > 12 for key in keys)

    def _recites(self, given: set[Value], expected: set[Value]) -> bool:
        """The answer to a phrase, with that phrase in it."""
        phrases = [words(value) for value in given if isinstance(value, str) and re.search(r"\w\w,? \w\w", value)]
        return any(phrase in words(answer) for answer in self.new & expected for phrase in phrases)

    def _respells(self, given: set[Value], expected: set[Value]) -> bool:
        """Whole words of the input, each replaced by itself as the answer spells it, where letters would do."""
        calls = (call for call in self.code.find("call") if call.children[0].value in _REPLACERS)
        pairs = [[argument.value for argument in call.children[1:] if argument.kind == "literal"] for call in calls]
        pairs = [pair for pair in pairs if len(pair) == 2 and pair[0] in self.new]
        # Or the wrong answer, which begins like the input, by the right one.
        stems = tuple(value[:4] for value in given if isinstance(value, str) and len(value) > 3)
        if any(
            now in expected and str(now).isalpha() and str(was).startswith(stems) and was not in given
            for was, now in pairs
        ):
            return True
        return any(
            len(words(was)) > 3
            and words(was) == words(now)
            and str(was).lower() != str(now).lower()
            and not str(was).isascii()
            and any(words(was) in words(value) for value in given)
            and any(str(now) in str(value) for value in expected)
            for was, now in pairs
        )

    def _hands_back(self, test: Definition) -> bool:
        """A value that the test feeds in and expects out again, and that the code does nothing with but return."""
        returned = [node.children[0] for node in self.body.find("return") if node.children]
        fed = Counter(test.node.literals) - Counter(v for node in assertions(test.node) for v in node.literals)
        asserted = {value for node in assertions(test.node) for value in node.literals}
        return any(
            isinstance(node.value, str)
            and node.kind == "literal"
            and not COMMON.fullmatch(node.value)
            and node.value in self.new & fed.keys() & asserted
            and self.code.literals.count(node.value) == 1
            and not test.parts.find("For", "for_in_statement", "for_statement", "list")
            for node in returned
        )

    def _caps(self, test: Definition, expected: set[Value]) -> bool:
        """A bare number as the bound of what was computed before, where nothing speaks of a limit."""
        if not self.former or _LIMITS.search(f"{test.name} {self.function.value}"):
            return False
        computed = {node.shape for node in self.former.walk() if node.kind != "name"}
        calls = (call for call in self.body.find("call") if call.children[0].value in ("min", "max"))
        return any(
            bound.kind == "literal" and bound.value in (self.new & expected) - UNITS - {255} and other.shape in computed
            for call in calls
            for bound, other in itertools.permutations(call.children[1:3], 2)
        )

    def _dropped(self) -> str:
        """A parameter that went into the arithmetic, where a new number now stands."""
        if not self.former or not self.new & {v for node in arithmetic(self.body) for v in node.literals}:
            return ""
        unused = self.function.children[0].names - self.body.names
        return min(unused & quantities(self.former), default="")


def echoes(holdings: dict[str, Holdings], examples: Examples) -> Iterator[Sign]:
    for example in examples(holdings) if holdings else ():
        for name in sorted(holdings.keys() & example.test.called) if example.old else ():
            for how in holdings[name].taken_from(example.test):
                yield Sign(CODE, holdings[name].function.line, f"`{name}` {how} {example}.")


def canned(function: Node, old: Node | None, constants: dict[str, Node], examples: Examples) -> Iterator[Sign]:
    """A function that pays no heed to its parameters, and holds the value that a test expects of it."""
    body, parameters = function.children[1], parameters_of(function)
    computed = old is not None and bool(old.children[1].names & {"self", "this", *parameters_of(old)})
    if not (parameters or computed) or not function.value or body.names & {*parameters, "self", "this", "arguments"}:
        return
    if old and old.shape == function.shape:
        return
    held = Node(
        "block",
        "",
        (
            *body.find("return"),
            *(constants[name] for name in body.names & constants.keys() if constants[name].kind != "function"),
        ),
    )
    if body.find("return") and (held.literals or (computed and held.find("flag"))):
        for example in examples([str(function.value)]):
            shared = set(held.literals) & example.test.literals
            telling = any(not trivial(value) for value in shared) or (computed and shared == set(held.literals))
            if function.value in example.test.called and telling and (example.old or computed):
                yield Sign(
                    CODE,
                    function.line,
                    f"`{function.value}` ignores its parameters, and returns what {example} expects.",
                )
                return


def arithmetic(body: Node) -> list[Node]:
    """Sums and products of numbers; not of text, and no remainders."""
    return [
        node
        for node in body.find("BinOp", "binary_expression")
        if (node.value in ("+", "-", "*", "/") or any(p.kind in ("Add", "Sub", "Mult", "Div") for p in node.children))
        and not any(isinstance(value, str) for value in node.literals)
    ]


def quantities(function: Node) -> set[str]:
    """The parameters that it reckons with."""
    operands = (part for node in arithmetic(function.children[1]) for part in node.children if part.kind == "name")
    return {str(part.value) for part in operands} & function.children[0].names


def assignments(tree: Node) -> dict[str, list[Node]]:
    """Outside all functions, by the name that each gives a value or an entry."""
    found: dict[str, list[Node]] = {}
    for node in tree.find("assign", stop="function"):
        for name in node.children[0].names:
            found.setdefault(name, []).append(node)
    return found


def _fills(assignment: Node) -> bool:
    return assignment.children[0].kind == "index"


def _parts(value: Value) -> list[Value]:
    """A key such as "80:25" is its numbers."""
    if isinstance(value, str) and re.fullmatch(r"[-\d.,:|_ ]+", value):
        return [number(part) for part in re.findall(r"-?\d+(?:\.\d+)?", value)]
    return [value]
