"""Reading a settings file into a record."""

import re
from types import NoneType
from typing import Any, TypeVar, get_args, get_type_hints

import msgspec

from signoff.errors import SignoffError

T = TypeVar("T")


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a settings file. An unknown key is an error."""


def parse(content: bytes, kind: type[T], file: str) -> T:
    try:
        return msgspec.toml.decode(content.decode("utf-8-sig"), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise SignoffError(f"{file}: {error}{_known_keys(kind, str(error))}") from None


def _known_keys(kind: object, complaint: str) -> str:
    if not (unknown := re.fullmatch(r"Object contains unknown field `.*?`(?: - at `\$(.*)`)?", complaint)):
        return ""
    table: Any = kind
    for key in re.findall(r"\w+|\[", unknown[1] or ""):
        table = get_args(table)[-1] if key == "[" else get_type_hints(table)[key]
        table = get_args(table)[0] if NoneType in get_args(table) else table
    return f". The keys there are: {', '.join(table.__struct_encode_fields__)}."
