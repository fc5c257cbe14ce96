"""Reads command lines with the real parser, and runs nothing."""

import shlex

import click

from signoff.cli import group
from signoff.cli.contents import COMMANDS


def every_command():
    """By the words that name each."""
    root = click.Context(group.signoff)
    found = {(name,): group.signoff.resolve_command(root, [name])[1] for name in COMMANDS}
    inner = {(*words, n): c for words, one in found.items() for n, c in getattr(one, "commands", {}).items()}
    return {(): group.signoff} | found | inner


def calls(line):
    """The arguments of each `signoff` in a line of shell."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split, found, words = True, [], None
    for word in lexer:
        if set(word) <= set("|&;<>()"):
            words = None
        elif words is not None:
            words.append(word)
        elif word.rpartition("/")[2] == "signoff":
            found.append(words := [])
    return found


def parse(args, whole=True):
    """Raises what the command would for wrong use. Unless `whole`, arguments may be missing or be placeholders."""
    command = group.signoff
    context = click.Context(command, **command.context_settings)
    while True:
        values, args, _ = command.make_parser(context).parse_args(list(args))
        for parameter in command.params if whole and not values.get("help") else ():
            value = values.get(parameter.name)
            given = [value] if isinstance(value, str) else value if isinstance(value, list | tuple) else []
            if parameter.required and not given:
                raise click.MissingParameter(ctx=context, param=parameter)
            if not isinstance(parameter.type, click.Path | click.File):
                for one in given:
                    parameter.type.convert(one, parameter, context)
        if not args:
            return command
        if not isinstance(command, click.Group):
            raise click.UsageError(f"Extra arguments: {args}")
        _, command, args = command.resolve_command(context, args)
        context = click.Context(command, context)
