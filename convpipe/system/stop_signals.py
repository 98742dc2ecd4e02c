"""Ctrl-C and SIGTERM. Within a run they wait, except where the code says that it can be stopped.

So neither cuts short the moving of a model's files, the writing of the record or the cleaning up.
Python gives signals to the main thread, and in any other all of this does nothing.
"""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

_DEFAULTS: dict[signal.Signals, Any] = {
    signal.SIGINT: signal.default_int_handler,
    signal.SIGTERM: signal.SIG_DFL,
}


class Stopped(KeyboardInterrupt):
    """Either signal, so that libraries unwind for SIGTERM as they do for Ctrl-C."""


class _State:
    received: signal.Signals | None = None
    can_stop = False


def exit_status() -> int:
    """Of a run that was stopped: 130 or 143, as a shell gives them."""
    return 128 + (_State.received or signal.SIGINT)


def take_over() -> list[signal.Signals]:
    """Handle those that the program neither handles nor ignores, and return them."""
    if not _in_main_thread():
        return []
    taken = [number for number, usual in _DEFAULTS.items() if signal.getsignal(number) == usual]
    for number in taken:
        signal.signal(number, _receive)
    return taken


@contextlib.contextmanager
def handled() -> Iterator[None]:
    """Around a run. A signal has its usual effect on the program once the block has ended."""
    taken: list[signal.Signals] = []
    try:
        with _stopping(allowed=False):
            taken = take_over()
            yield
    finally:
        for number in taken:
            signal.signal(number, _DEFAULTS[number])
        if (received := _State.received) and received in taken:
            _State.received = None
            signal.raise_signal(received)
            sys.exit(128 + received)  # Process 1 outlives a signal that it does not handle.


def stoppable() -> contextlib.AbstractContextManager[None]:
    """Raises Stopped if a signal comes during the block, or came before it."""
    return _stopping(allowed=True)


def raise_if_received() -> None:
    if _State.received and _in_main_thread():
        _State.can_stop = False  # `timeout`, for one, sends its signal twice.
        raise Stopped


@contextlib.contextmanager
def _stopping(*, allowed: bool) -> Iterator[None]:
    if not _in_main_thread():
        yield
        return
    before = _State.can_stop
    try:
        _State.can_stop = allowed
        if allowed:
            raise_if_received()
        yield
    finally:
        _State.can_stop = before and not _State.received
    if before:
        raise_if_received()


def _receive(number: int, _: FrameType | None) -> None:
    insists = number == _State.received == signal.SIGINT
    _State.received = _State.received or signal.Signals(number)
    if _State.can_stop or insists:
        raise_if_received()


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _give_back() -> None:
    """A fork is no part of the run, and its owner must be able to end it."""
    _State.received = None
    for number, usual in _DEFAULTS.items():
        if signal.getsignal(number) is _receive:
            signal.signal(number, usual)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_give_back)

# The command must not miss a signal during its imports, as a container's process 1 would. This is
# the script's path, or the name after `-m`.
if os.path.basename("".join(sys.orig_argv[-len(sys.argv) :][:1])) == "convpipe":  # noqa: PTH119
    take_over()
