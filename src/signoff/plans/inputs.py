"""Everything that can move a run."""

from msgspec import Struct

from signoff.answers import goal
from signoff.answers.plan import StepSpec
from signoff.plans.spec import Budget, Spec
from signoff.worker.messages import Asked, Called, Finished, Restarted, Spent


class _Input(Struct, frozen=True, omit_defaults=True, tag_field="type", tag=str.lower):
    pass


class Start(_Input, frozen=True):
    spec: Spec

    def __post_init__(self) -> None:
        goal.check(self.spec.goal)


class Say(_Input, frozen=True):
    text: str
    steps: tuple[str, ...] = ()
    """By default, all that have begun and all to come."""

    def __post_init__(self) -> None:
        goal.check(self.text)


class Stop(_Input, frozen=True):
    pass


class Resume(_Input, frozen=True):
    accept_failing: bool = False
    budget: Budget = Budget()
    """The limits that change."""


class Approve(_Input, frozen=True):
    request: str | None = None
    """A permission request; by default the oldest."""
    steps: tuple[str, ...] = ()
    """By default, all that wait for the person."""
    choice: str | None = None


class Reject(_Input, frozen=True):
    reason: str = ""
    request: str | None = None
    steps: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        goal.check(self.reason)


class Paste(_Input, frozen=True):
    answer: str | None
    """None gives the review to the next channel."""
    step: str | None = None


class Replan(_Input, frozen=True):
    note: str = ""
    steps: tuple[StepSpec, ...] | None = None
    """None asks the planner."""

    def __post_init__(self) -> None:
        goal.check(self.note)


class Confirm(_Input, frozen=True):
    """The person has seen that these approved steps meet their criteria, after a restart or deployment."""

    steps: tuple[str, ...] = ()


class Tick(_Input, frozen=True):
    """A time that the run waited for has come."""


class Lost(_Input, frozen=True):
    """A machine's lease has run out, so this assignment will have no result."""

    assignment: str
    machine: str


Command = Say | Stop | Resume | Approve | Reject | Paste | Replan | Confirm
"""Only a person gives these."""
Input = Start | Command | Tick | Lost | Finished | Asked | Called | Spent | Restarted


class Refused(Exception):
    """The input does not apply to the run as it is, and changes nothing."""
