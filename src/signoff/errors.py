"""The one error that reaches a person."""

import sys


class SignoffError(Exception):
    """Wrong use or a fault of the set-up. The message names the cause and the next step; the exit status is 2."""


def installing(extra: str) -> str:
    """The command for an extra. A bare `pip` may be another environment's, and would fetch Signoff anew."""
    import shlex
    from importlib.util import find_spec

    # An environment that uv made has no pip.
    with_pip, with_uv = [sys.executable, "-m", "pip", "install"], ["uv", "pip", "install", "--python", sys.executable]
    return shlex.join([*(with_pip if find_spec("pip") else with_uv), f"signoff[{extra}]"])
