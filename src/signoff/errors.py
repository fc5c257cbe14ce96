"""The one error that reaches a person."""

import sys


class SignoffError(Exception):
    """Wrong use or a fault of the set-up. The message names the cause and the next step; the exit status is 2."""


def installing(extra: str) -> str:
    """The command for an extra. A bare `pip` may be another environment's, and would fetch Signoff anew."""
    import shlex

    return shlex.join([sys.executable, "-m", "pip", "install", f"signoff[{extra}]"])
