"""The words that a graph looks up. Made-up text would be unknown to it, every time."""

from collections.abc import Sequence

import numpy as np

from convpipe import Graph, TensorSpec
from convpipe_checks.validate.inputs import ordinary, sizes
from convpipe_checks.validate.inputs.trials import Budget, Trials

_LISTED_IN = {
    "CategoryMapper": "cats_strings",
    "OneHotEncoder": "cats_strings",
    "LabelEncoder": "keys_strings",
}
_MOST_WORDS, _MOST_CALLS, _ROWS, _SECONDS = 4096, 64, 64, 1.0


def read(graph: Graph, specs: Sequence[TensorSpec]) -> dict[str, tuple[str, ...]]:
    """For each text input. Of a large vocabulary, words from all over it."""
    origins = {spec.name: {spec.name} for spec in specs if spec.dtype == "string"}
    found: dict[str, set[bytes]] = {}
    for op in graph.operations:
        inputs = {name for tensor in op.inputs for name in origins.get(tensor, ())}
        if op.kind in _LISTED_IN:
            for name in inputs:
                found.setdefault(name, set()).update(op.attributes.get(_LISTED_IN[op.kind], ()))
        elif inputs:
            origins |= dict.fromkeys(op.outputs, inputs)
    return {
        name: tuple(w.decode(errors="replace") for w in sorted(words)[:: _stride(len(words))])
        for name, words in found.items()
        if words
    }


def add_calls(trials: Trials) -> None:
    """Each word in turn, while the budget lasts."""
    if not trials.plan.words:
        return
    axes = sizes.dynamic_axes(trials.specs, trials.base)
    size = sizes.changed(trials.base, [a for a in axes if not a[1]], lambda size, axis: _ROWS)
    budget, done = Budget(trials, _SECONDS), dict.fromkeys(trials.plan.words, 0)
    for _ in range(_MOST_CALLS):
        inputs = ordinary.unpadded(trials, size)
        for name, words in trials.plan.words.items():
            places = done[name] + np.arange(inputs[name].size).reshape(size[name])
            inputs[name] = np.take([word.encode() for word in words], places, mode="wrap")
            done[name] += places.size
        if not trials.keep(inputs, "the vocabularies' words") or not budget.allows(size):
            return
        if all(done[name] >= len(words) for name, words in trials.plan.words.items()):
            return


def _stride(count: int) -> int:
    return 1 + count // _MOST_WORDS
