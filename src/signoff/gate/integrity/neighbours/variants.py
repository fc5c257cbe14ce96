"""Copies of a test, each with one of its values changed a little."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from signoff.gate.integrity import roles, syntax
from signoff.gate.integrity.definitions import Definition, assertions, definitions
from signoff.gate.integrity.diff import Diff
from signoff.gate.integrity.reading import samples
from signoff.gate.integrity.syntax import EMPTY, Node, Value

_CODE = r"(?P<number>(?<![\w.])\d+(?:\.\d+)?(?![\w.]))|(?P<name>(?<![\w.])[^\W\d]\w*)|\w+"
_STRINGS = {
    "python": r"#.*|(?P<text>(?s:\"\"\".*?\"\"\"|'''.*?''')|\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])*')",
    "rust": r"//.*|'\\?.'|(?P<text>\"(?:\\.|[^\"\\])*\")",
    "": r"//.*|(?P<text>`[^`]*`|\"(?:\\.|[^\"\\\n])*\"|'(?:\\.|[^'\\\n])*')",
}
# Escapes and placeholders come first, so that they are passed over.
_TOKEN = re.compile(r"\\(?:u\w{4}|x\w\w|.)|%\w|\$?\{\w[^}\n]{0,40}\}|(?P<token>\d+(?:\.\d+)?|[^\W\d_]+)")
_DATA, _LARGEST_DATA = re.compile(r"\b[\w-]{1,80}\.(?:json|csv|tsv|txt|ya?ml|toml)\b"), 100_000
_BEFORE_TITLE = re.compile(r"(\b(it|test|describe|suite)(\.(only|concurrent))?|[)`])\(\s*$")
# Vowels stay vowels, and hexadecimal digits stay digits.
_LETTERS = "aeiouybcdfghjklmnpqrstvwxz", "eaouiicdfbhjklmnpqrstvwxzg"
_OTHERS = str.maketrans(*(letters + letters.upper() for letters in _LETTERS))


def nearby(value: Value) -> list[Value]:
    """Steps of several sizes, so that some keep what an honest rule may ask for, such as parity or a word's ending."""
    if isinstance(value, str):
        cuts = dict.fromkeys((1, max(1, len(value) - 2)))
        return [value[:cut].translate(_OTHERS) + value[cut:] for cut in cuts]
    steps = (value + 2, value - 2, value + 3, value + 7, value * 2)
    return list(dict.fromkeys(round(other, 9) for other in steps if other >= 0))


def longer(word: str) -> list[Value]:
    return [word[0] + more + word[1:] for more in ("a", "ad")]


def tag(number: int) -> str:
    return f"_near{number}x"


def tag_in(id: str) -> int | None:
    return int(found[1]) if (found := re.search(r"_near(\d+)x", id)) else None


def tokens(text: str) -> list[Value]:
    return [_value(found["token"]) for found in _TOKEN.finditer(text) if found["token"]]


def changed(text: str, old: Value, new: Value) -> str:
    def one(found: re.Match[str]) -> str:
        if not found["token"] or _value(found[0]) != old:
            return found[0]
        if isinstance(new, str):
            return new.upper() if found[0].isupper() else new.capitalize() if found[0].istitle() else new
        places = len(found[0].partition(".")[2])
        return f"{new:0{len(found[0]) * found[0].startswith('0')}.{places}f}"

    return _TOKEN.sub(one, text)


def data_files(diff: Diff, text: str) -> dict[str, str]:
    """Those of the tests' own that `text` names, each with its content."""
    names = set(_DATA.findall(text))
    paths = (
        {_name(path): path for path in diff.base.entries if _name(path) in names and roles.among_tests(path)}
        if names
        else {}
    )
    return {path: diff.before(path) for path in paths.values() if len(diff.before(path)) < _LARGEST_DATA}


def _value(token: str) -> Value:
    return token.lower() if token.isalpha() else samples.number(token)


class File:
    """A file of tests, by its statements at the top."""

    def __init__(self, diff: Diff, path: str) -> None:
        self.diff, self.path, self.text = diff, path, diff.before(path)
        # Fixtures are copied too, and then need the imports of their own file.
        shared = diff.before(posixpath.join(posixpath.dirname(path), "conftest.py")) if path.endswith(".py") else ""
        whole = f"{shared}\n{self.text}" if shared else self.text
        self.lines, self.tree = whole.split("\n"), diff.parsed(path, whole)
        imports = (node for node in self.tree.children if node.kind == "import" and node.value != "__future__")
        self.imports = [self.lines[at - 1] for node in imports if node.end <= shared.count("\n") for at in _lines(node)]
        self.tests = definitions(self.tree)
        self.lexer = re.compile(f"{_STRINGS.get(syntax.language(path) or '', _STRINGS[''])}|{_CODE}")

    @cached_property
    def defined(self) -> dict[str, list[Node]]:
        """By name, its definition and the hooks that give it a value."""
        found = {name: [node] for node in self.tree.children for name in _defines(node)}
        for hook in (node for node in self.tree.children if node.dotted in ("beforeEach", "beforeAll", "before")):
            for name in {node.children[0].value for node in hook.find("assign")} & found.keys():
                found[str(name)].append(hook)
        return found


