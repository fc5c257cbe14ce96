"""Reading a settings file into a record."""

import re
from types import NoneType
from typing import Any, TypeVar, get_args, get_type_hints

import msgspec

from signoff import limits
from signoff.errors import SignoffError

T = TypeVar("T")


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a settings file. An unknown key is an error."""


def parse(content: bytes, kind: type[T], file: str) -> T:
    if len(content) > limits.SETTINGS:
        raise SignoffError(f"{file}: It is larger than the limit of {limits.size(limits.SETTINGS)}")
    try:
        text = content.decode("utf-8-sig")
        given = msgspec.toml.decode(text)
    except UnicodeDecodeError as error:
        raise SignoffError(f"{file}: Byte {error.start} is not UTF-8. Save the file as UTF-8") from None
    except RecursionError:
        raise SignoffError(f"{file}: It is nested too deeply") from None
    except (msgspec.DecodeError, ValueError) as error:
        raise SignoffError(f"{file}: {error}{_odd_character(text, str(error))}") from None
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        complaint = str(error)
        raise SignoffError(f"{file}: {_named(complaint, given, kind)}{_choices(kind, complaint)}") from None


def _odd_character(text: str, complaint: str) -> str:
    """Text that was pasted from a page or a chat has quotes and spaces that only look like TOML's."""
    import unicodedata

    if not (at := re.search(r"line (\d+), column (\d+)", complaint)):
        return ""
    found = text.split("\n")[int(at[1]) - 1][int(at[2]) - 1 :][:1]
    return "" if found.isascii() else f". There is a {unicodedata.name(found, ascii(found)).lower()}"


def _named(complaint: str, given: dict[str, Any], kind: type) -> str:
    """With the entry's name, which msgspec leaves out of `$.checks[...]`."""
    if not (table := re.search(r" - at `\$\.(\w+)\[\.\.\.\][^`]*`\Z", complaint)):
        return complaint
    for name, entry in given[table[1]].items():
        try:
            msgspec.convert({table[1]: {name: entry}}, kind)
        except msgspec.ValidationError:
            return complaint.replace("[...]", f".{name}", 1)
    return complaint


def _choices(kind: Any, complaint: str) -> str:
    pattern = r"(?s)(Object contains unknown field|Invalid enum value) .*?(?: - at `\$([\w.\[\]]*)`)?"
    if not (found := re.fullmatch(pattern, complaint)):
        return ""
    for key in re.findall(r"(?<=\.)\w+|\[", found[2] or ""):
        kind = _parts(kind)[-1] if key == "[" else get_type_hints(kind)[key]
        kind = _parts(kind)[0] if NoneType in get_args(kind) else kind
    if found[1].startswith("Object"):
        return f". The keys there are: {', '.join(kind.__struct_encode_fields__)}."
    values = [value for part in get_args(kind) for value in get_args(part) or [part]]
    return f". It can be: {', '.join('true, false' if value is bool else value for value in values)}."


def _parts(kind: object) -> list[Any]:
    return [part for part in get_args(kind) if part not in (NoneType, ...)]
