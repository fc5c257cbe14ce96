"""What a page is made of, and one visit to it."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NamedTuple

import msgspec
from starlette.requests import Request

from signoff.errors import SignoffError
from signoff.web import rendering
from signoff.web.desk import Desk

Data = dict[str, Any]
"""Names that begin with an underscore are for the template, and not part of the API."""
Params = dict[str, str]
Send = Callable[[Data], Awaitable[None]]


class Page(NamedTuple):
    path: str
    template: str
    view: Callable[[Desk, Params], Data]
    """It runs in a thread."""
    feed: "Callable[[Page, Visit, Send], Awaitable[None]] | None" = None
    """Keeps an open page current. A part of a page has none."""
    api: str | None = None


class Visit:
    def __init__(self, desk: Desk, request: Request) -> None:
        self.desk, self.language = desk, rendering.language(request)
        self.params: Params = {**request.query_params, **request.path_params}
        self._section = request.scope["path"].split("/")[1]

    def show(self, page: Page) -> str:
        return self.render(page.template, page.view(self.desk, self.params))

    def render(self, template: str, data: Data) -> str:
        frame = {"section": self._section, "needed": sum(one.needs_person for one in self.desk.standings())}
        values = {name.removeprefix("_"): value for name, value in data.items()}
        return rendering.render(template, self.language, frame | values)


def number(params: Params, name: str, default: int, most: int = 1 << 62) -> int:
    kind: Any = Annotated[int, msgspec.Meta(ge=0, le=most)]
    try:
        return int(msgspec.convert(params.get(name, default), kind, strict=False))
    except msgspec.ValidationError as error:
        raise SignoffError(f"`{name}`: {error}") from None
