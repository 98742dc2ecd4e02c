"""A model that holds only for some sizes must raise an error for the others."""

import math
import re
from collections.abc import Iterator

from convpipe import Predict, Signature, SizeCondition, Tensors
from convpipe_checks.validate.inputs import sizes, values
from convpipe_checks.validate.inputs.sizes import Sizes

_MOST_ELEMENTS = 1 << 24


def fault(predict: Predict, signature: Signature, inputs: Tensors) -> str | None:
    """`inputs` are a call that it takes."""
    base = {name: x.shape for name, x in inputs.items()}
    for condition in signature.conditions:
        if (outside := next(_outside(condition, signature, base), None)) is None:
            continue
        try:
            predict({name: values.stretched(x, outside[name]) for name, x in inputs.items()})
        except Exception:
            continue
        shapes = ", ".join(f"{name}{list(size)}" for name, size in outside.items())
        return f"The candidate is right only where {condition}, but raises no error on {shapes}."
    return None


def _outside(condition: SizeCondition, signature: Signature, base: Sizes) -> Iterator[Sizes]:
    """Sizes that break it, the smallest first. Other inputs grow alike, as they often must."""
    own = {axis for _, axis in condition.axes}
    axes = [axis for axis in sizes.dynamic_axes(signature.inputs, base) if axis[1] in own]
    named = [int(number) for number in re.findall(r"\b\d+", condition.expression)]
    lengths = {n + step for n in (*named, *(1 << k for k in range(25))) for step in (-1, 1)}
    for length in sorted(lengths):
        for group in (axes, axes[:1]):
            size = sizes.changed(base, group, lambda size, axis, to=length: to)  # type: ignore[misc]
            if (
                not condition.holds_for(size)
                and sum(map(math.prod, size.values())) < _MOST_ELEMENTS
            ):
                yield size
