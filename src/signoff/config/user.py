"""The user's settings: `config.toml` in the home folder."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from signoff.config.home import home
from signoff.config.roles import Role
from signoff.config.toml import Table, parse
from signoff.errors import SignoffError

Seconds = Annotated[float, Meta(gt=0)]
Days = Annotated[float, Meta(ge=0, le=1e6)]


class Price(Table, frozen=True):
    """US dollars for a million tokens."""

    input: Annotated[float, Meta(ge=0)]
    output: Annotated[float, Meta(ge=0)]
    cached: Annotated[float, Meta(ge=0)] | None = None
    """By default, as `input`."""


class AgentSettings(Table, frozen=True):
    command: tuple[str, ...] = ()
    """Empty for a well-known agent that keeps its usual command."""
    model: str | None = None
    mode: str | None = None
    """Its ACP mode, in place of the one that Signoff chooses."""
    env: dict[str, str] = {}
    variables: tuple[str, ...] = ()
    """Secret variables of the shell that this agent may see; `*` is a wildcard."""
    price: Price | None = None
    """For an agent that reports tokens but no cost."""


class ModelSettings(Table, frozen=True):
    model: str
    api: Literal["openai", "anthropic", "gemini"] = "openai"
    base_url: str | None = None
    key: str | None = None
    """The name of the variable that holds the key."""
    price: Price | None = None


class NotifySettings(Table, frozen=True):
    urls: tuple[str, ...] = ()
    """Apprise URLs."""
    webhook: str | None = None


class SandboxSettings(Table, frozen=True):
    backend: Literal["auto", "bubblewrap", "landlock", "seatbelt"] = "auto"
    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    sockets: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    network: bool | Literal["agent"] = True
    """With "agent", checks are offline while the agent and the installers are not."""


class RunSettings(Table, frozen=True):
    attempts: Annotated[int, Meta(ge=1)] = 3
    """Failed attempts in a row that pause a run."""
    rounds: Annotated[int, Meta(ge=1)] | None = None
    """Turns and plans, in all, that pause a run. By default ten, and four more for each step."""
    parallel: Annotated[int, Meta(ge=1)] = 4
    reviewers: tuple[str, ...] = ()
    planner: str | None = None
    silence: Seconds = 1800
    """How long an agent may send nothing before it is woken."""
    turn: Seconds = 4 * 3600
    """How long one turn may last, however much the agent says."""
    limit_wait: Seconds = 60
    """The first wait after a provider's usage limit; it doubles up to half an hour."""


class HookSettings(Table, frozen=True):
    rounds: Annotated[int, Meta(ge=1)] = 3
    """How often in a row the stop hook sends an agent back."""
    timeout: Seconds = 1800
    """How long it lets the checks run."""


class HubSettings(Table, frozen=True):
    idle: Seconds = 600
    """How long a background hub stays with nothing to do."""
    lease: Seconds = 300
    """How long a worker may be out of reach before its jobs go to others."""


class KeepSettings(Table, frozen=True):
    automatic: bool = True
    copies: Days = 3
    """For the copies of a run that is paused or stopped."""
    caches: Days = 30
    """Since their last use."""
    runs: Days = 90
    gigabytes: Annotated[float, Meta(ge=0, le=1e9)] = 10
    """For idle copies and caches together."""


class TitleSettings(Table, frozen=True):
    model: str | None = None
    """A name in `[models]`, `PROVIDER:MODEL`, or "same" for the conversation's own. None or "off" calls no model."""
    effort: Literal["same", "minimal", "low", "medium", "high", "xhigh"] | None = None
    concurrency: Annotated[int, Meta(ge=1, le=64)] = 3
    timeout: Seconds = 60
    retries: Annotated[int, Meta(ge=0, le=10)] = 2

    @property
    def wanted(self) -> bool:
        return self.model not in (None, "off")


class HeldOutSettings(Table, frozen=True):
    repository: str
    folder: str
    """Its content is laid over a copy of the repository."""
    command: str | tuple[str, ...]
    timeout: Seconds = 1800

    @property
    def path(self) -> Path:
        return (home() / Path(self.folder).expanduser()).resolve()


class Settings(Table, frozen=True):
    agent: str | None = None
    agents: dict[str, AgentSettings] = {}
    roles: dict[str, Role] = {}
    models: dict[str, ModelSettings] = {}
    notify: NotifySettings = NotifySettings()
    sandbox: SandboxSettings = SandboxSettings()
    run: RunSettings = RunSettings()
    hook: HookSettings = HookSettings()
    hub: HubSettings = HubSettings()
    keep: KeepSettings = KeepSettings()
    titles: TitleSettings = TitleSettings()
    held_out: dict[Annotated[str, Meta(pattern=r"^\w[\w.-]*$")], HeldOutSettings] = {}


def load() -> Settings:
    file = home() / "config.toml"
    try:
        return parse(file.read_bytes(), Settings, str(file))
    except FileNotFoundError:
        return Settings()
    except OSError as error:
        raise SignoffError(f"Cannot read {file}: {error.strerror}.") from None
