"""Give up on a call that does not end. A made-up input can keep a model's loop going for ever."""

import threading
import time
from concurrent.futures import Future, wait

from convpipe import CheckError, Predict, Tensors

_FIRST_SECONDS = 600.0
_LATER_SECONDS = 30.0
_TIMES_THE_SLOWEST = 20


class TimeLimitedModel:
    """Calls a model, and holds each call to a multiple of the slowest one so far."""

    def __init__(self, predict: Predict) -> None:
        self.predict = predict
        self.slowest_for_each_element: float | None = None

    def without_limit(self, inputs: Tensors) -> Tensors:
        started = time.monotonic()
        outputs = self.predict(inputs)
        pace = (time.monotonic() - started) / _elements(inputs)
        self.slowest_for_each_element = max(self.slowest_for_each_element or 0, pace)
        return outputs

    def within_limit(self, inputs: Tensors, label: str) -> Tensors:
        """Native code cannot be interrupted, so the call has a thread that ends with the worker."""
        limit = _FIRST_SECONDS
        if (pace := self.slowest_for_each_element) is not None:
            limit = max(_LATER_SECONDS, _TIMES_THE_SLOWEST * pace * _elements(inputs))
        answer: Future[Tensors] = Future()

        def call() -> None:
            try:
                answer.set_result(self.without_limit(inputs))
            except BaseException as error:
                answer.set_exception(error)

        started, worked = time.monotonic(), time.process_time()
        threading.Thread(target=call, daemon=True).start()
        while not wait([answer], timeout=limit / 20).done:
            # Processor time counts too, so that a busy or suspended machine is no loop.
            if min(time.monotonic() - started, time.process_time() - worked) > limit:
                raise CheckError(
                    f"The reference has not answered a made-up input ({label}) in {limit:.0f} s, "
                    "so it may loop for ever on it. Give real inputs with --example, or fix the "
                    "inputs that are settings with --const."
                )
        return answer.result()


def _elements(inputs: Tensors) -> int:
    return max(1, sum(x.size for x in inputs.values()))
