"""What is known of a model's inputs before any is tried: from the graphs, and from the user."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

from convpipe import Artifact, InputError, Model, SizeCondition, TensorSpec, ValueRanges, suggest
from convpipe_checks.random_draws import Draws

EVERY_COLUMN = -1
INT32_TOP, INT64_TOP = 2**31 - 1, 2**63 - 1
_MILLISECONDS_TOP = 2 * 10**12

UseKind: TypeAlias = Literal[
    "threshold",  # `values` lie on and around a constant that it is compared with or clipped at
    "exact threshold",  # the constant itself, which no arithmetic has rounded on the way
    "table",  # it picks a row from `values[0]` to `values[1]`, and may be nothing else
    "rows",  # these values pick rows, and others are valid too
    "beyond table",  # the value after the last row of a table that only the candidate shows
    "typical",  # the graph standardises it, as if it lay between these values
    "quantised",  # a quantiser clips it to these values
    "mask",
    "additive mask",  # it becomes a huge penalty, and `values[0]` keeps a position
    "padding",  # it is tested for being equal to `values[0]`
    "size",  # it is a length, or decides how large a tensor is
    "decided",  # a score that is computed from it meets a threshold, or boxes are suppressed
    "silence",  # the graph takes a logarithm or a norm, which has a pole where it is all zeros
    "phase",  # a sine is taken of it, so that rounding decides the answer to a large value
    "integer",  # an integer, whose value the graph reads
    "hashed",  # as with ids and times, it is divided, multiplied, cut into bits or subtracted
    "large",  # an integer that may safely be tried at any size
]


class Use(NamedTuple):
    """One thing that a graph does with an input, or with one column of its last axis."""

    input: str
    kind: UseKind
    column: int = EVERY_COLUMN
    values: tuple[float, ...] = ()


class GraphUses(Artifact):
    """What one model's backend tells of its inputs."""

    uses: tuple[Use, ...] | None = None
    """None if the backend shows no graph."""
    narrows: dict[str, str] = field(default_factory=dict)
    computes_positions: bool = False
    """Whether it holds places along an axis as floats, to interpolate or to take their sines."""
    words: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """What it looks each text input up in."""
    draws: Draws | None = None
    pools: bool = False
    """Whether it has a pooling window, which a small input may not fill."""


@dataclass(frozen=True)
class InputPlan:
    """By the reference's names."""

    uses: tuple[Use, ...] = ()
    ranges: ValueRanges = field(default_factory=dict)
    conditions: tuple[SizeCondition, ...] = ()
    edges: tuple[SizeCondition, ...] = ()
    """Beyond these, the model's code takes another path."""
    largest_integer: int = 0
    lower_integers: tuple[int, ...] = ()
    """What to fall back to, where a sum overflows 32 bits. The domain then ends there."""
    rounds_thresholds: bool = False
    """Whether the graphs have thresholds, and the candidate too few digits to keep them."""
    words: dict[str, tuple[str, ...]] = field(default_factory=dict)
    may_be_random: bool = False
    """Whether a graph has a random operation. One repeated call may then agree by chance."""
    least_length: int = 0
    """Of the dynamic axes of the first made-up call, other than its batch."""

    def of_kind(self, *kinds: UseKind) -> list[Use]:
        return [use for use in self.uses if use.kind in kinds]


def for_reference(model: Model, seen: GraphUses, ranges: ValueRanges) -> InputPlan:
    """The plan that holds if the candidate adds nothing."""
    return for_pair(model, seen, model, seen, _own_names(model), ranges)


def expected(model: Model, seen: GraphUses, ranges: ValueRanges) -> InputPlan | None:
    """The plan that a candidate will most likely lead to. None where that cannot be told.

    A wrong guess costs only the time of a recording, since the check makes its own plan.
    """
    shown = seen
    if seen.uses is None:
        integers = (spec for spec in model.signature.inputs if spec.dtype in ("int32", "int64"))
        if not all(guesses := list(map(_likely_uses, integers))):
            return None
        shown = replace(seen, uses=tuple(use for uses in guesses for use in uses))
    return for_pair(model, seen, model, shown, _own_names(model), ranges)


def _own_names(model: Model) -> dict[str, str]:
    return {spec.name: spec.name for spec in model.signature.inputs}


def _likely_uses(spec: TensorSpec) -> list[Use]:
    """What a graph does with a mask, or with an index whose bounds are known."""
    if "mask" in spec.name.lower():
        return [Use(spec.name, "mask"), Use(spec.name, "padding", values=(0.0,))]
    return [Use(spec.name, "table", values=tuple(map(float, spec.bounds)))] if spec.bounds else []


