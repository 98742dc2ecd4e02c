"""`--help` is read here as a user gets it: as text, 80 columns wide."""

import re
import shlex
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from convpipe.cli import app
from convpipe.cli.help_pages import PAGES
from convpipe.registry.plugins import Registry
from convpipe.sdk.stages import parameters_of

ROOT = typer.main.get_command(app)
WITHOUT_EFFECT = "Accepted, but without effect here"


def walk(command, words=()):
    yield " ".join(words), command
    for word, child in getattr(command, "commands", {}).items():
        yield from walk(child, (*words, word))


COMMANDS = dict(walk(ROOT))
each_command = pytest.mark.parametrize("name", COMMANDS)


@pytest.fixture(autouse=True)
def narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def help_of(name, columns=80):
    # The runner forces a width, in place of the terminal's less a margin of two.
    arguments = [*name.split(), "--help"]
    done = CliRunner().invoke(app, arguments, prog_name="convpipe", terminal_width=columns - 2)
    assert done.exit_code == 0, done.output
    return done.output


def sections_of(name):
    return dict(re.findall(r"^(\S.*):\n((?:  .*\n)+)", help_of(name), re.MULTILINE))


def rows_of(name):
    """Each flag's, argument's or command's heading and text, by each of its spellings."""
    rows = {}
    for heading, block in sections_of(name).items():
        for term, text in re.findall(r"^  (\S+(?: \S+)*)(.*\n(?:   .*\n)*)", block, re.MULTILINE):
            if heading != "Examples" and not heading.startswith("If the model is"):
                for spelling in term.split(", "):
                    rows.setdefault(spelling.split()[0], (heading, " ".join(text.split())))
    return rows


def flags_of(name):
    return [p for p in COMMANDS[name].params if p.param_type_name == "option"]


def spellings_of(name):
    own = {word for flag in flags_of(name) for word in (*flag.opts, *flag.secondary_opts)}
    return own | {"-h", "--help"}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", text))


def is_sentence(text):
    return bool(re.match(r"[A-Z]\S*( \S+){3,}\.( \[|$)", text))


@each_command
def test_each_flag_has_a_heading_a_sentence_and_a_default(name):
    rows = rows_of(name)
    for flag in flags_of(name):
        heading, text = rows[flag.opts[0]]
        assert heading != "Other", flag.opts
        if heading != WITHOUT_EFFECT:
            assert is_sentence(text), text
            assert flag.is_flag or flag.metavar, flag.opts
            assert flag.is_eager or re.search(r"\[(default: .+|required)\]$", text), text
            assert not flag.multiple or "Repeatable." in text or "only the first" in text, text


@each_command
def test_each_argument_has_a_sentence(name):
    for argument in (p for p in COMMANDS[name].params if p.param_type_name == "argument"):
        heading, text = rows_of(name)[argument.metavar]
        assert heading == "Arguments" and is_sentence(text), text


@pytest.mark.parametrize("name", ["", "cache"])
def test_each_command_has_a_heading_and_a_whole_summary(name):
    for word, command in COMMANDS[name].commands.items():
        heading, text = rows_of(name)[word]
        assert heading != "Other" and is_sentence(text) and "..." not in text
        assert text == command.help.splitlines()[0]


@each_command
def test_each_command_has_two_examples_that_the_parser_takes(name):
    lines = [line.strip() for line in sections_of(name)["Examples"].splitlines()]
    assert [line.split()[0] for line in lines] == ["#", "convpipe", "#", "convpipe"]
    for line in lines[1::2]:
        assert line.startswith(f"convpipe {name}".strip())
        command, arguments = ROOT, shlex.split(line.partition(" > ")[0])[1:]
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context(command.name, arguments)


@each_command
def test_the_help_fits_80_columns_and_breaks_no_flag_or_command(name):
    for line in help_of(name).splitlines():
        assert len(line) <= 80 and line.isascii() and line.isprintable(), line
        assert not re.search(r"\w-$", line) and line.count("`") % 2 == 0, line


def test_a_narrow_terminal_leaves_the_examples_whole():
    for example in PAGES["optimize"].examples:
        assert f"\n  {example.line}\n" in help_of("optimize", columns=52)


def test_brackets_are_shown_as_they_are_typed():
    assert "'x[?,224,224,3]'" in rows_of("convert")["--input"][1]


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("convert", ["--to", "-o", "--precision", "--data"]),
        ("evaluate", ["--data"]),
        ("optimize", ["--data"]),
    ],
)
def test_the_common_flags_come_first(name, first):
    flags = [word for word in rows_of(name) if word.startswith("-") and word != "--out"]
    assert flags[: len(first)] == first


def test_the_pages_name_only_commands_and_flags_that_exist():
    assert PAGES.keys() == COMMANDS.keys()
    every_flag = {word for name in COMMANDS for word in spellings_of(name)}
    for name, page in PAGES.items():
        assert {*page.wordings, *page.without_effect} <= spellings_of(name), name
        assert flags_in(" ".join([*page.headings.values(), help_of(name)])) <= every_flag, name


@pytest.mark.parametrize(
    ("name", "stages"),
    [
        ("convert", ["convert", "load", "package.triton"]),
        ("evaluate", ["evaluate"]),
        ("bench", ["bench"]),
        ("optimize", ["optimize", "package.triton"]),
    ],
)
def test_a_stated_default_is_the_stages_own(name, stages):
    registry, rows, compared = Registry(), rows_of(name), 0
    for stage in stages:
        options = parameters_of(registry.stage(stage))
        for flag in flags_of(name):
            option = options.get(flag.name)
            if option and not flag.is_flag and not option.required and option.default is not None:
                assert rows[flag.opts[0]][1].endswith(f"[default: {option.default}]"), flag.opts
                compared += 1
    assert compared


@each_command
def test_a_stated_default_is_the_parsers_own(name):
    for flag in flags_of(name):
        if not flag.is_flag and flag.default is not None:
            assert rows_of(name)[flag.opts[0]][1].endswith(f"[default: {flag.default}]")


def test_the_page_for_users_of_other_tools_names_only_flags_that_exist():
    page = Path(__file__).parents[2] / "docs" / "other-tools.md"
    lines = page.read_text(encoding="utf-8").splitlines()
    ours = (line.rstrip("| ").rpartition("|")[2] for line in lines)  # A table's last column.
    named = flags_in("\n".join(ours))
    assert "--precision" in named
    assert named <= spellings_of("convert") | spellings_of("optimize")
