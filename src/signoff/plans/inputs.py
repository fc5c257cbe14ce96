"""Everything that can move a run."""

from msgspec import Struct

from signoff.plans.records import Spec
from signoff.worker.messages import Asked, Finished, Restarted


class _Input(Struct, frozen=True, omit_defaults=True, tag_field="type", tag=str.lower):
    pass


class Start(_Input, frozen=True):
    spec: Spec


class Say(_Input, frozen=True):
    text: str


class Stop(_Input, frozen=True):
    pass


class Resume(_Input, frozen=True):
    accept_failing: bool = False


class Approve(_Input, frozen=True):
    request: str | None = None
    """A permission request; by default the oldest."""


class Reject(_Input, frozen=True):
    reason: str = ""
    request: str | None = None


class Tick(_Input, frozen=True):
    """A time that the run waited for has come."""


Command = Say | Stop | Resume | Approve | Reject
"""Only a person gives these."""
Input = Start | Command | Tick | Finished | Asked | Restarted


class Refused(Exception):
    """The input does not apply to the run as it is, and changes nothing."""
