"""Reading a settings file into a record."""

from typing import TypeVar

import msgspec

from signoff.errors import SignoffError

T = TypeVar("T")


class Table(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table of a settings file. An unknown key is an error."""


def parse(content: bytes, kind: type[T], file: str) -> T:
    try:
        return msgspec.toml.decode(content.decode("utf-8-sig"), type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise SignoffError(f"{file}: {error}") from None
