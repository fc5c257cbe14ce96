"""Puts each secret's name in the place of its value, in whatever is stored or shown."""

import json
import os
from collections.abc import Mapping
from typing import IO, Any, AnyStr, Generic, TypeVar
from urllib.parse import quote

from msgspec import Struct, structs

from signoff.sandbox.ordinary import is_ordinary

T = TypeVar("T")


class Mask:
    def __init__(self, secrets: Mapping[str, str], stand_in: str = "${}") -> None:
        """`secrets` are names by value, and `stand_in` is the format of a name."""
        forms: dict[str, str] = {}
        for value, name in secrets.items():
            shown = stand_in.format(name)
            if is_ordinary(value, name):
                forms |= {place.format(value): place.format(shown) for place in _places(name) if name}
            else:
                forms |= dict.fromkeys((value, json.dumps(value)[1:-1], quote(os.fsencode(value), safe="")), shown)
        # The longest first, or one that holds another would be left in pieces.
        self._text = dict(sorted(forms.items(), key=lambda form: -len(form[0])))
        self._bytes = {os.fsencode(form): os.fsencode(shown) for form, shown in self._text.items()}

    def __call__(self, said: T) -> T:
        """Text or bytes, or a record, list or table with text anywhere in it."""
        return self._masked(said) if self._text else said

    def pieces(self) -> "Pieces[str]":
        return Pieces(self._text, "")

    def over(self, file: IO[bytes]) -> "Log":
        return Log(Pieces(self._bytes, b""), file)

    def _masked(self, said: Any) -> Any:
        match said:
            case str():
                return _replaced(said, self._text)
            case bytes():
                return _replaced(said, self._bytes)
            case list() | tuple():
                return type(said)(map(self._masked, said))
            case dict():
                return {name: self._masked(item) for name, item in said.items()}
            case Struct():
                return structs.replace(said, **self._masked(structs.asdict(said)))
        return said


class Pieces(Generic[AnyStr]):
    """Masks a stream, in which a secret may be cut in two: an end that could begin one waits for the next piece."""

    def __init__(self, forms: Mapping[AnyStr, AnyStr], nothing: AnyStr) -> None:
        self._forms: Mapping[AnyStr, AnyStr] = forms
        self._held: AnyStr = nothing

    def feed(self, piece: AnyStr) -> AnyStr:
        text = _replaced(self._held + piece, self._forms)
        cut = min((_opening(text, form) for form in self._forms), default=len(text))
        self._held = text[cut:]
        return text[:cut]

    def rest(self) -> AnyStr:
        held, self._held = self._held, self._held[:0]
        return held


class Log:
    """Takes a command's output for a file. An empty piece is the end."""

    def __init__(self, pieces: Pieces[bytes], file: IO[bytes]) -> None:
        self._pieces, self._file = pieces, file

    def write(self, piece: bytes, /) -> None:
        self._file.write(self._pieces.feed(piece) if piece else self._pieces.rest())

    def flush(self) -> None:
        self._file.flush()


def _places(name: str) -> list[str]:
    name = name.replace("{", "{{").replace("}", "}}")
    return [":{}@", *(name + sign + "{}" for sign in ("=", '="', "='", ": ", '": "', "': '"))]


def _replaced(text: AnyStr, forms: Mapping[AnyStr, AnyStr]) -> AnyStr:
    for form, shown in forms.items():
        text = text.replace(form, shown)
    return text


def _opening(text: AnyStr, form: AnyStr) -> int:
    """Where the longest end of `text` that `form` begins with starts."""
    at = max(0, len(text) - len(form) + 1)
    while (at := text.find(form[:1], at)) >= 0:
        if form.startswith(text[at:]):
            return at
        at += 1
    return len(text)
