"""Join requests as a server does, and compare each one's answer with the one that it gets alone."""

import time
from collections.abc import Container, Sequence
from itertools import chain, zip_longest

from convpipe import Batching, CheckError, Context, Model, Predict, Tensors
from convpipe_checks import tensor_error
from convpipe_checks.arrays import as_arrays, is_float
from convpipe_checks.batching import requests
from convpipe_checks.batching.neighbours import AmongCopies
from convpipe_checks.validate.inputs.time_limit import TimeLimitedModel
from convpipe_checks.validate.options import limit_for
from convpipe_checks.validate.recorded_calls import RecordedCall

_OTHER_NEIGHBOURS = 1e-5
_LEAST_BATCHES, _SECONDS = 3, 5.0


class _Refused(Exception):
    """The model raised an error on a batch."""


def check(
    ctx: Context,
    model: Model,
    calls: Sequence[RecordedCall],
    largest: int,
    bounded: Container[str],
) -> Batching:
    """`bounded` has the inputs whose values are known to lie within a range."""

    def off(reason: str) -> Batching:
        return Batching(ctx.out, obstacle=reason)

    for call in (call for call in calls if not call.made_up):
        if len({x.shape[:1] for x in call.inputs.values()}) > 1:
            return off(f"the inputs of {call.label} differ in their first axis")
    groups = requests.by_shape(calls)
    if not groups:
        return off("no two calls that the model took can be joined on the first axis")
    for group in groups:
        for size in range(1, largest + 1):
            shapes = {name: (size, *x.shape[1:]) for name, x in group[0].items()}
            if not model.signature.holds_for(shapes):
                return off(f"the model does not hold for a batch of {size}")

    predict, inner = _loud(ctx.open(model)), [_loud(one) for one in _inner_views(ctx, model)]
    limit, deadline = limit_for(model, model, None), time.process_time() + _SECONDS
    by_turns = zip_longest(*(requests.batches(group, largest) for group in groups))
    tried = 0
    for number, batch in enumerate(filter(None, chain.from_iterable(by_turns))):
        if number >= _LEAST_BATCHES and time.process_time() > deadline:
            break
        try:
            if reason := _difference(predict, batch, limit) or _inner_difference(inner, batch):
                return off(reason)
        except _Refused as refused:
            return off(str(refused))
        tried += len(batch)
    if reason := _beside_far_values(predict, groups[0][0], bounded):
        return off(reason)
    return Batching(ctx.out, largest=largest, requests=tried)


def _difference(predict: Predict, batch: Sequence[Tensors], limit: float) -> str | None:
    inputs, size = requests.joined(batch), len(batch)
    whole = predict(inputs)
    for name, y in whole.items():
        if y.shape[:1] != (size,):
            return f"'{name}' has no row for each sample: {size} of them gave {list(y.shape)}"
    copies = AmongCopies.of(predict, inputs, inputs, size)
    for name, y in whole.items():
        if (change := copies.change(name, y, 0)) > _OTHER_NEIGHBOURS:
            return f"a sample's '{name}' changes{_by(change)} with the others in its batch"
    for row, request in enumerate(batch):
        for name, alone in predict(request).items():
            if (change := tensor_error.worst(alone, whole[name][row : row + 1])) > limit:
                return f"a sample's '{name}' changes{_by(change)} when it is one of {size}"
    return None


def _beside_far_values(predict: Predict, request: Tensors, bounded: Container[str]) -> str | None:
    """A model may rescale a whole batch, or drop a row, only where some value is very large."""
    timed = TimeLimitedModel(predict)
    usual = timed.without_limit(requests.joined([request, request]))
    for far in requests.far_from(request, bounded):
        try:
            beside = timed.within_limit(requests.joined([request, far]), "very large values")
        except _Refused:  # Then no client gets a wrong answer.
            continue
        except CheckError:
            return "one request with very large values would hold up the others"
        for name, y in usual.items():
            if beside[name].shape != y.shape:
                return f"the shape of '{name}' changes with a sample of very large values"
            if (change := tensor_error.worst(y[:1], beside[name][:1])) > _OTHER_NEIGHBOURS:
                return f"a sample's '{name}' changes{_by(change)} beside one of very large values"
    return None


def _inner_difference(views: Sequence[Predict], batch: Sequence[Tensors]) -> str | None:
    inputs, size = requests.joined(batch), len(batch)
    for predict in views:
        rows = {name: y for name, y in predict(inputs).items() if y.shape[:1] == (size,)}
        copies = AmongCopies.of(predict, inputs, inputs, size)
        for name, y in rows.items():
            if (change := copies.change(name, y, 0)) > _OTHER_NEIGHBOURS:
                return f"the scores behind '{name}' change{_by(change)} with the other samples"
    return None


def _inner_views(ctx: Context, model: Model) -> list[Predict]:
    """An argmax, or a saturated softmax, hides all but a large change in what feeds it."""
    is_discrete = not all(is_float(spec.dtype) for spec in model.signature.outputs)
    scores = ctx.open_scores(model) if is_discrete else None
    return [view for view in (scores, ctx.open_logits(model)) if view]


def _loud(predict: Predict) -> Predict:
    def run(inputs: Tensors) -> Tensors:
        try:
            return as_arrays(predict(as_arrays(inputs)))
        except Exception as error:  # Each runtime refuses in its own way.
            size = len(next(iter(inputs.values())))
            raise _Refused(f"the model raises an error on a batch of {size}") from error

    return run


def _by(change: float) -> str:
    return "" if change == float("inf") else f" by {change:.1e}"
