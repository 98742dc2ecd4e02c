"""Read from a graph what it does with its inputs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from convpipe import Graph, Operation, Shape, TensorSpec
from convpipe_checks.arrays import Array
from convpipe_checks.validate.input_plan import EVERY_COLUMN, Use, UseKind
from convpipe_checks.validate.inputs import lanes
from convpipe_checks.validate.inputs.lanes import Lane, Trail

_COMPARISONS = {"Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Bucketize"}
_LOGIC = {"Not", "And", "Or", "Xor"}
_TREES = {"TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"}
_MOST_KEYS, _MOST_SPLITS = 256, 64
"""How many to try of a table that an input is searched in, and of the splits on one column."""
_SIDES = (1e-3, 5e-2, 0.5)
"""How far from a threshold to try, as a share of it."""
_HUGE_PENALTY = 1e3
_NO_BOUND = 1e15
"""A larger constant stands for "no bound", unless it is a table's key."""
_EPOCH, _AN_HOUR = 1 << 24, 3600
_POLES = {"Log", "Reciprocal", "ReduceL2", "LpNormalization", "NormalizeL2"}
_PHASES = dict.fromkeys(["Sin", "Cos", "Tan"], slice(None))
_SIZE_OPERANDS = {
    **dict.fromkeys(["Range", "ConstantOfShape", "Loop", "If", "Scan"], slice(None)),
    **dict.fromkeys([*lanes.MOVES, "TopK", "Resize", "ReverseSequence"], slice(1, None)),
    **dict.fromkeys(["Slice", "StridedSlice", "Split"], slice(1, None)),
    **dict.fromkeys(["Gather", "GatherND", "GatherElements", "OneHot"], slice(1, 2)),
    **dict.fromkeys(["LSTM", "GRU", "RNN", "NonMaxSuppression"], slice(2, None)),
}


def read(graph: Graph, specs: Sequence[TensorSpec]) -> tuple[Use, ...]:
    constants = {n: v for n, v in graph.constants.items() if v.dtype.kind not in "OSUc"}
    tables: dict[str, Shape] = {name: value.shape for name, value in constants.items()}
    trails = {spec.name: lanes.start(spec) for spec in specs if spec.dtype != "string"}
    widths = {name: len(trail.lanes) for name, trail in trails.items()}
    wide = {spec.name for spec in specs if spec.dtype.endswith(("int32", "int64"))}
    flat = {spec.name for spec in specs if spec.shape is not None and len(spec.shape) <= 3}
    found: list[Use] = []
    # For what is picked from a constant vector, as in a binary search: values that it may have.
    entries: dict[str, Array] = {}
    for op in graph.operations:
        if op.inputs and op.inputs[0] in constants and not any(n in trails for n in op.inputs):
            _pass_on(op, constants, tables)
            stored = constants[op.inputs[0]]
            if op.kind == "Gather" and stored.ndim == 1 and op.inputs[1] not in constants:
                entries[op.outputs[0]] = lanes.spread_over(stored, _MOST_KEYS)
        elif op.kind not in ("Shape", "Size") and any(name in trails for name in op.inputs):
            onward = lanes.follow(op, trails, constants)
            for place, trail in ((i, trails[n]) for i, n in enumerate(op.inputs) if n in trails):
                found += _uses_by(op, place, trail, constants, trails)
                found += _as_a_key(op, trail, constants, entries)
                found += _as_an_index(op, place, trail, constants, tables)
                ended = [] if onward else trail.lanes
                found += [_use(lane, "integer") for lane in ended if lane.input in wide]
                found += _typical(lane for lane in ended if lane.input in flat)
            trails |= zip(op.outputs, onward, strict=False)
    read_on = {name for op in graph.operations for name in op.inputs}
    outputs = (lane for name, one in trails.items() if name not in read_on for lane in one.lanes)
    found += (_use(lane, "integer") for lane in outputs if lane.input in wide and lane.steps)
    found += (Use(name, "size") for name in _reaching(_SIZE_OPERANDS, graph, constants, specs))
    found += (Use(name, "phase") for name in _reaching(_PHASES, graph, constants, specs))
    signals = [spec for spec in specs if spec.shape is None or len(spec.shape) > 1]
    floats = [spec.name for spec in signals if spec.dtype.startswith("float")]
    if any(_decides(op, trails, constants) for op in graph.operations):
        pixels = [spec.name for spec in signals if spec.dtype == "uint8"]
        found += (Use(name, "decided") for name in floats + pixels)
    if any(op.kind in _POLES and op.inputs[0] not in constants for op in graph.operations):
        found += (Use(name, "silence") for name in floats)
    wide |= {spec.name for spec in specs if spec.dtype == "float64"}
    usable = (
        use
        for use in found
        if all(map(math.isfinite, use.values)) and (use.kind != "hashed" or use.input in wide)
    )
    return _merged(usable, widths)


