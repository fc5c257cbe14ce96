"""`signoff clean` and `signoff repair`."""

import math
import os
from collections.abc import Sequence

import click
from msgspec import structs
from rich.filesize import decimal

from signoff import disk, retention
from signoff.cli import completing, output
from signoff.cli.hub import claim
from signoff.config import user
from signoff.config.home import home
from signoff.errors import SignoffError
from signoff.hub import client, setup
from signoff.retention import Entry

_LISTED, _FOR_EVER = 20, 1e6


@click.command()
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
@click.option("--caches", is_flag=True, help="Also delete package caches, receipts and the search index, however new.")
@click.option("--days", type=click.FloatRange(0, _FOR_EVER), help="Keep runs this long, not as `[keep] runs` says.")
@click.option(
    "--discard",
    metavar="RUN",
    multiple=True,
    shell_complete=completing.runs,
    help="Only delete this run and its refs, delivered or not.",
)
@output.json_option
def clean(dry_run: bool, caches: bool, days: float | None, discard: tuple[str, ...], as_json: bool) -> int:
    """Delete idle copies, and whatever is past its time. Work that is on no branch stays, and live runs go on.

    \b
    signoff clean --dry-run
    signoff clean --caches --days 7
    """
    folder, keep = home(), user.load().keep
    if math.isnan(days or 0):
        raise click.UsageError("--days must be a number.")
    if discard and (caches or days is not None):
        raise click.UsageError("--discard cannot go with --caches or --days.")
    keep = structs.replace(
        keep, copies=0, caches=0 if caches else keep.caches, runs=keep.runs if days is None else days
    )
    if not folder.exists() or (not dry_run and disk.obstacle(folder) in disk.READ_ONLY):
        disk.require_writable(folder)
    if discard:
        named = {entry.name: entry for name in discard for entry in [retention.discard(folder, name, dry=True)]}
        done = retention.Sweep([retention.discard(folder, name, dry=dry_run) for name in named])
    else:
        done = retention.sweep(folder, keep, dry=dry_run, explain=True)
    if (folder / "signoff.db").exists() or setup.database_url(folder):
        _prune(done, _FOR_EVER if discard else keep.runs, dry_run)
    freed, kept = (sum(entry.bytes for entry in entries) for entries in (done.freed, done.kept))
    if as_json:
        output.json({"dry_run": dry_run, **structs.asdict(done), "freed_bytes": freed, "kept_bytes": kept})
        return 0
    _show("Kept", kept, done.kept)
    _show("Would free" if dry_run else "Freed", freed, done.freed)
    return 0


def _prune(done: retention.Sweep, days: float, dry: bool) -> None:
    try:
        pruned = client.prune(days, dry)
    except SignoffError as error:  # The files need no hub, and are what takes the room.
        done.kept.append(Entry("database", "", 0, str(error)))
        return
    gone = {*pruned.forgotten, *(entry.name for entry in done.freed if entry.kind == "run")}
    parts = {"forgotten runs": len(gone), "old runs without their agents' output": len({*pruned.shortened} - gone)}
    if said := ", ".join(f"{what}: {count}" for what, count in parts.items() if count):
        done.freed.append(Entry("database", "", pruned.freed, said))
    done.kept.append(Entry("database", "", pruned.size, "the records of the runs that are kept"))


def _show(heading: str, total: int, entries: Sequence[Entry]) -> None:
    output.line(f"{heading} {decimal(total) if entries else 'nothing'}", bold=True)
    shown = sorted(entries, key=lambda entry: (not entry.needed, -entry.bytes))[:_LISTED]
    names = [f"{entry.kind} {entry.name}" for entry in shown]
    for name, entry in zip(names, shown, strict=True):
        output.line(f"{decimal(entry.bytes):>11}  {name:<{max(map(len, names))}}  {entry.reason}")
    if len(entries) > _LISTED:
        output.line(f"  and {len(entries) - _LISTED} more; --json lists all")


@click.command()
@output.json_option
def repair(as_json: bool) -> int:
    """Mend a damaged database, and put each run's work back into its repository, under refs/signoff.

    It stops the background hub meanwhile. Nothing is deleted, and no branch is touched.

    \b
    signoff repair
    """
    from signoff.hub import salvage

    disk.require_writable(folder := home())
    lock = claim(folder)
    try:
        restored = retention.restore(folder)
        salvaged = None if setup.database_url(folder) else salvage.repair(folder)
    finally:
        os.close(lock)
    lost = [run.run for run in restored if salvaged and run.run not in salvaged.runs and not run.is_lent]
    if as_json:
        mended = salvaged and {"runs": salvaged.runs, "lost": lost, "original": str(salvaged.original)}
        output.json({"database": mended, "runs": restored})
    else:
        if salvaged:
            output.line(f"Made a new database. Runs in it: {len(salvaged.runs)}. The old one is {salvaged.original}.")
        for run in restored:
            if run.problem:
                output.line(f"{run.run}: {run.problem}", fg="red")
            elif run.new or run.run in lost:
                work = f"its work is in {run.checkout}: {' '.join(run.refs)}" if run.refs else "it has no work to keep"
                output.line(f"{run.run}: {'its record is lost; ' * (run.run in lost)}{work}")
        if lost or any(run.new for run in restored):
            output.line("To take such work: git switch --create NAME REF")
        elif not salvaged and not any(run.problem for run in restored):
            output.line("Nothing needed repair.")
    return int(any(run.problem for run in restored))
