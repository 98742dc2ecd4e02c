"""A model that holds only for some sizes must raise an error for the others."""

from convpipe import Predict, Signature, Tensors
from convpipe_checks.validate.inputs import sizes, values

_MOST_ELEMENTS = 1 << 24


def fault(predict: Predict, signature: Signature, inputs: Tensors) -> str | None:
    """`inputs` are a call that it takes."""
    base = {name: x.shape for name, x in inputs.items()}
    for condition in signature.conditions:
        if (
            outside := next(sizes.outside(condition, signature.inputs, base, _MOST_ELEMENTS), None)
        ) is None:
            continue
        try:
            predict({name: values.stretched(x, outside[name]) for name, x in inputs.items()})
        except Exception:
            continue
        shapes = ", ".join(f"{name}{list(size)}" for name, size in outside.items())
        return f"The candidate is right only where {condition}, but raises no error on {shapes}."
    return None