def for_pair(
    reference: Model,
    ours: GraphUses,
    candidate: Model,
    theirs: GraphUses,
    names: Mapping[str, str],
    ranges: ValueRanges,
    *,
    has_real_inputs: bool = False,
) -> InputPlan:
    """`names` has the candidate's name for each input."""
    back = {their: our for our, their in names.items()}
    uses = set(ours.uses or ())
    for use in (u._replace(input=back[u.input]) for u in theirs.uses or () if u.input in back):
        # A wrong candidate must not keep the check from values that the reference takes.
        if use.kind == "table" and ours.uses is not None and use not in uses:
            use = use._replace(kind="rows")
        elif use.kind == "table" and ours.uses is None:
            uses.add(use._replace(kind="beyond table", values=(use.values[1] + 1,)))
        uses.add(use)
    unrounded = candidate.precision == "f32"
    if has_real_inputs:  # They show whether a float64 is a timestamp.
        floats = {spec.name for spec in reference.signature.inputs if "float" in spec.dtype}
        uses -= {use for use in uses if use.kind == "hashed" and use.input in floats}
    large = _may_be_large(uses, unrounded=unrounded)
    kept = {use for use in uses if use.kind not in ("integer", "hashed", "phase")} | large
    conditions = [
        replace(one, axes=tuple((back[name], axis) for name, axis in one.axes))
        for one in candidate.signature.conditions
    ]
    ranges = _by_input(reference, ranges)
    narrower = narrowed_types(reference, candidate, theirs.narrows, names)
    # Hashed ids and timestamps are often past 32 bits. Only the user can show that these are not.
    large_inputs = {use.input for use in large}
    hashed = {use.input for use in uses if use.kind == "hashed"} & large_inputs
    may_be_wide = not has_real_inputs and bool((hashed & narrower.keys()) - ranges.keys())
    top = INT64_TOP if hashed else _MILLISECONDS_TOP
    if "int32" in narrower.values() and not may_be_wide:
        top = INT32_TOP
    # Even adding one overflows at the very top. Ids and timestamps must be right up to there.
    dtypes = {spec.dtype for spec in reference.signature.inputs if spec.name in large_inputs}
    overflows = bool(large) and (top == INT32_TOP or (dtypes == {"int32"} and not hashed))
    lower = (2 * 10**9,) if hashed else (2 * 10**9, 10**8)
    return InputPlan(
        uses=tuple(sorted(kept)),
        ranges=ranges,
        conditions=tuple(dict.fromkeys([*reference.signature.conditions, *conditions])),
        largest_integer=top if large else 0,
        lower_integers=lower if overflows else (),
        rounds_thresholds=not unrounded
        and any(u.kind in ("exact threshold", "decided") for u in uses),
        words={back[name]: one for name, one in theirs.words.items() if name in back} | ours.words,
        may_be_random=bool(ours.draws or theirs.draws),
    )


def narrowed_types(
    reference: Model, candidate: Model, narrows: Mapping[str, str], names: Mapping[str, str]
) -> dict[str, str]:
    """The type that the candidate really gives each 64-bit input, where that has fewer bits."""
    theirs = {spec.name: narrows.get(spec.dtype, spec.dtype) for spec in candidate.signature.inputs}
    wide = (spec.name for spec in reference.signature.inputs if spec.dtype.endswith("64"))
    return {name: theirs[names[name]] for name in wide if not theirs[names[name]].endswith("64")}


def _may_be_large(uses: set[Use], *, unrounded: bool) -> set[Use]:
    """A huge size could exhaust the memory, and a huge feature overflows f16 for no fault."""

    columns: dict[tuple[str, UseKind], set[int]] = defaultdict(set)
    for use in uses:
        columns[use.input, use.kind].add(use.column)

    def has(use: Use, *kinds: UseKind) -> bool:
        found = [columns[use.input, kind] for kind in kinds]
        if use.column == EVERY_COLUMN:
            return any(found)
        return any(use.column in some or EVERY_COLUMN in some for some in found)

    hashed = {use for use in uses if use.kind == "hashed"}
    plain = {
        use for use in uses if use.kind == "integer" and unrounded and not has(use, "mask", "phase")
    }
    free = (use for use in hashed | plain if not has(use, "size", "table", "additive mask"))
    return {Use(use.input, "large", use.column) for use in free}


def _by_input(model: Model, ranges: ValueRanges) -> ValueRanges:
    specs = {spec.name.removesuffix(":0"): spec for spec in model.signature.inputs}
    found = {}
    for name, ends in ranges.items():
        if (spec := specs.get(name.removesuffix(":0"))) is None:
            raise InputError(f"The model has no input '{name}' for --range. {suggest(name, specs)}")
        if spec.dtype == "string" or "complex" in spec.dtype:
            raise InputError(f"The model takes {spec}, which has no range. Leave that --range out.")
        found[spec.name] = ends
    return found
