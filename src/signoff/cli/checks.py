"""`signoff checks` and `signoff init`."""

import shlex
from pathlib import Path
from typing import Any

import click
from msgspec import structs

from signoff.cli import output
from signoff.cli.gate import with_options
from signoff.config import project
from signoff.errors import SignoffError
from signoff.gate import template
from signoff.gate import verify as library


@click.command()
@with_options()
def checks(as_json: bool, **options: Any) -> int:
    """List the checks that are declared, and those that this change requires.

    \b
    signoff checks
    signoff checks --base origin/main --goal all
    """
    listing = library.checks(library.locate(Path.cwd()), library.Options(**options))
    if as_json:
        told = {"checks": listing.rows(), "diagnostics": listing.diagnostics, "findings": listing.findings}
        output.json(told | structs.asdict(listing.position))
        return 1 if listing.diagnostics else 0
    required, width = set(listing.required), max((len(check.id) for check in listing.checks), default=0)
    for check in sorted(listing.checks, key=lambda check: (check.id not in required, not check.automatic)):
        manual = "covered" if check.covered_by else "when named"
        status = "required" if check.id in required else "not needed" if check.automatic else manual
        does = f"by {', '.join(check.covered_by[:3])}" if status == "covered" else shlex.join(check.argv)
        output.line(f"{status:<12}{check.id:<{width}}  {check.purpose:<11}{does}", dim=status != "required")
    if not listing.checks:
        output.line("No checks were found. `signoff init` writes a signoff.toml in which to name some.")
    for text in (*map(str, listing.diagnostics), *(f"{f.path}: {f.message}" for f in listing.findings)):
        output.line(text, fg="yellow")
    return 1 if listing.diagnostics else 0


@click.command()
@output.json_option
def init(as_json: bool) -> int:
    """Write the checks that were found as a commented signoff.toml.

    \b
    signoff init
    """
    repo = library.locate(Path.cwd())
    path = repo.root / project.FILE
    if path.exists() or path.is_symlink():
        raise SignoffError(f"{path} exists already. Edit it, or delete it first.")
    listing = library.checks(repo, library.Options(repo.resolve("HEAD")))
    path.write_text(template.render(listing.checks), encoding="utf-8")
    if as_json:
        output.json({"path": str(path), "checks": listing.rows(), "diagnostics": listing.diagnostics})
    else:
        output.line("\n".join([*map(str, listing.diagnostics), f"Wrote {path}. Checks found: {len(listing.checks)}."]))
    return 0
