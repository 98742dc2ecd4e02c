"""`report.html`: one page, made from the run record alone."""

import contextlib
from pathlib import Path

from convpipe.sdk.events import RunRecord

NAME = "report.html"
_MARK = b'<meta name="generator" content="convpipe">'


def render(run: RunRecord, templates: Path | None = None) -> bytes:
    """The page. Compiled templates are kept in the folder `templates`, if it can be written."""
    from convpipe.report import page  # Only a run pays for importing Jinja2.

    return page.render(run, templates).encode("utf-8", "backslashreplace")


def prepare(templates: Path) -> None:
    """Do the part of `render` that needs no record. It meets any error again."""
    with contextlib.suppress(Exception):
        from convpipe.report import page

        environment = page.templates(templates)
        for name in environment.list_templates(["jinja"]):
            environment.get_template(name)


def is_report(file: Path) -> bool:
    """Whether convpipe wrote this file."""
    with file.open("rb") as stream:
        return _MARK in stream.read(256)
