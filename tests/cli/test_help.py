"""Help, the version, and the surface that every command shares."""

import click
import pytest
from support.command_line import calls, every_command, parse

from signoff import __version__

COMMANDS = every_command()


@pytest.mark.parametrize("words", COMMANDS, ids=lambda words: " ".join(words) or "signoff")
def test_command_has_examples_that_parse_and_takes_json(words):
    command = COMMANDS[words]
    examples = [line for line in command.help.partition("\b")[2].splitlines() if line.strip()]
    assert examples
    for line in examples:
        (args,) = calls(line)
        assert tuple(args[: len(words)]) == words
        parse(args)
    options = [one for one in command.params if isinstance(one, click.Option)]
    assert "--json" in [name for one in options for name in one.opts]
    assert [one.name for one in options if not one.help] == []


@pytest.mark.parametrize(
    "line", ["verfy", "run", "run a b", "run a --agnet b", "run a --iterations 11", "token make", "verify --goal x"]
)
def test_wrong_example_would_be_noticed(line):
    with pytest.raises(click.UsageError):
        parse(line.split())


def test_help_lists_every_command_whole_and_makes_no_state(machine):
    elsewhere = {"SIGNOFF_HOME": str(machine.folder / "unused")}
    shown = machine.signoff("--help", env=elsewhere)
    listed = [line.split()[0] for line in shown.out.splitlines() if line.strip()]
    assert shown.code == 0
    assert {words[0] for words in COMMANDS if words} <= set(listed)
    assert "..." not in shown.out.partition("\n")[2]
    assert "token create gpu" in machine.signoff("help", "token", "create", env=elsewhere).out
    assert not (machine.folder / "unused").exists()


def test_version_in_words_and_as_json(machine):
    assert machine.signoff("--version").out == f"signoff, version {__version__}\n"
    assert machine.json("--version")["version"] == __version__


def test_json_may_come_before_the_command(machine):
    assert machine.signoff("--json", "hub", "stop")["stopped"] is False
    assert machine.signoff("hub", "--json", "stop")["stopped"] is False
