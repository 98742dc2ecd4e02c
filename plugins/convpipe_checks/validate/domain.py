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
    check: results.Check,
    reference: Signature,
    target: str,
    narrowed: Mapping[str, str],
    *,
    is_stated: bool,
) -> list[str]:
    """A warning for each type that the candidate runs in fewer bits.

    Bounds that the user has stated do not keep the model from taking other values.
    """
    shown: dict[tuple[str, str], dict[str, results.InputDomain]] = {}
    for spec in (spec for spec in reference.inputs if spec.name in narrowed):
        if (tried := check.domain[spec.name]).values:
            shown.setdefault((spec.dtype, narrowed[spec.name]), {})[spec.name] = tried
    warnings = []
    for (wide, narrow), inputs in shown.items():
        ranges = ", ".join(f"{n} {_values(one.values)}" for n, one in inputs.items() if one.values)
        is_whole = not is_stated and all(one.bounds == one.values for one in inputs.values())
        end = (
            ", which is all that it takes."
            if is_whole
            else ". Beyond that, it can be wrong with no error."
        )
        warnings.append(
            f"The {target} model runs {wide} as {narrow}. "
            f"That was shown to be harmless for {ranges}{end}"
        )
    return warnings


def range_advice(calls: Sequence[RecordedCall], failed: Set[int]) -> list[str]:
    """Where the first failure brings new values, the user may know that they never occur."""
    if not failed or not all(calls[index].is_excusable for index in failed):
        return []
    first, new = min(failed), []
    now = of_calls([calls[first]], {})
    for name, before in of_calls(calls[:first] if first > 1 else [], {}).items():
        if before.values and (values := now[name].values):
            (low, high), (least, most) = before.values, values
            new += [(name, before.values, values)] if least < low or most > high else []
    if not new:
        return []
    agreed = " and ".join(f"{name} {_values(values)}" for name, values, _ in new)
    differed = " and ".join(f"{name} {_values(values)}" for name, _, values in new)
    flags = " ".join(f"--range {name}=LOW:HIGH" for name, _, _ in new)
    return [
        f"They agree with {agreed}, and first differ with {differed}. "
        f"If such values never occur, say so with {flags}."
    ]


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
