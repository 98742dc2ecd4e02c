"""The process that holds one model during a benchmark. It is started with `python -m`.

Orders and replies are pickles. It ends when its input closes.
"""

import importlib
import os
import pickle
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from convpipe import Context, Generator, Model, Predict, Tensors
from convpipe_checks.generators import timing


class TimedModel:
    """A model that is loaded into this process, and has made its first call."""

    def __init__(
        self,
        ctx: Context,
        model: Model,
        inputs: Tensors,
        threads: int | None,
        callers: int,
        new_tokens: int | None,
    ) -> None:
        began = time.perf_counter()
        self._inputs, self._predicts = inputs, _opened(ctx, model, threads, callers)
        self._writers = []
        if isinstance(model, Generator):
            assert new_tokens
            self._writers = [
                timing.TimedWriter(model.decoding, own, new_tokens) for own in self._predicts
            ]
            self._predicts = [*self._writers]
        loaded = time.perf_counter()
        self._predicts[0](inputs)
        first_call_ms = 1e3 * (time.perf_counter() - loaded)
        self.facts = {"load_seconds": loaded - began, "first_call_ms": first_call_ms}

    def block(self, seconds: float) -> Any:
        return _block(self._predicts, self._inputs, seconds)

    def token_figures(self) -> dict[str, float]:
        return timing.figures(self._writers) if self._writers else {}


def serve(orders: BinaryIO, replies: BinaryIO) -> None:
    def reply(value: Any) -> None:
        pickle.dump(value, replies)
        replies.flush()

    ctx: Context = pickle.load(orders)  # First, since it brings the plugins' types of model.
    model, threads, callers, inputs, new_tokens = pickle.load(orders)
    try:
        for module in ctx.backend(model).imports:
            importlib.import_module(module)
        reply(None)
        pickle.load(orders)
        loaded = TimedModel(ctx, model, inputs, threads, callers, new_tokens)
        reply(loaded.facts)
        while (seconds := pickle.load(orders)) is not None:
            reply(loaded.block(seconds))
        reply({"peak_memory_bytes": _peak_memory(), **loaded.token_figures()})
    except Exception as error:
        traceback.print_exc()
        reply(" ".join(str(error).split())[-400:] or repr(error))


def _opened(ctx: Context, model: Model, threads: int | None, callers: int) -> list[Predict]:
    shared = callers == 1 or ctx.backend(model).thread_safe
    settings = {"threads": threads if shared else 1, "callers": callers > 1 and shared and callers}
    tuned = replace(model, settings=model.settings | {n: v for n, v in settings.items() if v})
    return [ctx.open(tuned)] * callers if shared else [ctx.open(tuned) for _ in range(callers)]


def _block(predicts: Sequence[Predict], inputs: Tensors, seconds: float) -> Any:
    """The time of each call, and the calls a second."""
    times: list[list[float]] = [[] for _ in predicts]
    faults: list[Exception] = []

    def call(predict: Predict, own: list[float]) -> None:
        try:
            # After a pause, the first call meets cold caches and sleeping threads.
            (predict.warm_up if isinstance(predict, timing.TimedWriter) else predict)(inputs)
            end = (now := time.perf_counter()) + seconds
            while now < end:
                predict(inputs)
                own.append(-now + (now := time.perf_counter()))
        except Exception as error:
            faults.append(error)

    others = [threading.Thread(target=call, args=job) for job in zip(predicts, times, strict=True)]
    for thread in others[1:]:
        thread.start()
    call(predicts[0], times[0])
    for thread in others[1:]:
        thread.join()
    if faults:
        raise faults[0]
    return [time for own in times for time in own], sum(len(own) / sum(own) for own in times)


def _peak_memory() -> int | None:
    # getrusage would also count the process that this one was started from.
    if (status := Path("/proc/self/status")).is_file():
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return None


if __name__ == "__main__":
    private = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A library may print.
    serve(sys.stdin.buffer, private)
    os._exit(0)
