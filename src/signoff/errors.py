"""The one error that reaches a person."""


class SignoffError(Exception):
    """Wrong use or a fault of the set-up. The message names the cause and the next step; the exit status is 2."""
