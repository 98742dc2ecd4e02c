"""Find the sizes at which an export does what the model's code does."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from convpipe import SizeCondition
from convpipe_tensorflow.sizes.comparison import Axis, Comparison, Outcome, Sizes

_STARTS = (8, 32, 224, 240, 1024, 4096, 16000, 4)
"""Sizes to set out from. Some models need a large one, or a multiple of their stride."""
_LARGEST_BATCH = 2**12
_LARGEST = (2**21, 2**14, 2**11)
"""How far to look with one, two, and more open axes in an input, besides the batch."""
_MANY_CONSTANTS = 2**17
"""Once the code builds this many values for a size, a larger one could fill the memory."""
_GROWTH = 8
_STEPS_TO_A_REJECTION = 4


def conditions(comparison: Comparison, axes: Sequence[Axis]) -> tuple[SizeCondition, ...] | None:
    """Bounds within which the export holds, or None if it holds at no size that was tried."""
    start = next(
        (s for s in _starts(axes) if comparison.structure(s) is not Outcome.REJECTED), None
    )
    if start is None or _is_uniform(comparison, start):
        return ()
    start = next((s for s in _starts(axes) if comparison.outcome(s) is Outcome.SAME), None)
    if start is None:
        return None
    region = _Region(comparison, start)
    inner = tuple(axis for axis in axes if axis[1])
    singles = [(axis,) for axis in inner]
    for together in dict.fromkeys([*singles, *_by_position(axes), inner, tuple(axes)]):
        if together and region.find_step(together):
            region.find_low(together)
            region.find_high(together)
    return tuple(region.conditions())


def _starts(axes: Sequence[Axis]) -> Iterator[Sizes]:
    """A first axis is a batch, as a rule. But it may be the length of a signal."""
    for batch in (2, 1, None):
        for size in _STARTS:
            yield {axis: size if axis[1] else batch or size for axis in axes}


def _by_position(axes: Sequence[Axis]) -> list[tuple[Axis, ...]]:
    """The same axis of several inputs often must have one size."""
    positions = sorted({position for _, position in axes})
    return [tuple(axis for axis in axes if axis[1] == position) for position in positions]


def _largest(axis: Axis, start: Sizes) -> int:
    inner = sum(name == axis[0] and position > 0 for name, position in start)
    if not axis[1] and any(position for _, position in start):
        return _LARGEST_BATCH
    return _LARGEST[min(max(inner, 1), len(_LARGEST)) - 1]


def _is_uniform(comparison: Comparison, start: Sizes) -> bool:
    """A few traces clear the code that reads a size and decides nothing by it."""
    usual = comparison.structure(start)
    inner = [axis for axis in start if axis[1]]

    def grown(axes: Sequence[Axis], size: Callable[[Axis], int]) -> Sizes:
        return {**start, **{axis: max(size(axis) // start[axis], 2) * start[axis] for axis in axes}}

    small: list[Sizes] = [dict.fromkeys(start, 1), {axis: n + 1 for axis, n in start.items()}]
    small += [grown([axis], lambda _: 0) for axis in inner if len(dict(inner)) > 1]
    if isinstance(usual, Outcome) or any(
        comparison.structure(sizes) not in (usual, Outcome.REJECTED) for sizes in small
    ):
        return False
    first = [axis for axis in start if not axis[1]]
    large = [grown(axes, lambda _: 512) for axes in _by_position(inner) or [tuple(start)]]
    large += [grown(axes, partial(_largest, start=start)) for axes in (inner, first) if axes]
    return all(
        comparison.structure(sizes) == usual
        and comparison.constants(sizes) == comparison.constants(start)
        for sizes in large
    )


@dataclass
class _Region:
    """A box of sizes around `start`, which shrinks as sizes turn up at which the export differs."""

    comparison: Comparison
    start: Sizes
    low: dict[Axis, int] = field(default_factory=dict)
    high: dict[Axis, int] = field(default_factory=dict)
    steps: dict[Axis, int] = field(default_factory=dict)
    """Only multiples of these are tried."""
    multiples: set[Axis] = field(default_factory=set)
    """The axes on which the model takes other sizes too, but the export differs there."""

    def find_step(self, axes: Sequence[Axis]) -> bool:
        """Look for the nearest larger size that holds. False if these axes cannot vary alone."""
        if all(axis in self.steps for axis in axes):
            return True
        size, outcomes = max(self.start[axis] for axis in axes), set()
        for step in (step for step in range(1, min(size, 256) + 1) if size % step == 0):
            outcome = self.comparison.outcome({**self.start, **dict.fromkeys(axes, size + step)})
            if outcome is Outcome.SAME:
                self.steps |= dict.fromkeys(axes, step)
                self.multiples |= set(axes) if Outcome.DIFFERENT in outcomes else set()
                return True
            outcomes.add(outcome)
        return Outcome.DIFFERENT in outcomes

    def find_low(self, axes: Sequence[Axis]) -> None:
        at = partial(self._at, axes, min)
        if (size := self._edge(at, max(self.start[axis] for axis in axes), 1)) is not None:
            self.low |= {axis: at(size)[axis] for axis in axes}

    def find_high(self, axes: Sequence[Axis]) -> None:
        at, comparison = partial(self._at, axes, max), self.comparison
        size, most = min(self.start[a] for a in axes), max(_largest(a, self.start) for a in axes)
        while size < most:
            if comparison.constants(at(size)) > comparison.constants(self.start) + _MANY_CONSTANTS:
                return
            larger = size * _GROWTH + 1 - size % 2  # Odd and even in turn.
            if comparison.outcome(at(larger)) is not Outcome.SAME:
                if (edge := self._edge(at, size, larger)) is not None:
                    self.high |= {axis: at(edge)[axis] for axis in axes}
                return
            size = larger

    def conditions(self) -> Iterator[SizeCondition]:
        for axis in self.start:
            if axis in self.low or axis in self.high:
                yield SizeCondition.bound(*axis, low=self.low.get(axis), high=self.high.get(axis))
            if axis in self.multiples:
                yield SizeCondition(f"s0 % {self.steps[axis]} == 0", (axis,))

    def _at(self, axes: Sequence[Axis], side: Callable[[int, int], int], size: int) -> Sizes:
        """The nearest sizes within the box, on one side of the start."""
        sizes = dict(self.start)
        for axis in axes:
            step, most = self.steps.get(axis, 1), self.high.get(axis, _largest(axis, self.start))
            nearest = max(min(size, most) // step * step, step, self.low.get(axis, 1))
            sizes[axis] = side(nearest, self.start[axis])
        return sizes

    def _edge(self, at: Callable[[int], Sizes], good: int, far: int) -> int | None:
        """Bisect for the last size that holds. None if the model itself ends there."""
        beyond, tries = self.comparison.outcome(at(far)), 0
        while beyond is not Outcome.SAME and abs(far - good) > 1:
            if beyond is Outcome.REJECTED and (tries := tries + 1) > _STEPS_TO_A_REJECTION:
                break
            middle = (good + far) // 2
            if (outcome := self.comparison.outcome(at(middle))) is Outcome.SAME:
                good = middle
            else:
                far, beyond = middle, beyond if outcome is Outcome.REJECTED else outcome
        return good if beyond is Outcome.DIFFERENT else None