def computes_positions(graph: Graph) -> bool:
    return any(op.kind in (*_PHASES, "Resize", "GridSample") for op in graph.operations)


def _decides(op: Operation, trails: Mapping[str, Trail], constants: Mapping[str, Array]) -> bool:
    """Whether it holds something deep in the graph to a threshold. A test of a sign is none."""
    if op.kind in _COMPARISONS - {"Equal"} and not any(name in trails for name in op.inputs):
        fixed = [constants[name] for name in op.inputs if name in constants]
        return len(fixed) == 1 and fixed[0].dtype.kind == "f" and bool(fixed[0].any())
    return "NonMaxSuppression" in op.kind or op.kind in ("DetectionOutput", "MulticlassNms")


def _pass_on(op: Operation, constants: dict[str, Array], tables: dict[str, Shape]) -> None:
    """Follow a constant through a cast, a reshape or a dequantisation."""
    source, result = op.inputs[0], op.outputs[0]
    if op.kind in lanes.MOVES | {"Identity", "Cast", "CastLike"}:
        constants[result] = constants[source].T if op.kind == "Transpose" else constants[source]
    elif op.kind in lanes.KEEPS | {"Mul", "Sub"} and all(n in constants for n in op.inputs if n):
        constants[result] = np.broadcast_to(np.nan, constants[source].shape)
    if result in constants and source in tables and op.kind not in lanes.MOVES - {"Transpose"}:
        tables[result] = constants[result].shape


def _uses_by(
    op: Operation,
    place: int,
    trail: Trail,
    constants: Mapping[str, Array],
    trails: Mapping[str, Trail],
) -> Iterator[Use]:
    others = [name for index, name in enumerate(op.inputs) if index != place and name]
    fixed = [constants[name] for name in others if name in constants]
    to = op.attributes.get("to", "") if op.kind == "Cast" else ""
    if op.kind in _COMPARISONS | lanes.CLIPS:
        fixed += [np.array(op.attributes[end]) for end in ("min", "max") if end in op.attributes]
        for lane, value in (pair for constant in fixed for pair in trail.paired_with(constant)):
            yield from _around(lane, value, trail.integer, exact=op.kind in _COMPARISONS)
            if op.kind == "Equal" and fixed[0].size == 1 and not lane.steps:
                yield _use(lane, "padding", value)
        if op.kind in _COMPARISONS and trail.integer and not fixed and others[0] not in trails:
            yield from (_use(lane, "size") for lane in trail.lanes)
    elif op.kind in _TREES and trail.aligned:
        yield from _by_trees(op, trail)
    elif op.kind in lanes.ROUNDS or ("int" in to and not trail.integer):
        for lane in trail.lanes:
            for step in (0.5, 1.5, 2.5, -0.5) if op.kind == "Round" else (1, 2, 3, -1):
                yield from _around(lane, step, integer=False, exact=True)
    elif op.kind in ("QuantizeLinear", "FakeQuantize") and not place and len(fixed) == len(others):
        yield from (
            _use(lane, "quantised", *_quantised_range(op, fixed))
            for lane in trail.lanes
            if not lane.partial
        )
    elif op.kind == "BatchNormalization" and trail.rank == 2 and trail.aligned and len(fixed) == 4:
        for lane, mean, variance in zip(trail.lanes, fixed[2].flat, fixed[3].flat, strict=False):
            yield _use(lane, "typical", mean - 2 * variance**0.5, mean + 2 * variance**0.5)
    elif op.kind in _LOGIC or to == "bool" or (op.kind == "Where" and not place):
        yield from (_use(lane, "mask") for lane in trail.lanes)
        yield from (_use(lane, "padding", 0) for lane in trail.lanes if to and not lane.steps)
    elif op.kind == "Mul" and others and not fixed and (trail.integer or trail.reshaped):
        yield from (_use(lane, "mask") for lane in trail.lanes)
    elif op.kind.startswith("Bit") or (op.kind == "Mod" and not fixed):
        yield from (_use(lane, "hashed") for lane in trail.lanes)
    elif op.kind == "Sub" and trail.integer and others[0] in trails:
        taken = {(lane.input, lane.column) for lane in trails[others[0]].lanes}
        apart = (lane for lane in trail.lanes if (lane.input, lane.column) not in taken)
        yield from (_use(lane, "hashed") for lane in apart)
    elif op.kind in ("Add", "Sub", "Mul", "Div", "Mod") and fixed:
        for lane, value in trail.paired_with(fixed[0]):
            yield from _in_arithmetic(op.kind, lane, value, trail.integer)


