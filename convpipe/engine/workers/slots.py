"""Decide when a stage call may start, so that a run keeps within its cores and its memory."""

import contextlib
import math
import threading
from collections import deque
from collections.abc import Iterator

_WORKER = 150 << 20
_COPIES = 8
_LARGE = 900_000_000
_TO_F32 = {"f16": 2, "bf16": 2}


def memory_for(input_bytes: int) -> int:
    """A guess. A converter holds several copies of the weights at once."""
    return _WORKER + _COPIES * input_bytes


def is_large(model_bytes: int, precision: str) -> bool:
    """Stages on such a model run one at a time, so that a run's peak is that of one of them."""
    return model_bytes * _TO_F32.get(precision, 1) >= _LARGE


class Slots:
    """Calls start in the order in which they ask. One that is too large runs alone."""

    def __init__(self, count: int, memory: int | None = None) -> None:
        self._count, self._memory = count, memory or math.inf
        self._running: list[float] = []
        self._waiting: deque[threading.Event] = deque()
        self._needs: dict[threading.Event, float] = {}
        self._lock = threading.Lock()

    @contextlib.contextmanager
    def taken(self, *, memory: int = 0, alone: bool = False) -> Iterator[None]:
        turn, need = threading.Event(), math.inf if alone else memory
        with self._lock:
            self._waiting.append(turn)
            self._needs[turn] = need
            self._admit()
        turn.wait()
        try:
            yield
        finally:
            with self._lock:
                self._running.remove(need)
                self._admit()

    def _admit(self) -> None:
        while self._waiting:
            total = sum(self._running) + self._needs[self._waiting[0]]
            fits = len(self._running) < self._count and total <= self._memory and total < math.inf
            if self._running and not fits:
                return
            self._running.append(self._needs.pop(turn := self._waiting.popleft()))
            turn.set()
