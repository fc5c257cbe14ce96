"""The stop hook. It runs on every turn, so what only a running check needs is imported late."""

import os
import threading
import time
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, structs

from signoff.errors import SignoffError
from signoff.gate import verify as gate
from signoff.gate.looking import Look
from signoff.gate.records import Reason, Report, printable
from signoff.git import Repository
from signoff.inside import memory, rounds, vetting
from signoff.inside.memory import Memory, Watch
from signoff.inside.rounds import Reply

START, PROMPT, STOP = EVENTS = ("SessionStart", "UserPromptSubmit", "Stop")


class _Task(Struct, frozen=True):
    type: str = ""


class Event(Struct, frozen=True):
    """All the agents send the first three."""

    session_id: str = ""
    cwd: Annotated[str, Meta(pattern=r"^[^\0]*$")] = "."
    hook_event_name: str = STOP
    stop_hook_active: bool | None = None
    """A hook, ours or another, has sent it back already."""
    source: str | None = None
    agent_id: str | None = None
    """A sub-agent's. Kimi Code names the main one too."""
    background_tasks: tuple[_Task, ...] | None = None

    @property
    def begins_task(self) -> bool:
        """False for a sub-agent's prompt, and for the news of a background task that wakes the agent."""
        return self.hook_event_name == PROMPT and self.source != "system" and self.agent_id in (None, "main")

    @property
    def has_helpers(self) -> bool:
        """Whether other agents go on editing after this stop."""
        return any(task.type not in ("shell", "monitor") for task in self.background_tasks or ())


class Dialect(Struct, frozen=True):
    """How one agent treats its hooks."""

    timeout: int = 3600
    """Seconds after which it kills one, and lets the turn end without a word."""
    rounds: int | None = None
    """How often in a row it lets itself be sent back."""
    reads_json: bool = True
    """Otherwise exit status 2 sends it back, and it shows a hook's words only with a prompt."""


DIALECTS = {
    "claude": Dialect(rounds=7),  # It overrules a hook after eight, and the last word must be ours.
    "codex": Dialect(),
    "dsh": Dialect(),
    "kimi": Dialect(600, 1, reads_json=False),
}


def handle(event: Event, dialect: Dialect, look: Look | None = None) -> Reply:
    """`look` is one that was started in the current folder."""
    if event.hook_event_name not in EVENTS:
        return Reply()
    deadline = time.monotonic() + dialect.timeout - 30
    doubts: list[str] = []
    here, before = _locate(Path(event.cwd), doubts), memory.recall(event.session_id)
    look = look if here and os.path.samefile(event.cwd, ".") else None
    if here and ((folder := vetting.folder_for(here.root)) / "private").exists():
        from signoff.inside import guarding

        guarding.tidy(folder)
    if event.hook_event_name == STOP:
        # Where there is only one round, another hook may have taken it.
        spent = int(bool(event.stop_hook_active and dialect.rounds == 1))
        watches = {root: structs.replace(w, rounds=max(w.rounds, spent)) for root, w in before.watches.items()}
        watches, reply = _stop(watches, here, dialect, deadline, look)
        if event.has_helpers:
            watches = {root: structs.replace(watch, is_working=True) for root, watch in watches.items()}
        reply = reply._replace(to_user="\n\n".join(filter(None, (reply.to_user, *doubts))))
        after = Memory(watches, "" if dialect.reads_json else reply.to_user or before.unsaid)
    else:
        is_prompt = event.hook_event_name == PROMPT
        watches, reply = _begin(before.watches, here, event, look), Reply(to_user=before.unsaid * is_prompt)
        after = Memory(watches, "" if is_prompt else before.unsaid)
    if after != before:
        memory.keep(event.session_id, after, here)
    return reply


def _locate(folder: Path, doubts: list[str] | None = None) -> Repository | None:
    try:
        return vetting.locate(folder)
    except (SignoffError, OSError) as error:
        if doubts is not None and isinstance(error, vetting.Suspect):
            doubts.append(f"Signoff does not verify this repository. {printable(str(error))}")
        return None


