"""What the files mention that no manifest declares: other workspaces, and variables of the shell."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping

from signoff.gate.records import ROOT
from signoff.gate.snapshot import LINK
from signoff.gate.tree import Commit, Tree
from signoff.gate.workspaces import SHARED, owner

# Git reads these as POSIX extended expressions, and Python as its own.
_VARIABLE = (
    r"""(environ(\.get)?|[Gg]etenv|LookupEnv|env(::var(_os)?|!|\.get)?|ENV)[[(] *["'][A-Z][A-Z0-9_]+"""
    r"""|\.env\.[A-Z][A-Z0-9_]+|\$[{(]?[A-Z][A-Z0-9_]+"""
)
_IMPORT = r"""(from|import|require)[ (]*["'][@A-Za-z0-9_./-]+|^ *(from|import) +[A-Za-z0-9_]+"""
_PATH = r"""\.\.+["' ,/]+[@A-Za-z0-9_./"', -]*|(^|[ =/])\.\.$|parents\[[0-9]|(\.parent){2,}"""
_PROSE = (".md", ".rst", ".lock", "-lock.json", "-lock.yaml", ".svg", ".map", ".min.js")
_CI = ".github/"
_LARGEST = 1 << 20

Mentions = dict[str, list[str]]
"""By the owner of the files, the workspaces that they reach into; under VARIABLES, the names of those."""
VARIABLES = "$"


def in_commit(commit: Commit, names: Mapping[str, str], folders: frozenset[str]) -> Mentions:
    """`names` gives the folder for each name by which a workspace can be imported."""
    if not commit.id:
        return {}
    options = ("-I", "-z", "-o", "-E", "--no-color", "--no-line-number", "--no-column", "--no-recurse-submodules")
    query = (
        "grep",
        *options,
        "-e",
        _pattern(folders),
        commit.id,
        "--",
        *(f":(exclude)*{end}" for end in _PROSE),
        f":(exclude){_CI}",
    )
    output = os.fsdecode(commit.repo.using(LC_ALL="C").run(*query, ok=(0, 1)))
    tree = Tree(commit)
    links = [path for path, entry in commit.entries.items() if entry.startswith(LINK)] if folders else []
    found = re.findall(rf"{commit.id}:([^\0]+)\0(.*)\n", output)
    return _resolved([*found, *((path, _link(tree, path)) for path in links)], names, folders)


def in_files(tree: Tree, entries: Mapping[str, str], names: Mapping[str, str], folders: frozenset[str]) -> Mentions:
    pattern = re.compile(_pattern(folders).replace("[[(]", r"[\[(]"), re.MULTILINE)

    def matches() -> Iterator[tuple[str, str]]:
        for path, entry in entries.items():
            if entry.startswith(LINK):
                yield from [(path, _link(tree, path))] if folders else ()
            elif path.endswith(_PROSE) or path.startswith(_CI):
                continue
            elif b"\0" not in (content := tree.raw(path, _LARGEST))[:8000]:
                yield from ((path, found[0]) for found in pattern.finditer(content.decode("latin-1")))

    return _resolved(matches(), names, folders)


def _pattern(folders: frozenset[str]) -> str:
    return "|".join([_VARIABLE, _IMPORT, _PATH]) if folders else _VARIABLE


def _link(tree: Tree, path: str) -> str:
    return f'from "./{os.fsdecode(tree.raw(path))}'


def _resolved(matches: Iterable[tuple[str, str]], names: Mapping[str, str], folders: frozenset[str]) -> Mentions:
    above = {ROOT, *(folder[: found.start()] for folder in folders for found in re.finditer("/", folder))} - folders
    mentions: dict[str, set[str]] = {}
    for parent, text in {(posixpath.dirname(path), text.lstrip(" =/")) for path, text in matches}:
        home = owner(parent, folders)
        if not text.startswith(("..", ".parent", "parents", "from", "import", "require")):
            mentions.setdefault(VARIABLES, set()).update(re.findall(r"[A-Z][A-Z0-9_]+$", text))
        else:
            user = _node(parent, folders)
            for target in _targets(text, parent, home, names):
                other = (ROOT if home != SHARED else user) if target in above else _node(target, folders)
                if other != user:
                    mentions.setdefault(user, set()).add(other)
    return {home: sorted(others) for home, others in mentions.items()}


def _node(path: str, folders: frozenset[str]) -> str:
    """Tools pick up what lies at the root by themselves. Another shared folder matters to those that mention it."""
    return owner(path, folders) or (f"/{path.partition('/')[0]}" if path else SHARED)


def _targets(text: str, parent: str, home: str, names: Mapping[str, str]) -> list[str]:
    if text.startswith("parents"):
        return [_joined(parent, "../" * int(text[-1]))]
    if text.startswith(".parent"):
        return [_joined(parent, "../" * (text.count(".") - 1))]
    if text.startswith(".."):
        # From the file, or from where its check runs.
        return [_joined(start, path) for path in _climbing(text) for start in (parent, home)]
    name = re.sub(r"""^ *(from|import|require)[ (]*["']?""", "", text)
    if name.startswith("."):
        return [_joined(parent, name)]
    parts = name.split("/")
    return [names[prefix] for end in range(len(parts)) if (prefix := "/".join(parts[: end + 1])) in names]


def _climbing(text: str) -> Iterator[str]:
    """The paths in `text` that begin with `..`. An ellipsis is none, nor is a range such as `0 .. 9`."""
    for piece in re.split(r"""(?<=[\w/])["'] *, *["'](?=\.\.)""", re.sub(r"(?<!\S)\.\. (\w|\d+)(?![\w/.-])", "", text)):
        # Also written in parts, as in join(here, "..", "b").
        words = re.split(
            r"""["', ]""", re.sub(r"""["'] *[,/] *["']""", "/", re.sub(r"""(?<!\.)\.{3,}["']""", " ", piece))
        )
        yield from (word for word in words if word.partition("/")[0] == "..")


def _joined(folder: str, path: str) -> str:
    return posixpath.normpath(posixpath.join(folder, path))
