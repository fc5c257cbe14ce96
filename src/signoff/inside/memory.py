"""What the stop hook remembers between its calls."""

import os

from msgspec import Struct

from signoff import inside
from signoff.gate.state import digest, place
from signoff.git import Repository


class Watch(Struct, frozen=True):
    """One conversation's work in one working tree."""

    base: str | None
    """From the conversation's start."""
    quiet: str | None
    """The snapshot on which the hook has nothing more to say. None when the start was not seen, or not readable."""
    is_working: bool = False
    """A turn began and has not been let go, so any edit may be the agent's."""
    rounds: int = 0
    """How often in a row the agent was sent back."""
    told: tuple[str, ...] = ()
    """What only a person can settle, and the agent has heard once."""


class Memory(Struct, frozen=True):
    watches: dict[bytes, Watch] = {}
    """By the tree's root."""
    unsaid: str = ""
    """For the user of an agent that shows a hook's words only with the next prompt."""


def recall(conversation: str) -> Memory:
    with inside.notes() as notes:
        return notes.get(_key(conversation), Memory) or Memory()


def keep(conversation: str, memory: Memory, repo: Repository | None) -> None:
    watch = repo and memory.watches.get(os.fsencode(repo.root))
    with inside.notes() as notes:
        notes.put({_key(conversation): memory} | ({f"watch:{place(repo)}": watch} if repo and watch else {}))
        notes.prune()


def latest(repo: Repository) -> Watch | None:
    """Of the conversation that last worked in this tree."""
    with inside.notes() as notes:
        return notes.get(f"watch:{place(repo)}", Watch)


def _key(conversation: str) -> str:
    return f"conversation:{digest(conversation)}"
