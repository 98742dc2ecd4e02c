"""Try each dynamic axis long, as far as the reference and a budget allow."""

from collections.abc import Sequence
from itertools import islice

from convpipe_checks.validate.inputs import ordinary, sizes
from convpipe_checks.validate.inputs.sizes import Axis, Sizes
from convpipe_checks.validate.inputs.trials import Budget, Trials
from convpipe_checks.validate.recorded_calls import RecordedCall

_SECONDS_FOR_LENGTHS, _SECONDS_FOR_THE_BATCH = 1.5, 0.5
LONG, _LONG_BATCH = 2048, 64
_TIMES_THE_EXAMPLE = 16
_MOST_BEYOND_AN_EDGE, _TRIES_BEYOND_AN_EDGE = 1 << 21, 6


def add_calls(trials: Trials) -> None:
    start = trials.smallest
    axes = [axis for axis in sizes.dynamic_axes(trials.specs, start) if trials.took_two_sizes(axis)]
    batch = sizes.batch_axes(start, axes)
    inner = [axis for axis in axes if axis not in batch]
    # Inputs often share an axis, as ids and their mask do. An image also grows both ways at once.
    groups = [[a for a in inner if a[1] == index] for index in sorted({a[1] for a in inner})]
    groups += [inner] if len(groups) > 1 else []
    for group in groups:
        budget = Budget(trials, _SECONDS_FOR_LENGTHS / len(groups))
        if not lengthen(trials, start, group, budget, LONG) and len(group) > 1:
            for axis in group:
                lengthen(trials, start, [axis], budget, LONG)
    if batch:
        # The only axis of an input may well be time.
        goal = LONG if all(len(size) == 1 for size in start.values()) else _LONG_BATCH
        # Batches of 2 and 3 have been tried.
        if all(start[name][axis] == 1 for name, axis in batch):
            start = sizes.changed(start, batch, lambda size, axis: 4)
        lengthen(trials, start, batch, Budget(trials, _SECONDS_FOR_THE_BATCH), goal)


def add_calls_beyond_edges(trials: Trials) -> None:
    """Two calls on each other path of the model's code, unless they would be huge."""
    for edge in trials.plan.edges:
        found = sizes.outside(edge, trials.specs, trials.smallest, _MOST_BEYOND_AN_EDGE)
        distinct = {tuple(size.items()): size for size in found}.values()
        calls = (
            trials.answered(ordinary.unpadded(trials, size), f"sizes outside {edge}")
            for size in islice(distinct, _TRIES_BEYOND_AN_EDGE)
        )
        trials.calls += list(islice(filter(None, calls), 2))


def lengthen(
    trials: Trials, start: Sizes, group: Sequence[Axis], budget: Budget, goal: int
) -> bool:
    """Grow these axes in proportion. Returns whether the reference took any longer call."""
    first = max(start[group[0][0]][group[0][1]], 1)

    def at(length: int) -> Sizes:
        return sizes.changed(start, group, lambda size, axis: size * length // first)

    def attempt(length: int) -> RecordedCall | None:
        label = "a long axis" if group[0][1] else "a large batch"
        return trials.answered(ordinary.unpadded(trials, at(length)), label)

    taken, refused = first, 0
    while taken < max(goal, _TIMES_THE_EXAMPLE * first) and not refused:
        longer = next((n for n in (4 * taken, 2 * taken) if budget.allows(at(n))), None)
        if longer is None:
            break
        if call := attempt(longer):
            trials.calls.append(call)
            taken = longer
        else:
            refused = longer
    # The longest that it takes reaches the last row of a table of positions.
    longest = None
    while refused - taken > 1 and budget.allows(at(middle := _roundest_between(taken, refused))):
        if call := attempt(middle):
            taken, longest = middle, call
        else:
            refused = middle
    trials.calls += [longest] if longest else []
    return taken > first


def _roundest_between(low: int, high: int) -> int:
    """Limits tend to be multiples of a large power of two, so that few calls succeed in vain."""
    step = 1 << high.bit_length()
    while (middle := (low // step + 1) * step) >= high:
        step //= 2
    return middle
