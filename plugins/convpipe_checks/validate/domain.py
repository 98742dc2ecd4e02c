"""Where a verdict holds: the sizes and values that were tried, and the bounds that are known."""

from collections.abc import Mapping, Sequence, Set

import numpy as np

from convpipe import Signature, ValueRanges, results
from convpipe_checks.arrays import Array
from convpipe_checks.validate.recorded_calls import RecordedCall


def of_calls(calls: Sequence[RecordedCall], bounds: ValueRanges) -> dict[str, results.InputDomain]:
    domain = {}
    for name in calls[0].inputs if calls else ():
        tried = [call.inputs[name] for call in calls]
        shapes = [x.shape for x in tried if x.ndim == tried[0].ndim]
        domain[name] = results.InputDomain(
            sizes=[(min(sizes), max(sizes)) for sizes in zip(*shapes, strict=True)],
            values=_extremes(tried),
            bounds=bounds.get(name),
        )
    return domain


def in_one_line(check: results.Check) -> str:
    def described(name: str, tried: results.InputDomain) -> str:
        sizes = ",".join(str(low) if low == high else f"{low}..{high}" for low, high in tried.sizes)
        return f"{name}[{sizes}]" + (f" {_values(tried.values)}" if tried.values else "")

    inputs = "; ".join(described(name, tried) for name, tried in check.domain.items())
    only = f" It takes only {' and '.join(check.conditions)}." if check.conditions else ""
    return f"Tried {inputs or 'no inputs'}.{only}"


def narrower_types(
    check: results.Check, reference: Signature, narrowed: Mapping[str, str]
) -> list[str]:
    """A warning for each type that the candidate runs in fewer bits."""
    shown: dict[tuple[str, str], list[str]] = {}
    for spec in (spec for spec in reference.inputs if spec.name in narrowed):
        if values := check.domain[spec.name].values:
            types = (spec.dtype, narrowed[spec.name])
            shown.setdefault(types, []).append(f"{spec.name} {_values(values)}")
    return [
        f"The candidate runs {wide} as {narrow}. That was shown to be harmless for "
        f"{', '.join(inputs)}. Beyond that, it can be wrong with no error."
        for (wide, narrow), inputs in shown.items()
    ]


def range_advice(calls: Sequence[RecordedCall], failed: Set[int]) -> list[str]:
    """Where only unusual values fail, the user may know that they never occur."""
    wrong = [calls[index] for index in failed]
    if not wrong or not all(call.made_up for call in wrong):
        return []
    right = of_calls([call for index, call in enumerate(calls) if index not in failed], {})
    for name, (low, high) in ((name, one.values) for name, one in right.items() if one.values):
        if all(((c.inputs[name] < low) | (c.inputs[name] > high)).any() for c in wrong):
            return [
                f"They agreed on every call with '{name}' {_values((low, high))}. If other values "
                f"never occur, say so with --range {name}=LOW:HIGH."
            ]
    return []


def _extremes(arrays: Sequence[Array]) -> tuple[float, float] | None:
    if arrays[0].dtype.kind not in "biuf":
        return None
    finite = [part for x in arrays if (part := x[np.isfinite(x)]).size]
    if not finite:
        return None
    number = float if arrays[0].dtype.kind == "f" else int
    return number(min(x.min() for x in finite)), number(max(x.max() for x in finite))


def _values(ends: tuple[float, float]) -> str:
    low, high = (f"{end:.4g}" if isinstance(end, float) else str(end) for end in ends)
    return f"from {low} to {high}"
