"""Notice when a live model's weights change."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from convpipe.errors import CheckError
from convpipe.sdk.live_adapters import LiveAdapter

_STATEFUL = (
    "The model changes its own variables when it is called, so it is stateful, and a conversion "
    "would drop that. Make the state an input and an output, or turn off its training switch."
)


def digest(weights: Sequence[Any]) -> str:
    total = hashlib.sha256()
    for array in map(np.asarray, weights):
        total.update(f"{array.dtype} {array.shape}".encode())
        total.update(repr(array.tolist()).encode() if array.dtype == object else array.tobytes())
    return total.hexdigest()


@contextlib.contextmanager
def unchanged(adapter: LiveAdapter) -> Iterator[Callable[[], None]]:
    """Undo what the model does to its own variables, and refuse a model that does anything.

    It yields the check itself, for a step that cannot wait until the end.
    """
    before = adapter.weights()
    known = digest(before)

    def has_changed() -> bool:
        after = adapter.weights()
        # A model that is built by its first call has more weights afterwards.
        return len(before) == len(after) and digest(after) != known

    def demand() -> None:
        if has_changed():
            raise CheckError(_STATEFUL)

    try:
        yield demand
    finally:
        if changed := has_changed():
            adapter.restore(before)
    if changed:
        raise CheckError(_STATEFUL)
