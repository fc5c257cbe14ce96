"""JSON as models and chat windows leave it: with comments, trailing commas, or typographic quotes and commas."""

import contextlib
import io
import json
import re
from typing import Any

import pyjson5

_PLAIN = json.JSONDecoder(strict=False)
_CURLY, _WIDE = "“”„‟＂", "，：\xa0"
_PUNCTUATION = str.maketrans(_WIDE, ",: ")
_TOKEN = re.compile(
    r'"(?:[^"\\\n]|\\.)*+"?'
    # A quotation within the text is followed by more words, and the string's own end by more JSON.
    rf"""|[{_CURLY}](.*?)(?:([{_CURLY}"])(?=\s*+(?:[:：}}\]]|[,，]\s*+[{_CURLY}"{{}}\[\]\d]))|$)"""
    f"|[{_WIDE}]",
    re.M,
)


class Broken(ValueError):
    def __init__(self, message: str, read: int) -> None:
        super().__init__(message)
        self.read = read
        """How many characters were read before the fault."""


def first(text: str) -> tuple[Any, int]:
    """The value at the start of `text`, and its length."""
    try:
        return _json5(text)
    except Broken:
        with contextlib.suppress(ValueError, RecursionError):
            return _PLAIN.raw_decode(text)  # It takes a line break within a string, and half a surrogate pair.
        if not any(mark in text for mark in _CURLY + _WIDE) or (plain := _TOKEN.sub(_straightened, text)) == text:
            raise
    return _json5(plain)


def whole(text: str) -> Any:
    """The one value that `text` holds, but for comments."""
    value, length = first(text.rstrip())
    if re.sub(r"(?s)//[^\n]*|/\*.*?(?:\*/|\Z)", "", text[length:]).strip():
        raise Broken(f"More follows its end near {length}", length)
    return value


def _json5(text: str) -> tuple[Any, int]:
    source = io.StringIO(text)
    try:
        return pyjson5.decode_io(source, some=True), source.tell()
    except pyjson5.Json5Exception as error:
        raise Broken(str(error.message), source.tell()) from None


def _straightened(token: re.Match[str]) -> str:
    """Of the same length, so that positions hold."""
    if token[2]:
        return '"' + re.sub(r'(?<!\\)"', "”", token[1]) + '"'
    return token[0].translate(_PUNCTUATION) if len(token[0]) == 1 else token[0]
