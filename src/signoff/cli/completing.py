"""`signoff completion`, and the values that a shell is offered. Completing starts no hub and runs no check."""

import contextlib
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from signoff.cli import COMPLETING, output
from signoff.config.home import home

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

Offers = Iterable[tuple[str, str]]
"""Values, each with a description."""
Completer = Callable[[click.Context, click.Parameter, str], "list[CompletionItem[str]]"]


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@output.json_option
@click.pass_context
def completion(context: click.Context, shell: str, as_json: bool) -> None:
    """Print the script with which a shell completes commands, options, runs, agents and checks.

    \b
    signoff completion bash    # in ~/.bashrc: eval "$(signoff completion bash)"
    signoff completion zsh     # in ~/.zshrc, after compinit: eval "$(signoff completion zsh)"
    signoff completion fish    # in config.fish: signoff completion fish | source
    """
    from click import shell_completion

    kind = shell_completion.get_completion_class(shell)
    assert kind
    script = kind(context.find_root().command, {}, "signoff", COMPLETING).source()
    output.json({"script": script}) if as_json else output.line(script, nl=False)


def answer(command: click.Command, instruction: str) -> int:
    """A fault, such as a broken settings file, must not spill into the line that is being typed."""
    from click import shell_completion

    with contextlib.suppress(Exception):
        return shell_completion.shell_complete(command, {}, "signoff", COMPLETING, instruction)
    return 1


def _offering(source: Callable[[click.Context], Offers]) -> Completer:
    def complete(context: click.Context, _: click.Parameter, begun: str) -> "list[CompletionItem[str]]":
        from click.shell_completion import CompletionItem

        # Bash puts a value on the command line unquoted, and a repository chooses the names of its checks.
        return [
            CompletionItem(value, help=" ".join(output.plain(about).split())[:60] or None)
            for value, about in source(context)
            if value.startswith(begun) and re.fullmatch(r"[\w@:./+-]+", value)
        ]

    return complete


def _stored(query: str, *values: str) -> list[tuple[str, str]]:
    """Straight from SQLite, since a hub that started here would go on with unfinished runs."""
    import sqlite3

    uri = f"{(home() / 'signoff.db').as_uri()}?mode=ro"
    with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(uri, 1, uri=True)) as db:
        return db.execute(query, values).fetchall()
    return []


def _named(*names: str) -> list[tuple[str, str]]:
    return [(name, "") for name in names]


def _agents(_: click.Context) -> Offers:
    from signoff.agents import catalog
    from signoff.config import user

    return [(name, agent.title) for name, agent in catalog.configured(user.load()).items()]


def _advisers(context: click.Context) -> Offers:
    from signoff.config import user

    return [*_agents(context), *((name, entry.model) for name, entry in user.load().models.items())]


def _roles(_: click.Context) -> Offers:
    from signoff.config import roles, user

    return _named(*roles.BUILT_IN | user.load().roles)


def _steps(context: click.Context) -> Offers:
    query = "SELECT json_extract(body, '$.spec.id'), json_extract(body, '$.spec.title') FROM steps WHERE run = "
    latest = "(SELECT id FROM runs WHERE instr(id, ?) = 1 ORDER BY started DESC) ORDER BY position"
    # While an option lacks its value, click has not yet assigned the arguments.
    return _stored(query + latest, context.params.get("name") or next(iter(context.args), ""))


def _checks(_: click.Context) -> Offers:
    from signoff.gate import verify

    return [(check.id, check.purpose) for check in verify.checks(verify.locate(Path.cwd()), verify.Options()).checks]


def _refs(_: click.Context) -> Offers:
    from signoff import git

    kinds = ("refs/heads", "refs/remotes", "refs/tags")
    return _named(*git.find(Path.cwd()).text("for-each-ref", "--format=%(refname:short)", *kinds).split())


def files(context: click.Context, parameter: click.Parameter, begun: str) -> "list[CompletionItem[str]]":
    return click.Path().shell_complete(context, parameter, begun)


def conversations(context: click.Context, parameter: click.Parameter, begun: str) -> "list[CompletionItem[str]]":
    return runs(context, parameter, begun) or files(context, parameter, begun)


_RUNS = "SELECT id, json_extract(body, '$.spec.goal') FROM runs ORDER BY started DESC LIMIT 50"
_TOKENS = "SELECT name, role FROM credentials WHERE role IN ('worker', ?)"
runs = _offering(lambda _: _stored(_RUNS))
tokens = _offering(lambda _: _stored(_TOKENS, "metrics"))
workers = _offering(lambda _: _named("local", "auto") + _stored(_TOKENS, "worker"))
reviewers = _offering(lambda context: [*_advisers(context), *_named("paste", "human", "none")])
agents, advisers, roles, steps, checks, refs = map(_offering, (_agents, _advisers, _roles, _steps, _checks, _refs))