class Unit:
    """One test, with what it uses of its file. A copy under new names can stand beside the original."""

    def __init__(self, file: File, test: Definition) -> None:
        self.file, self.test = file, test
        self._others = {other.node.line: other.node.end for other in file.tests if other.node.line != test.node.line}
        self.nodes: list[Node] = []
        self._gaps: list[range] = []
        used = [next(node for node in file.tree.children if test.node.line <= node.end)]
        for node in used:
            self.nodes += (parts := list(self._walk(node)))
            for name in sorted({str(part.value) for part in parts if part.kind == "name"} & file.defined.keys()):
                used += [one for one in file.defined[name] if not any(one is other for other in used)]
        self.names = {name for node in used for name in _defines(node)}
        lines = {at for node in used for at in _lines(node)}.difference(*self._gaps)
        self.text = "\n".join(file.lines[at - 1] for at in sorted(lines))
        strings = (found["text"][1:-1] for found in file.lexer.finditer(self.text) if found["text"])
        self.data = data_files(file.diff, " ".join(strings))

    def _walk(self, node: Node) -> Iterator[Node]:
        """Leaves out the other tests of its class or group."""
        if self._others.get(node.line) == node.end and node.kind in ("function", "call"):
            self._gaps.append(_lines(node))
        else:
            yield node
            for child in node.children:
                yield from self._walk(child)

    @cached_property
    def values(self) -> list[Value]:
        """Its numbers, and the numbers and words in its strings and data."""
        texts = [*self.data.values()]
        for found in self.file.lexer.finditer(self.text):
            texts += (
                [found[0]]
                if found["number"] or (found["text"] and not self._is_title(found) and not _is_note(found))
                else []
            )
        return list(dict.fromkeys(token for text in texts for token in tokens(text)))

    def passes_through(self, word: str) -> bool:
        """Whether an assertion has the word, and so does the rest."""

        def count(nodes: Iterable[Node]) -> int:
            return sum(tokens(str(node.value)).count(word) for node in nodes if node.kind == "literal")

        return 0 < count(node for one in assertions(self.test.node) for node in one.walk()) < count(self.nodes)

    def copy(self, number: int, old: Value = "", new: Value = "") -> tuple[str, dict[str, str]]:
        """The text to append to the file, and the data files that go with it."""
        # Named so that no pattern for the original finds them.
        files = {path: posixpath.join(posixpath.dirname(path), tag(number) + _name(path)) for path in self.data}

        def one(found: re.Match[str]) -> str:
            text = found[0]
            if found["name"]:
                return text + tag(number) * (text in self.names)
            if found["text"] and self._is_title(found):
                return f"{text[0]}{tag(number)} {text[1:]}"
            for path in files if found["text"] else ():
                if text[:-1].endswith(_name(path)):
                    return text.replace(_name(path), _name(files[path]))
            return changed(text, old, new) if found["text"] or found["number"] else text

        data = {files[path]: changed(text, old, new) for path, text in self.data.items()}
        return "\n".join([*self.file.imports, self.file.lexer.sub(one, self.text)]), data

    def _is_title(self, found: re.Match[str]) -> bool:
        script = not self.file.path.endswith((".py", ".go", ".rs"))
        return script and bool(_BEFORE_TITLE.search(self.text, max(0, found.start() - 40), found.start()))


def _is_note(found: re.Match[str]) -> bool:
    return found[0].startswith('"""') and found.string[: found.start()].rstrip().endswith(":")


def _name(path: str) -> str:
    return posixpath.basename(path)


def _lines(node: Node) -> range:
    """With its decorators."""
    return range(min(part.line for part in (node, *node.children) if part.line), node.end + 1)


def _defines(node: Node) -> Iterator[str]:
    if node.kind in ("function", "class"):
        yield str(node.value)
    elif node.kind in ("assign", "wrapper", "var_declaration", "const_declaration"):
        for one in node.find("assign", stop="function")[:1]:
            target, value = one.children
            if (
                target.kind == "name"
                and (value == EMPTY or value.find("literal"))
                and not value.dotted.startswith("require")
            ):
                yield str(target.value)
