"""Score generators by their next token, while all are fed the same tokens.

Left to write on their own, two good models part after a few tokens and then cannot be compared.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from convpipe import (
    Context,
    Dataset,
    Decoding,
    Generator,
    InputError,
    LoadedGenerator,
    Metric,
    Predict,
    Samples,
    Tensors,
)
from convpipe_checks.arrays import Array
from convpipe_checks.evaluate.scoring import Scored
from convpipe_checks.generators import episodes

_SHORTEST = 32
"""The reference writes on until a sequence has this many tokens, or it ends the text."""
_KEPT = 256
"""Tokens kept of each of the reference's distributions, which would fill the disk if whole."""
_PART = 128
_FED = "fed"


def lead(ctx: Context, model: Generator, dataset: Dataset) -> Iterator[Samples]:
    """For each passage: the calls' inputs, and what the reference expects after each token."""
    decoding, predict = model.decoding, ctx.open(model)
    rng, stepper = np.random.default_rng(ctx.seed), LoadedGenerator(decoding, predict)
    ids = _ids_name(decoding)
    shortest = min(_SHORTEST, decoding.context or _SHORTEST)
    for done, sample in enumerate(dataset.batches(1)):
        ctx.progress(done, dataset.samples)
        first = call = episodes.first_call(decoding, sample.names[0], sample.tensors)
        fed, parts = first[ids][0].tolist(), []
        while True:
            logits = _logits(predict, call, sample.names[0])
            parts.append(_expectations(logits, rng))
            token = int(logits[-1].argmax())
            if len(fed) >= shortest or token in decoding.end_tokens:
                break
            fed.append(token)
            call = stepper.next_call(call, np.array([[token]]))
        expected = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        tensors = {**first, _FED: np.array(fed), **expected}
        yield Samples(names=sample.names, tensors={n: x[None] for n, x in tensors.items()})


def follow(ctx: Context, model: Generator, led: Dataset) -> Iterator[Samples]:
    """For each passage: the model's choices, and its divergence from the reference."""
    decoding, predict = model.decoding, ctx.open(model)
    for done, sample in enumerate(led.batches(1)):
        ctx.progress(done, led.samples)
        stored = {name: x[0] for name, x in sample.tensors.items()}
        choices, divergences, start = [], [], 0
        for call in _calls(LoadedGenerator(decoding, predict), stored):
            logits = _logits(predict, call, sample.names[0])
            places = slice(start, start := start + len(logits))
            own = np.take_along_axis(_log_softmax(logits), stored["tokens"][places], axis=1)
            choices.append(logits.argmax(axis=1))
            divergences.append((stored["weights"][places] * (stored["logs"][places] - own)).sum(1))
        found = {"choices": np.concatenate(choices), "divergences": np.concatenate(divergences)}
        yield Samples(names=sample.names, tensors={n: x[None] for n, x in found.items()})


def metrics(ctx: Context, names: Sequence[str]) -> list[Metric]:
    """Both, with the judged one first. A passage's row is its sum and its number of tokens."""
    chosen = (ctx.metric(name) for name in dict.fromkeys([*names, "agreement", "kl"]))
    return [replace(metric, combine=_per_token) for metric in chosen]


def score(reference: Generator, answers: Sequence[Dataset]) -> tuple[list[Scored], Scored]:
    """Each model's rows; and those of one that knows only the reference's commonest choice."""
    led, *followers = answers
    every = np.concatenate([sample.tensors["choices"][0] for sample in led.batches(1)])
    commonest, even = np.bincount(every).argmax(), -np.log(reference.decoding.vocabulary)
    scored, constant = [Scored() for _ in answers], Scored()
    for sample, *others in zip(led.batches(1), *(f.batches(1) for f in followers), strict=True):
        name, stored = sample.names[0], {n: x[0] for n, x in sample.tensors.items()}
        wanted, weights, logs = stored["choices"], stored["weights"], stored["logs"]
        _add(scored[0], name, wanted == wanted, 0 * weights)
        _add(constant, name, wanted == commonest, weights * (logs - even))
        for result, other in zip(scored[1:], others, strict=True):
            _add(result, name, wanted == other.tensors["choices"][0], other.tensors["divergences"])
    return scored, constant


def _add(result: Scored, name: str, agrees: Array, divergences: Array) -> None:
    for metric, values in (("agreement", agrees), ("kl", divergences)):
        result.rows.setdefault(metric, []).append(np.array([[values.sum(), len(agrees)]], float))
    if not agrees.all():
        result.changed.append(name)
    if not np.isfinite(divergences).all():
        result.broken = result.broken or name


def _per_token(rows: Array) -> float:
    """An estimated divergence of nearly nothing may fall below it."""
    return float(np.maximum(rows[:, 0].sum() / rows[:, 1].sum(), 0))


def _ids_name(decoding: Decoding) -> str:
    return episodes.DECODER_IDS if decoding.has_encoder else "input_ids"


def _calls(stepper: LoadedGenerator, stored: Tensors) -> Iterator[Tensors]:
    """A prompt, then parts that read the cache, then a single step: each runs other kernels."""
    decoding, fed = stepper.decoding, stored[_FED][None]
    length = fed.shape[1]
    ends = sorted({*range(min(length // 2, _PART), length, _PART), length - 1, length} - {0})
    call = {spec.name: stored[spec.name] for spec in decoding.signature.inputs}
    call[_ids_name(decoding)] = prompt = fed[:, : ends[0]]
    if not decoding.has_encoder:
        call |= {"attention_mask": np.ones_like(prompt), "position_ids": np.arange(ends[0])[None]}
    yield call
    for start, end in pairwise(ends):
        yield (call := stepper.next_call(call, fed[:, start:end]))


def _logits(predict: Predict, call: Tensors, name: str) -> Array:
    try:
        logits: Array = predict(call)["logits"][0]
    except Exception as error:
        cause = " ".join(str(error).split())[-400:]
        raise InputError(f"The model fails on {name}: {cause}") from error
    return logits


def _log_softmax(logits: Array) -> Array:
    """A token that a model rules out gets a finite value, so that only a fault gives NaN."""
    with np.errstate(invalid="ignore"):
        shifted = np.maximum(logits - logits.max(axis=1, keepdims=True), -1e4)
    logs: Array = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return logs


def _expectations(logits: Array, rng: np.random.Generator) -> Tensors:
    """The likeliest tokens count as they are, and a random few stand for the rest.

    That is priority sampling: a sum with these weights is an unbiased estimate of the whole sum.
    """
    logs = _log_softmax(logits)
    chances = np.exp(logs)
    tokens, floor = np.broadcast_to(np.arange(logs.shape[1]), logs.shape), np.zeros((1, 1))
    if logs.shape[1] > _KEPT:
        priorities = chances / (1 - rng.random(logs.shape[1], np.float32))
        order = np.argpartition(-priorities, _KEPT, axis=1)
        tokens, floor = order[:, :_KEPT], np.take_along_axis(priorities, order[:, [_KEPT]], axis=1)
    return {
        "choices": logits.argmax(axis=1),
        "tokens": tokens.astype(np.int32),
        "logs": np.take_along_axis(logs, tokens, axis=1),
        "weights": np.maximum(np.take_along_axis(chances, tokens, axis=1), floor, dtype=np.float32),
    }
