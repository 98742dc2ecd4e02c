"""Trace a model for open sizes, and find the sizes for which that trace is right.

Code such as `if x.shape[1] is not None and x.shape[1] > 128` sees None in an export, and a number
whenever the user calls it. Nothing of it shows in the exported graph.
"""

from collections.abc import Sequence
from typing import Any

from convpipe import SizeCondition, TensorSpec, UnsupportedError
from convpipe_tensorflow.load.traced_functions import Named
from convpipe_tensorflow.sizes import bounds, reads
from convpipe_tensorflow.sizes.comparison import Comparison, Trace


def traced(
    call: Named, specs: Sequence[TensorSpec], trace: Trace
) -> tuple[Any, tuple[SizeCondition, ...]]:
    """The traced function, and its conditions. `trace` makes such a function of any `call`."""
    axes = [(s.name, axis) for s in specs for axis, n in enumerate(s.shape or ()) if n is None]
    if not axes:
        return trace(call, specs), ()
    with reads.watched() as readers:
        function = trace(call, specs)
    if not readers:
        return function, ()
    conditions = bounds.conditions(Comparison(call, specs, trace, function), axes)
    if conditions is None:
        raise UnsupportedError(
            f"{', '.join(list(dict.fromkeys(readers))[:3])} reads a size that is None in an "
            "export, and then computes something else than at any size that was tried. "
            "Read the size with tf.shape, or fix it with --input."
        )
    return function, conditions