def _by_trees(op: Operation, trail: Trail) -> Iterator[Use]:
    """A value on each split, and one between each two of a column, and beyond its outermost."""
    given = op.attributes
    stored = ("nodes_values", "nodes_values_as_tensor", "nodes_splits")
    splits = np.asarray(next((given[name] for name in stored if name in given), ()), float)
    counts = np.isfinite(splits) & (np.asarray(given["nodes_modes"]).astype(str) != "LEAF")
    features, splits = np.array(given["nodes_featureids"])[counts], splits[counts]
    for column, lane in enumerate(trail.lanes):
        if not (own := np.unique(splits[features == column])).size:
            continue
        margin = np.ptp(own) / len(own) or abs(own[0]) or 1
        middles = (own[:-1] + own[1:]) / 2
        # Between two splits that nearly coincide, rounding would choose the branch.
        middles = middles[np.diff(own) > _SIDES[0] * np.ptp(own)]
        between = np.array([own[0] - margin, *middles, own[-1] + margin])
        yield _use(lane, "threshold", *lanes.spread_over(between, _MOST_SPLITS))
        for split in () if lane.steps else lanes.spread_over(own, _MOST_SPLITS):
            yield _use(lane, "exact threshold", split)


def _as_a_key(
    op: Operation, trail: Trail, constants: Mapping[str, Array], entries: Mapping[str, Array]
) -> Iterator[Use]:
    """Where it is searched for in a table, made-up values would miss all the keys."""
    for name in op.inputs if op.kind in _COMPARISONS else ():
        keys = entries.get(name, constants.get(name, np.zeros(0)))
        if name in entries:
            for lane, key in trail.paired_with(keys[:, None]):
                yield from _around(lane, key, trail.integer, exact=True)
        if op.kind == "Equal" and trail.integer and keys.size > 1 and keys.max() > _NO_BOUND:
            yield from (_use(lane, "threshold", keys.max()) for lane in trail.lanes)


