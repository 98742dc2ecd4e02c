"""Time models against each other: each in a process of its own, in alternating blocks.

Alternating single calls in one process slows some runtimes by a third, and others not at all.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from typing import Any

from convpipe import Context, Model, StageError, Tensors
from convpipe_checks.bench.statistics import Timings

_BLOCK, _GAP = 0.4, 0.08
_SHORT_BLOCK = 0.15
_FEWEST_ROUNDS = 5


class _ModelProcess:
    def __init__(self, name: str) -> None:
        self.name = name
        # convpipe's workers do not spin while they wait, but a deployed model does.
        kept = {n: v for n, v in os.environ.items() if (n, v) != ("OMP_WAIT_POLICY", "passive")}
        command = [sys.executable, "-P", "-m", "convpipe_checks.bench.model_process"]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=kept
        )

    def tell(self, *orders: Any) -> None:
        assert self.process.stdin
        with contextlib.suppress(OSError):  # `ask` says how it ended.
            for order in orders:
                pickle.dump(order, self.process.stdin)
            self.process.stdin.flush()

    def ask(self, *orders: Any) -> Any:
        assert self.process.stdout
        self.tell(*orders)
        try:
            reply = pickle.load(self.process.stdout)
        except (EOFError, OSError):
            reply = f"its process ended with status {self.process.wait()}."
        if isinstance(reply, str):
            raise StageError(f"{self.name} cannot be timed: {reply}")
        return reply

    def close(self) -> None:
        self.process.kill()
        with contextlib.suppress(OSError):
            self.process.__exit__(None, None, None)


def measure(
    ctx: Context,
    timed: Mapping[str, tuple[Model, Tensors]],
    threads: int | None,
    callers: int,
    seconds: float,
    progress: Callable[[float], None],
    new_tokens: int | None = None,
    is_settled: Callable[[Mapping[str, Timings]], bool] | None = None,
) -> dict[str, Timings]:
    """Go on until every median is stable, or each model has had `seconds`.

    A caller that only compares may say itself when it knows enough. Its blocks are shorter.
    """
    with contextlib.ExitStack() as stack:
        processes = {n: stack.enter_context(contextlib.closing(_ModelProcess(n))) for n in timed}
        for name, (model, inputs) in timed.items():
            processes[name].tell(ctx, (model, threads, callers, inputs, new_tokens))
        for process in processes.values():
            process.ask()
        # They import together, but load one by one, since loading is timed too.
        timings = {name: Timings(process.ask("load")) for name, process in processes.items()}
        block = min(_SHORT_BLOCK if is_settled else _BLOCK, seconds / _FEWEST_ROUNDS)
        for process in processes.values():
            process.ask(block)
        began, order, rounds = time.monotonic(), list(processes), 0
        while True:
            for name in order:
                time.sleep(min(_GAP, block))  # The last model's threads are still spinning.
                timings[name].add(*processes[name].ask(block))
            order, rounds = [*order[1:], order[0]], rounds + 1
            progress(spent := (time.monotonic() - began) / (seconds * len(order)))
            if (rounds >= _FEWEST_ROUNDS and (is_settled or _are_stable)(timings)) or (
                spent >= 1 and rounds >= 3
            ):
                break
        for name, process in processes.items():
            timings[name].facts |= process.ask(None)
    return timings


def _are_stable(timings: Mapping[str, Timings]) -> bool:
    return all(own.stable for own in timings.values())
