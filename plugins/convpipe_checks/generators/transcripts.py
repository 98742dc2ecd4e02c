"""Lead a generator through episodes, and keep each call with the logits that it gave."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from convpipe import Decoding, LoadedGenerator, Predict, Tensors
from convpipe_checks.arrays import Array
from convpipe_checks.generators.episodes import Episode
from convpipe_checks.generators.records import Transcript, Turn

_LAST_PLACES = 12


def calls_of(transcript: Transcript) -> Iterator[tuple[Tensors, Array]]:
    """Each turn's inputs, and the reference's logits."""
    for index in range(len(transcript.turns)):
        with np.load(transcript.path / f"{index}.npz") as stored:
            inputs = dict(stored)
        yield inputs, inputs.pop("logits")


def record(
    folder: Path, decoding: Decoding, predict: Predict, episodes: Iterable[Episode]
) -> Transcript:
    turns: list[Turn] = []
    generator = LoadedGenerator(decoding, predict)
    for episode in episodes:
        call, parts = episode.first, list(episode.parts)
        for number in range(1 + len(parts) + episode.steps):
            logits = predict(call)["logits"]
            np.savez(folder / f"{len(turns)}.npz", **call, logits=that_count(call, logits))  # type: ignore[arg-type]
            turns.append(Turn(episode=episode.label, number=number, made_up=episode.made_up))
            tokens = parts.pop(0) if parts else logits[:, -1:].argmax(axis=-1)
            call = generator.next_call(call, tokens)
            if episode.swaps_rows:
                order = np.roll(np.arange(len(tokens), dtype=np.int32), 1)
                call = {**{name: x[order] for name, x in call.items()}, "beam_idx": order}
    return Transcript(folder, turns=tuple(turns))


def that_count(call: Tensors, logits: Array) -> Array:
    """A row for each of a call's last tokens. What a model says at padding means nothing."""
    last: Array = logits[:, -_LAST_PLACES:]
    if "position_ids" in call and last.ndim == 3:
        last = last[call["attention_mask"][:, -last.shape[1] :] != 0]
    return last.reshape(-1, last.shape[-1])