def _in_arithmetic(kind: str, lane: Lane, constant: float, integer: bool) -> Iterator[Use]:
    size = abs(constant)
    if kind == "Mod" or (kind == "Div" and integer):
        if integer or size >= _AN_HOUR:  # A float's smaller remainder may be an angle's.
            yield _use(lane, "hashed")
        yield _use(lane, "rows", 0, size - 1)
        for multiple in (1, 2, -1):
            yield from _around(lane, multiple * size, integer, exact=False)
    elif kind == "Mul" and size >= _HUGE_PENALTY:
        kept, masked = lane.undo(0), lane.undo(-size / constant)
        if {kept, masked} == {0, 1}:
            yield Use(lane.input, "additive mask", lane.column, (abs(kept),))
    if kind == "Mul" and integer and size > 1:
        yield _use(lane, "hashed")
    if kind in ("Add", "Sub") and integer and size >= _EPOCH:
        yield _use(lane, "hashed")
        since = constant if kind == "Sub" else -constant
        yield _use(lane, "threshold", *(since + later for later in (0, 1, 59, 3601, 86399)))


def _around(lane: Lane, value: float, integer: bool, *, exact: bool) -> Iterator[Use]:
    if abs(value) > _NO_BOUND:
        return
    steps = [1.0] if integer else [share * (abs(value) or 1) for share in _SIDES]
    if exact and not lane.steps:
        yield _use(lane, "exact threshold", value)
    for point in (value, *(value + sign * step for step in steps for sign in (-1, 1))):
        if point != value or not exact or lane.steps:
            yield _use(lane, "threshold", point)


def _as_an_index(
    op: Operation,
    place: int,
    trail: Trail,
    constants: Mapping[str, Array],
    tables: Mapping[str, Shape],
) -> Iterator[Use]:
    if op.kind == "OneHot" and not place and op.inputs[1] in constants:
        depth = constants[op.inputs[1]].item()
        yield from (_use(lane, "rows", 0, depth - 1) for lane in trail.lanes)
    elif op.kind == "Gather" and place == 1 and (shape := tables.get(op.inputs[0])):
        last = (shape[op.attributes.get("axis", 0)] or 0) - 1
        for lane in trail.lanes:
            yield _use(lane, "rows" if lane.clipped or lane.partial else "table", 0, last)


def _quantised_range(op: Operation, operands: Sequence[Array]) -> tuple[float, float]:
    if op.kind == "FakeQuantize":
        return float(operands[0].min()), float(operands[1].max())
    zero = operands[1] if operands[1:] else np.zeros((), np.uint8)
    if zero.dtype.kind not in "iu":
        return math.nan, math.nan
    ends = np.iinfo(zero.dtype)
    low, high = (operands[0] * (end - zero.astype(float)) for end in (ends.min, ends.max))
    return float(low.min()), float(high.max())


def _typical(ended: Iterable[Lane]) -> list[Use]:
    return [_use(lane, "typical", -2, 2) for lane in ended if lane.standardised]


def _use(lane: Lane, kind: UseKind, *values: float) -> Use:
    return Use(lane.input, kind, lane.column, tuple(sorted(float(lane.undo(v)) for v in values)))


def _reaching(
    operands: Mapping[str, slice],
    graph: Graph,
    constants: Mapping[str, Array],
    specs: Sequence[TensorSpec],
) -> set[str]:
    """The integer inputs whose values reach these operands of these operations."""
    behind = {spec.name: {spec.name} for spec in specs if "int" in spec.dtype}
    found: set[str] = set()
    for op in graph.operations:
        if op.kind in ("Shape", "Size") or (op.kind == "Gather" and op.inputs[0] in constants):
            continue
        for name in op.inputs[operands.get(op.kind, slice(0))]:
            found |= behind.get(name, set())
        if reached := {name for operand in op.inputs for name in behind.get(operand, ())}:
            behind |= dict.fromkeys(op.outputs, reached)
    return found


def _merged(uses: Iterable[Use], widths: Mapping[str, int]) -> tuple[Use, ...]:
    """What holds for each column is said once."""
    columns = defaultdict(set)
    for use in uses:
        columns[use._replace(column=EVERY_COLUMN)].add(use.column)
    return tuple(
        sorted(
            use._replace(column=column)
            for use, some in columns.items()
            for column in ([EVERY_COLUMN] if len(some) == widths[use.input] else some)
        )
    )
