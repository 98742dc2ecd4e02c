"""Vary the axes of one name together, and apart from all others.

Names are only hints: exporters give tied axes two names, and one name to axes that differ. So
these calls come on top of the others, and the reference may refuse them.
"""

from collections.abc import Sequence
from itertools import combinations

from convpipe_checks.validate.inputs import long_axes, ordinary, sizes
from convpipe_checks.validate.inputs.sizes import Axis, Sizes
from convpipe_checks.validate.inputs.trials import Budget, Trials, elements, sizes_of

_SECONDS_FOR_LENGTHS = 1.0
_GROWTHS = (lambda size, axis: size + 3, lambda size, axis: size * 2)


def add_calls(trials: Trials) -> None:
    groups = _groups(trials)
    if not groups or not (start := _start(trials, list(groups.values()))):
        return
    lone = {}
    for title, group in groups.items():
        guesses = (sizes.changed(start, group, growth) for growth in _GROWTHS)
        if _has_varied_alone(trials, group) or any(_keep(trials, s, title) for s in guesses):
            lone[title] = group
    for title, group in lone.items():
        # The other calls go by an axis's number, which says too little of these.
        if len({index for _, index in group}) > 1:
            name, index = group[0]
            if any(i == 0 for _, i in group) and all(s[name][index] > 1 for s in _taken(trials)):
                _keep(trials, sizes.changed(start, group, lambda size, axis: 1), title)
            budget = Budget(trials, _SECONDS_FOR_LENGTHS / len(lone))
            long_axes.lengthen(trials, start, group, budget, long_axes.LONG)


def _start(trials: Trials, groups: Sequence[Sequence[Axis]]) -> Sizes | None:
    """Sizes that the reference takes, which keep to the names if any do.

    No axis has size one: beside that, a tied axis could grow unnoticed, by broadcasting.
    """
    axes = sizes.dynamic_axes(trials.specs, trials.base)
    taken = [size for size in _taken(trials) if all(size[name][i] > 1 for name, i in axes)]
    for size in (taken := sorted(taken, key=elements)):
        if all(len({size[name][i] for name, i in group}) == 1 for group in groups):
            return size
    even = sizes.changed(trials.base, axes, lambda size, axis: max(size, 2))
    for group in groups:
        longest = max(even[name][i] for name, i in group)
        even = sizes.changed(even, group, lambda size, axis, to=longest: to)  # type: ignore[misc]
    is_affordable = Budget(trials, _SECONDS_FOR_LENGTHS).allows(even)
    if is_affordable and trials.keep(ordinary.unpadded(trials, even), "one size for each name"):
        return even
    return next(iter(taken), None)


def _groups(trials: Trials) -> dict[str, list[Axis]]:
    groups: dict[str, list[Axis]] = {}
    for spec in trials.specs:
        for index, title in enumerate(spec.axes):
            if title:
                groups.setdefault(title, []).append((spec.name, index))
    # A model may take a mask that is larger than what it masks, but that means nothing.
    masks = {spec.name for spec in ordinary.masks(trials)}
    return {title: axes for title, axes in groups.items() if {name for name, _ in axes} - masks}


def _taken(trials: Trials) -> list[Sizes]:
    """An input of unknown rank may have had others than its first."""
    ranks = {name: len(size) for name, size in trials.base.items()}
    found = (sizes_of(call.inputs) for call in trials.calls)
    return [size for size in found if all(len(size[name]) == n for name, n in ranks.items())]


def _has_varied_alone(trials: Trials, group: Sequence[Axis]) -> bool:
    def differing(a: Sizes, b: Sizes) -> set[Axis]:
        return {
            (name, i) for name, size in a.items() for i, n in enumerate(size) if n != b[name][i]
        }

    return any(differing(a, b) == set(group) for a, b in combinations(_taken(trials), 2))


def _keep(trials: Trials, size: Sizes, title: str) -> bool:
    return trials.keep(ordinary.unpadded(trials, size), f"another size of '{title}'")
