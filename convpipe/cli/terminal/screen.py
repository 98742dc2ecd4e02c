"""Write a run's lines: wrapped, with short paths, and in colour on a terminal."""

import os
import time
from typing import TextIO

from rich.console import Console
from rich.text import Text

from convpipe.cli.printing import printable, short_paths
from convpipe.cli.terminal.wrapping import LOG_WIDTH, screen_width, wrap


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has left, as `head` does, must not end the run. rich would exit."""
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


class Screen:
    def __init__(self, stream: TextIO) -> None:
        self.console = _Console(file=stream, soft_wrap=True, highlight=False)
        self._width = screen_width(stream)
        self.table_width = self._width or LOG_WIDTH
        self.last_written = time.monotonic()
        self._is_in_paragraph = self._is_break_due = False

    def say(self, text: str, lead: str = "", style: str = "") -> None:
        """`lead` comes first, in this style. The lines after the first are indented."""
        self.show(wrap(lead + short_paths(text), self._width, hanging="  "), len(lead), style)

    def detail(self, text: str) -> None:
        for line in short_paths(text).splitlines():
            self.show(wrap(line, self._width, indent="  ", hanging="  "))

    def paragraph(self) -> None:
        """Leave a blank line, if there is text before it and after it."""
        self._is_break_due = self._is_in_paragraph

    def show(self, text: str, styled: int = 0, style: str = "") -> None:
        """As it is, with a style for the first characters."""
        if self._is_break_due:
            self.console.print()
        line = Text(printable(text))
        line.stylize(style, 0, styled)
        self.console.print(line)
        self._is_in_paragraph, self._is_break_due = True, False
        self.last_written = time.monotonic()
