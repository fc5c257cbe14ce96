"""Text from outside, made fit to store and send."""


def encodable(text: str) -> str:
    """JSON and file names can carry a lone surrogate, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()
