"""How `--help` is laid out: as plain text, which reads the same on a terminal and in a pipe."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any, get_args

from typer.core import TyperCommand, TyperGroup

from convpipe.cli.help_pages import PAGES, Page
from convpipe.cli.terminal.wrapping import wrap

# Contexts, formatters and parameters are `Any`: typer takes these classes from click in some
# releases, and has private copies of them in others.
_Row = tuple[str, str]
_FLAG_COLUMN = 22
_GAP = 2
_KEEP_LINES = "\b\n"
"""The formatter does not wrap a paragraph that starts with this."""


class Command(TyperCommand):
    """A command whose help has examples, and its flags under headings."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(argument.metavar for argument in _arguments(self)), "[OPTIONS]"]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        page = _page(ctx)
        _write_opening(self, page, ctx, formatter)
        _write_rows(formatter, "Arguments", [_argument_row(self, a) for a in _arguments(self)])
        flags = {_long_name(p): p for p in self.get_params(ctx) if p.param_type_name == "option"}
        for heading, names in _by_heading(page, flags):
            _write_rows(formatter, heading, [_flag_row(flags[name], page) for name in names])
        _write_closing(page, formatter)


class Group(TyperGroup):
    """A group whose help has its commands under headings, each with its whole summary."""

    def format_help(self, ctx: Any, formatter: Any) -> None:
        page = _page(ctx)
        _write_opening(self, page, ctx, formatter)
        flags = [_flag_row(flag, page) for flag in self.get_params(ctx)]
        width = max(map(len, [*self.commands, *dict(flags)]))
        for heading, names in _by_heading(page, self.commands):
            rows = [(name, _paragraphs(self.commands[name])[0]) for name in names]
            _write_rows(formatter, heading, rows, width)
        _write_rows(formatter, "Flags", flags, width)
        _write_closing(page, formatter)


def _page(ctx: Any) -> Page:
    words: list[str] = []
    while ctx.parent:
        words.insert(0, ctx.info_name)
        ctx = ctx.parent
    return PAGES[" ".join(words)]


def _arguments(command: Any) -> list[Any]:
    return [parameter for parameter in command.params if parameter.param_type_name == "argument"]


def _paragraphs(command: Any) -> list[str]:
    return [" ".join(text.split()) for text in inspect.cleandoc(command.help or "").split("\n\n")]


def _long_name(flag: Any) -> str:
    return str(max(flag.opts, key=len))


def _by_heading(page: Page, names: Iterable[str]) -> Iterator[tuple[str, list[str]]]:
    """Each name stands under the first heading that lists it."""
    left = [name for name in names if name not in page.without_effect]
    for heading, listed in page.headings.items():
        found = [name for name in listed.split() if name in left]
        left = [name for name in left if name not in found]
        yield heading, found
    yield "Other", left


def _argument_row(command: Any, argument: Any) -> _Row:
    """From its declaration, since typer 0.24 loses an argument's text under click 8.5."""
    annotation = inspect.signature(command.callback).parameters[argument.name].annotation
    return argument.metavar, get_args(annotation)[1].help


def _flag_row(flag: Any, page: Page) -> _Row:
    term = ", ".join([*sorted(flag.opts, key=len), *flag.secondary_opts])
    if flag.metavar:
        term += f" {flag.metavar}"
    text = f"{flag.help} Repeatable." if flag.multiple else flag.help
    default = flag.show_default
    if wording := page.wordings.get(_long_name(flag)):
        text, default = wording.text or text, wording.default or default
        if wording.is_required:
            return term, f"{text}\n[required]"
    return term, f"{text}\n[default: {default}]" if isinstance(default, str) else text


def _write_opening(command: Any, page: Page, ctx: Any, formatter: Any) -> None:
    command.format_usage(ctx, formatter)
    with formatter.indentation():
        for paragraph in _paragraphs(command):
            formatter.write_paragraph()
            _write_text(formatter, paragraph)
    with formatter.section("Examples"):
        indent = " " * formatter.current_indent
        for purpose, line in page.examples:  # Never wrapped, so that they can be pasted.
            formatter.write(f"{indent}# {purpose}\n{indent}{line}\n")


def _write_closing(page: Page, formatter: Any) -> None:
    if page.without_effect:
        with formatter.section("Accepted, but without effect here"):
            _write_text(formatter, ", ".join(page.without_effect))
    for heading, text in page.notes.items():
        with formatter.section(heading):
            _write_text(formatter, text)
    _write_rows(formatter, "Exit status", list(page.exit_statuses.items()), width=1)


def _write_text(formatter: Any, text: str) -> None:
    formatter.write_text(_wrapped(text, formatter.width - formatter.current_indent))


def _write_rows(formatter: Any, heading: str, rows: list[_Row], width: int = _FLAG_COLUMN) -> None:
    """Terms are padded to one width, so that the texts of all sections line up."""
    if not rows:
        return
    with formatter.section(heading):
        room = formatter.width - formatter.current_indent - width - _GAP
        padded = [(term.ljust(width), _wrapped(text, room)) for term, text in rows]
        formatter.write_dl(padded, col_max=width, col_spacing=_GAP)


def _wrapped(text: str, width: int) -> str:
    """The formatter would break flags at their hyphens, and `commands` at their spaces."""
    return _KEEP_LINES + wrap(text, width)