def _begin(watches: dict[bytes, Watch], here: Repository | None, event: Event, look: Look | None) -> dict[bytes, Watch]:
    """What a person edits between turns is not the agent's to answer for."""
    if event.begins_task:  # The last turn may have been interrupted between two rounds.
        watches = {root: structs.replace(watch, rounds=0) for root, watch in watches.items()}
    if not here:
        return watches
    watch = watches.get(root := os.fsencode(here.root))
    if watch and event.hook_event_name == PROMPT and not event.begins_task:
        return watches | {root: structs.replace(watch, is_working=True)}
    if watch and (watch.is_working or not event.begins_task):  # An interrupted turn, a compaction or a resumption.
        return watches
    try:
        seen = gate.judge(here, gate.Options(watch.base if watch else None), look)
    except SignoffError:
        seen = Report("pending")
    watch = structs.replace(watch or Watch(seen.base or here.resolve("HEAD"), None), quiet=seen.snapshot or None)
    return watches | {root: structs.replace(watch, is_working=event.hook_event_name == PROMPT)}


def _stop(
    watches: dict[bytes, Watch], here: Repository | None, dialect: Dialect, deadline: float, look: Look | None
) -> tuple[dict[bytes, Watch], Reply]:
    """The agent may have left its repository, or gone to a new worktree of it."""
    watches, root = dict(watches), os.fsencode(here.root) if here else None
    repos = {name: repo for name in watches if (repo := here if name == root else _locate(Path(os.fsdecode(name))))}
    if here and root and root not in watches:
        related = [watches[name].base for name, repo in repos.items() if repo.common_dir == here.common_dir]
        if related or not watches:
            repos[root], watches[root] = here, Watch(related[0] if related else None, None)
    replies = []
    for name, repo in repos.items():
        watches[name], reply = _judge(repo, watches[name], dialect, deadline, look if repo == here else None)
        replies.append(Reply(*(f"In {printable(str(repo.root))}: {t}" if t and repo != here else t for t in reply)))
    to_agent, to_user = ("\n\n".join(filter(None, (reply[side] for reply in replies))) for side in (0, 1))
    return watches, Reply(to_agent, to_user)


def _judge(repo: Repository, watch: Watch, dialect: Dialect, deadline: float, look: Look | None) -> tuple[Watch, Reply]:
    try:
        if watch.quiet is None:
            position = gate.position(repo, gate.Options(watch.base))
            watch = structs.replace(watch, base=position.base, quiet="" if position.changed else position.snapshot)
        report = gate.judge(repo, gate.Options(watch.base), look := look or Look(repo))
    except SignoffError as error:
        if watch.quiet is None:
            raise
        # It could be judged at the start, so this is the agent's slip: a broken signoff.toml, say.
        report = Report("pending", (Reason("discovery-incomplete", printable(str(error))),), base=watch.base)
    if report.verdict == "passed" or (report.snapshot and report.snapshot == watch.quiet):
        return rounds.let_go(watch, report.snapshot), Reply()
    from signoff.config import user

    settings = user.load().hook
    if report.checks:
        seconds = min(settings.timeout, max(0, round(deadline - time.monotonic())))
        if not (verified := _verify(repo, report, seconds, look)):
            notice = (
                f"Signoff stopped the checks after {seconds:g} s, so this change has NOT passed. Run: signoff verify"
            )
            return rounds.let_go(watch, report.snapshot), Reply(to_user=notice)
        report = verified
    return rounds.decide(watch, report, min(settings.rounds, dialect.rounds or settings.rounds))


def _verify(repo: Repository, judged: Report, seconds: float, look: Look | None) -> Report | None:
    """None when the time runs out."""
    from signoff.inside import confinement

    cancel = threading.Event()
    timer = threading.Timer(seconds, cancel.set)
    timer.start()
    try:
        with confinement.confined(repo, gate.Options(judged.base, cancel=cancel)) as options:
            report = gate.verify(repo, options, look)
    except confinement.NoSandbox as error:
        lacking = any(not (check.receipt or check.status == "blocked") for check in judged.checks)
        if not lacking and all(reason.code != "examination-missing" for reason in judged.reasons):
            return judged
        return structs.replace(judged, reasons=(*judged.reasons, Reason("no-sandbox", str(error))))
    finally:
        timer.cancel()
    return None if cancel.is_set() and report.verdict in ("pending", "stale") else report
