"""Calls with the values that the graphs single out: tables' rows, thresholds, large integers."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np

from convpipe import Tensors
from convpipe_checks.arrays import Array, is_float
from convpipe_checks.validate.input_plan import EVERY_COLUMN, INT32_TOP, Use
from convpipe_checks.validate.inputs import ordinary, sizes
from convpipe_checks.validate.inputs.sizes import Sizes
from convpipe_checks.validate.inputs.trials import Budget, Trials, elements, sizes_of
from convpipe_checks.validate.inputs.value_limits import column_of

Queues: TypeAlias = dict[tuple[str, int], Array]
"""The values still to be tried, by input and column. NaN leaves a place as it is."""

_SECONDS = 1.0
_MOST_CALLS = 48
_MOST_ELEMENTS = 1 << 22
_MOST_ROWS = 1 << 16
_BATCHES = (8, 64, 256)
_REPEATS = 3
_LARGE = {
    "integers of 8 digits": (1 << 24, 10**8),
    "integers of 9 and 10 digits": (10**8, 2 * 10**9),
    "integers like timestamps": (1_790_000_000, 1_790_100_000),
    "the largest 32-bit integers": (INT32_TOP - 99, INT32_TOP),
    "integers of 13 digits": (10**12, 2 * 10**12),
    "integers of 18 digits": (10**17, 10**18),
}


def add_table_rows(trials: Trials) -> None:
    uses = trials.plan.of_kind("table", "rows")
    uses += [
        Use(s.name, "table", values=s.bounds or ())
        for s in trials.specs
        if _is_index(trials, s.name)
    ]
    rows = _queues(trials, ((use, _rows(trials, *use.values)) for use in uses), shuffled=False)
    _cover(trials, rows, "tables' rows")
    # Among many others, a row may move the answer too little to show.
    crowded = {key: queue for key, queue in rows.items() if _places_in_a_sample(trials, *key) > 1}
    _cover(trials, crowded, "one row of a table in each sample", whole_samples=True)
    for use in trials.plan.of_kind("beyond table"):
        inputs, limit = ordinary.unpadded(trials, trials.base), trials.limits[use.input].stated
        if limit.low <= use.values[0] <= limit.high:
            column_of(inputs[use.input], use.column).flat[:1] = use.values[0]
            trials.keep(inputs, "a row after the candidate's last")


def add_thresholds(trials: Trials) -> None:
    near = [(use, np.array(use.values)) for use in trials.plan.of_kind("threshold")]
    on = [(use, np.array(use.values)) for use in trials.plan.of_kind("exact threshold")]
    # A rounded constant would move the threshold by rights.
    safe = [(use, values) for use, values in on if _survives_rounding(values[0])]
    others = [(use, values) for use, values in on if not _survives_rounding(values[0])]
    exact, near = (safe, near + others) if trials.plan.rounds_thresholds else (on, near)
    _cover(trials, _queues(trials, exact), "on the graph's thresholds", exact=True)
    _cover(trials, _queues(trials, near), "around the graph's thresholds")


def add_large_integers(trials: Trials) -> None:
    for label, (low, high) in _LARGE.items():
        _try_integers(trials, label, low, min(high, trials.plan.largest_integer))


def add_silence(trials: Trials) -> None:
    names = {use.input for use in trials.plan.of_kind("silence")}
    for label, share in (("all zeros", 0), ("very faint", 1e-4)) if names else ():
        inputs = ordinary.unpadded(trials, trials.smallest)
        for name in names - {spec.name for spec in ordinary.masks(trials)}:
            inputs[name] *= share
        trials.keep(trials.confined(inputs), label)


def _try_integers(trials: Trials, label: str, low: int, high: int) -> None:
    def fits(use: Use) -> bool:
        limit = trials.limits[use.input].of(use.column)
        is_beyond_floats = low > INT32_TOP and is_float(trials.limits[use.input].spec.dtype)
        return max(low, limit.low) <= min(high, limit.high) and not is_beyond_floats

    def keep(uses: Iterable[Use]) -> bool:
        inputs = ordinary.unpadded(trials, trials.base)
        for use in uses:
            part, limit = column_of(inputs[use.input], use.column), trials.limits[use.input]
            least, most = max(low, limit.stated.low), min(high, limit.stated.high)
            part[...] = trials.rng.integers(int(least), int(most), part.shape, endpoint=True)
            part.flat[:1] = most
        return trials.keep(trials.confined(inputs), label)

    uses = list(filter(fits, trials.plan.of_kind("large")))
    if uses and not keep(uses) and len(uses) > 1:
        for use in uses[:_MOST_CALLS]:
            keep([use])


def _is_index(trials: Trials, name: str) -> bool:
    """Whether only its signature says so, and no graph."""
    known = any(use.input == name for use in trials.plan.of_kind("table", "rows"))
    spec = trials.limits[name].spec
    is_mask = "mask" in name.lower() and spec.bounds == (0, 1)  # A row of zeros has no answer.
    return bool(spec.bounds) and not known and not is_mask


def _survives_rounding(value: float) -> bool:
    return abs(value) < 65504 and float(np.float16(value)) == value


def _rows(trials: Trials, low: float, high: float) -> Array:
    """The ends come first, since a large table is not covered whole."""
    first, last = math.ceil(low), math.floor(high)
    count = max(last - first + 1, 0)
    rest = first + trials.rng.choice(count, min(count, _MOST_ROWS), replace=False)
    ends = [row for step in range(min(count, 4)) for row in (last - step, first + step)]
    return np.array([*ends, *rest], float)


def _places_in_a_sample(trials: Trials, name: str, column: int) -> int:
    return math.prod(trials.base[name][1 : None if column == EVERY_COLUMN else -1])


def _queues(
    trials: Trials, wanted: Iterable[tuple[Use, Array]], *, shuffled: bool = True
) -> Queues:
    gathered: dict[tuple[str, int], list[float]] = defaultdict(list)
    queues = {}
    for use, values in wanted:
        if trials.calls[0].inputs[use.input].dtype.kind != "f":
            values = np.stack([np.floor(values), np.ceil(values)], 1).ravel()
        limit = trials.limits[use.input].of(use.column)
        gathered[use.input, use.column] += [v for v in values if limit.low <= v <= limit.high]
    for key, points in gathered.items():
        queue = np.array(list(dict.fromkeys(points)))
        if shuffled and queue.size:
            # Each value comes several times, among ordinary ones, since others can mask its effect.
            again = np.concatenate(
                [np.tile(queue, _REPEATS), np.full(queue.size * _REPEATS, np.nan)]
            )
            queue = np.concatenate([trials.rng.permutation(queue), trials.rng.permutation(again)])
        if queue.size:
            queues[key] = queue
    return queues


def _cover(
    trials: Trials, queues: Queues, label: str, *, whole_samples: bool = False, exact: bool = False
) -> None:
    """Make calls until every queue has had its turn, or the budget is spent."""
    done, total = dict.fromkeys(queues, 0), 0
    for size in _growing(trials, Budget(trials, _SECONDS)) if queues else ():
        inputs = ordinary.unpadded(trials, size)
        for key, queue in queues.items():
            part = column_of(inputs[key[0]], key[1])
            shape = (len(part), *[1] * (part.ndim - 1)) if whole_samples else part.shape
            turn = np.arange(done[key], done[key] + math.prod(shape))
            values = queue.take(turn, mode="wrap").reshape(shape)
            part[...] = np.where(np.isnan(values), part, values)
            done[key] += turn.size
        _keep_in_parts(trials, trials.confined(inputs), label, exact=exact, splits=3)
        total += elements(size) + elements(sizes_of(trials.calls[-1].outputs))
        if total > _MOST_ELEMENTS or all(done[key] >= len(queues[key]) for key in queues):
            return


def _growing(trials: Trials, budget: Budget) -> Iterator[Sizes]:
    """The sizes of each call: the first in any case, and then ever larger batches."""
    size = trials.smallest
    axes = sizes.dynamic_axes(trials.specs, size)
    larger = [s for batch in _BATCHES for s in sizes.with_batch(size, axes, batch)]
    if len({elements(sizes_of(call.inputs)) for call in trials.calls}) == 1:
        larger = []
    for _ in range(_MOST_CALLS):
        before = len(trials.calls)
        yield size
        if len(trials.calls) == before:
            size, larger = trials.smallest, []
        if larger and budget.allows(larger[0]):
            size = larger.pop(0)
        elif not budget.allows(size):
            return


def _keep_in_parts(
    trials: Trials, inputs: Tensors, label: str, *, exact: bool, splits: int
) -> None:
    """One value that the reference refuses should not cost a whole batch."""
    if trials.keep(inputs, label, exact=exact) or not splits:
        return
    batched = [spec.name for spec in trials.specs if spec.shape and spec.shape[0] is None]
    if batched and (half := len(inputs[batched[0]]) // 2):
        for rows in (slice(half), slice(half, None)):
            part = inputs | {name: inputs[name][rows] for name in batched}
            _keep_in_parts(trials, part, label, exact=exact, splits=splits - 1)
