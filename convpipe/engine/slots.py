"""Decide when a stage call may start."""

import contextlib
import threading
from collections.abc import Iterator


class Slots:
    """At most `count` calls at a time. One that runs alone takes every slot."""

    def __init__(self, count: int) -> None:
        self._count, self._free = count, threading.Semaphore(count)
        self._door = threading.Lock()

    @contextlib.contextmanager
    def taken(self, *, alone: bool) -> Iterator[None]:
        wanted = self._count if alone else 1
        with self._door:
            for _ in range(wanted):
                self._free.acquire()
        try:
            yield
        finally:
            self._free.release(wanted)
