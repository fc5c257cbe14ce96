"""`signoff run`."""

import os
import shlex
import subprocess
from pathlib import Path

import click

from signoff import git, sandbox
from signoff.agents import catalog
from signoff.cli import output, progress, summary
from signoff.config import user
from signoff.errors import SignoffError
from signoff.hub import client
from signoff.plans.records import Spec
from signoff.plans.view import RunView

no_sandbox_option = click.option("--no-sandbox", is_flag=True, help="Give the agent and the checks your own rights.")


@click.command()
@click.argument("goal")
@click.option("--agent", help="codex, claude, kimi, dsh, opencode, gemini, or a name from config.toml.")
@click.option("--model", help="The agent's model.")
@click.option("--accept-failing", is_flag=True, help="Tests that fail already need not pass.")
@click.option("--known-failure", "known", multiple=True, metavar="TEST", help="This test or check need not pass.")
@click.option("--detach", is_flag=True, help="Return once the run has started.")
@no_sandbox_option
@output.json_option
def run(
    goal: str,
    agent: str | None,
    model: str | None,
    accept_failing: bool,
    known: tuple[str, ...],
    detach: bool,
    no_sandbox: bool,
    as_json: bool,
) -> int:
    """Have an agent reach GOAL in an isolated copy, and prove it.

    \b
    signoff run "fix the rounding bug"
    signoff run "add a --verbose flag" --agent claude --detach
    """
    started = start(
        Path.cwd(), goal, agent, no_sandbox, model=model, accept_failing=accept_failing, known_failures=known
    )
    if detach:
        return summary.acknowledge(started, as_json, f"Follow it with: signoff watch {started.id}")
    return summary.show(progress.follow(started.id), as_json)


def start(folder: Path, goal: str, name: str | None, no_sandbox: bool, **options: object) -> RunView:
    checkout, settings = git.find(folder), user.load()
    agent = _choose(name, settings)
    backend = sandbox.NONE if no_sandbox else sandbox.choose(settings.sandbox)
    goal = goal.encode(errors="replace").decode()
    spec = Spec(goal, str(checkout.root), agent.name, backend, attempts=settings.run.attempts)
    started = client.start(spec.but(limit_wait=settings.run.limit_wait, **options))
    output.line(
        f"Run {started.id}: {agent.title}, {f'in {backend}' if not no_sandbox else 'with no sandbox'}", err=True
    )
    return started


def _choose(name: str | None, settings: user.Settings) -> catalog.Agent:
    try:
        return catalog.choose(name, settings, os.environ)
    except SignoffError:
        wanted = name or settings.agent
        for agent in catalog.lacking_adapter(settings, os.environ) if output.is_interactive() else ():
            offer = f"{agent.title} needs its ACP adapter. Run `{agent.install}` now?"
            if wanted in (None, agent.name) and click.confirm(offer, err=True):
                subprocess.run(shlex.split(agent.install), stdout=2)
                return catalog.choose(agent.name, settings, os.environ)
        raise
