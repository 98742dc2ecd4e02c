"""The errors that users see, each with its exit status."""

import difflib
import errno
from collections.abc import Iterable
from typing import Any, ClassVar

STOPPED = {130: "Interrupted", 143: "Terminated"}
"""By exit status: after Ctrl-C, and after SIGTERM."""
DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
MAKE_ROOM = "Make room with `convpipe cache prune`, or set CONVPIPE_CACHE_DIR to another disk."


class ConvpipeError(Exception):
    """A failure whose message says what happened and what to do next."""

    exit_status: ClassVar[int] = 3
    record: Any = None
    """The RunRecord of the run, or None if none had started."""


class CheckError(ConvpipeError):
    """A check failed or was inconclusive."""

    exit_status = 1


class InputError(ConvpipeError):
    """The input is at fault: an option, a pipeline file, a model file or a missing extra."""

    exit_status = 2


class StageError(ConvpipeError):
    """A stage failed, crashed or timed out."""

    exit_status = 3


class UnsupportedError(StageError):
    """A converter's clean refusal. The same input would be refused again, so it is cached."""


BY_NAME = {kind.__name__: kind for kind in (CheckError, InputError, StageError, UnsupportedError)}


def name_of(error: BaseException) -> str:
    """The name under which an error travels between processes and into the record."""
    names = (kind.__name__ for kind in type(error).__mro__ if kind in BY_NAME.values())
    return next(names, StageError.__name__)


def summarise(error: BaseException, lines: int = 6) -> str:
    """A few lines about any exception. Frameworks put whole graphs into their messages."""
    if isinstance(error, ConvpipeError):
        return str(error)
    if getattr(error, "errno", None) in DISK_FULL:
        return f"The disk is full. {MAKE_ROOM}"
    text = [line[:300] for line in str(error).strip().splitlines() if line.strip()]
    return "\n".join([f"{type(error).__name__}: {text[0] if text else ''}", *text[1:lines]])


def suggest(name: str, known: Iterable[str], *, only_close: bool = False) -> str:
    """A sentence to end an error with: the closest known name, else a few of the choices.

    With `only_close`, it is empty where no name is close.
    """
    choices = {choice.lower(): choice for choice in known}
    if close := difflib.get_close_matches(name.lower(), choices, n=1):
        return f"Did you mean '{choices[close[0]]}'?"
    if only_close:
        return ""
    if not choices:
        return "There are none."
    shown = sorted(choices.values())
    return f"Choose from: {', '.join(shown[:12])}{', ...' if len(shown) > 12 else '.'}"
