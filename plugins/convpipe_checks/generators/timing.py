"""What `bench` times of a generator: a prompt, and then a fixed number of new tokens."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from convpipe import Dataset, Decoding, InputError, LoadedGenerator, Predict, Tensors, read_arrays
from convpipe_checks.generators import episodes

_PROMPT_TOKENS, _NEW_TOKENS = 64, 32


def new_tokens(decodings: Sequence[Decoding], wanted: int | None) -> int:
    return wanted or max(min(_NEW_TOKENS, _context(decodings) // 3), 2)


def first_call(
    decodings: Sequence[Decoding],
    dataset: Dataset | None,
    example: Path | None,
    prompt_tokens: int | None,
    written: int,
) -> Tensors:
    """With the user's first sample, or a made-up one. `prompt_tokens` cuts or repeats it."""
    decoding, context = decodings[0], _context(decodings)
    main = decoding.signature.inputs[0].name
    if example:
        arrays = read_arrays(example)
        label, given = example.name, {main: arrays.popitem()[1]} if len(arrays) == 1 else arrays
    elif dataset:
        sample = next(dataset.batches(1))
        label, given = sample.names[0], sample.tensors
    else:
        label, given = "The prompt", next(episodes.made_up(decoding, seed=0)).first
    call = episodes.first_call(decoding, label, {n: np.atleast_1d(x)[:1] for n, x in given.items()})
    ahead, room = len(decoding.start_tokens), decoding.encoder_context or 1 << 30
    if main == "input_ids":
        usual = call[main].shape[1] if example or dataset else _PROMPT_TOKENS
        if not decoding.has_encoder:
            room = context - written + 1
        length = prompt_tokens or max(min(usual, room - 1), 1)
        ahead = ahead or length
        tokens = np.resize(call[main], (1, length))
        call |= {main: tokens, "attention_mask": np.ones_like(tokens)}
        if not decoding.has_encoder:
            call["position_ids"] = np.arange(length)[None]
    elif prompt_tokens:
        raise InputError(f"The model reads '{main}', not tokens. Leave --prompt-tokens out.")
    if ahead + written - 1 > context or (prompt_tokens or 0) > room:
        most = context if ahead + written - 1 > context else room
        raise InputError(
            f"The model takes at most {most} tokens. Lower --prompt-tokens or --new-tokens."
        )
    return call


def _context(decodings: Sequence[Decoding]) -> int:
    return min(own.context or 1 << 30 for own in decodings)


class TimedWriter:
    """Writes greedily, past any end token, and keeps how long the first token and the rest took."""

    def __init__(self, decoding: Decoding, predict: Predict, count: int) -> None:
        self.stepper, self.predict, self.count = LoadedGenerator(decoding, predict), predict, count
        self.first_seconds: list[float] = []
        self.rates: list[float] = []

    def warm_up(self, call: Tensors) -> None:
        """One step does for that, and leaves the time to more rounds."""
        tokens = self.predict(call)["logits"][:, -1:].argmax(axis=-1)
        self.predict(self.stepper.next_call(call, tokens))

    def __call__(self, call: Tensors) -> Tensors:
        times = [time.perf_counter()]
        for _ in range(self.count):
            tokens = self.predict(call)["logits"][:, -1:].argmax(axis=-1)
            times.append(time.perf_counter())
            call = self.stepper.next_call(call, tokens)
        self.first_seconds.append(times[1] - times[0])
        self.rates.append(len(tokens) * (self.count - 1) / (times[-1] - times[1]))
        return {}


def figures(writers: Sequence[TimedWriter]) -> dict[str, float]:
    """The medians, as fields of a `Timing`. Those who write at once add up."""
    return {
        "new_tokens": writers[0].count,
        "first_token_ms": 1e3 * float(np.median([t for own in writers for t in own.first_seconds])),
        "tokens_per_second": sum(float(np.median(own.rates)) for own in writers),
    }
