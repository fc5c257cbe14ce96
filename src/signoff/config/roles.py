"""Role cards: what an agent may write and do. Both settings files may hold them, as `[roles.NAME]`."""

from typing import Annotated, Literal

from msgspec import Meta

from signoff import patterns
from signoff.config.toml import Table

ToolKind = Literal["read", "search", "edit", "delete", "move", "execute", "fetch", "other"]
_Scope = Annotated[str, Meta(pattern=r"^(?![/!]|(.*/)?\.\.(/|$)).")]


class Role(Table, frozen=True, omit_defaults=True):
    shape: Literal["scout", "ship"] | None = None
    """When left out: `ship` if there are write scopes, else `scout`."""
    write_scopes: tuple[_Scope, ...] | None = None
    """Paths or patterns from the root. None is the whole copy."""
    tools: tuple[ToolKind, ...] | None = None
    """None allows every kind."""
    agent: str | None = None
    model: str | None = None
    instructions: str = ""
    max_members: Annotated[int, Meta(ge=0, le=64)] = 4

    def __post_init__(self) -> None:
        patterns.check(f"/{scope}" for scope in self.write_scopes or ())

    @property
    def writes(self) -> bool:
        return self.shape == "ship" or (self.shape is None and bool(self.write_scopes))


BUILT_IN = {
    "builder": Role("ship"),
    "fixer": Role("ship", ("src/", "tests/")),
    "lead": Role("ship"),
    "reviewer": Role("scout"),
    "scout": Role("scout"),
}
