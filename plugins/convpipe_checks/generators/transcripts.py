"""Lead a generator through episodes, and keep each call with the logits that it gave."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from convpipe import Decoding, LoadedGenerator, Predict, Tensors
from convpipe_checks.arrays import Array
from convpipe_checks.generators.episodes import Episode
from convpipe_checks.generators.records import Transcript, Turn
from convpipe_checks.verify import stored_calls
from convpipe_checks.verify.records import MADE_UP
from convpipe_checks.verify.stored_calls import StoredAnswer, StoredCall, StoredCalls

_LAST_PLACES = 12
_PUBLISHED_LOGITS = 4096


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
    to_publish: dict[str, list[StoredCall]] = {}
    generator = LoadedGenerator(decoding, predict)
    for episode in episodes:
        call, parts = episode.first, list(episode.parts)
        for number in range(1 + len(parts) + episode.steps):
            logits = predict(call)["logits"]
            np.savez(folder / f"{len(turns)}.npz", **call, logits=that_count(call, logits))  # type: ignore[arg-type]
            turns.append(Turn(episode=episode.label, number=number, made_up=episode.made_up))
            if episode.made_up and not episode.parts:  # A long context would be slow to replay.
                stored = _as_stored(str(turns[-1]), call, logits)
                to_publish.setdefault(episode.label, []).append(stored)
            tokens = parts.pop(0) if parts else logits[:, -1:].argmax(axis=-1)
            call = generator.next_call(call, tokens)
            if episode.swaps_rows:
                order = np.roll(np.arange(len(tokens), dtype=np.int32), 1)
                call = {**{name: x[order] for name, x in call.items()}, "beam_idx": order}
    fitting = list(stored_calls.that_fit(to_publish.values()))
    stored_calls.save(folder / MADE_UP, StoredCalls(fitting))
    return Transcript(folder, turns=tuple(turns))


def that_count(call: Tensors, logits: Array) -> Array:
    """A row for each of a call's last tokens. What a model says at padding means nothing."""
    last: Array = logits[:, -_LAST_PLACES:]
    if "position_ids" in call and last.ndim == 3:
        last = last[call["attention_mask"][:, -last.shape[1] :] != 0]
    return last.reshape(-1, last.shape[-1])


def _as_stored(label: str, call: Tensors, logits: Array) -> StoredCall:
    *tokens, width = logits.shape
    rows = that_count(call, np.arange(np.prod(tokens)).reshape(*tokens, 1)).ravel()
    row, column = np.divmod(stored_calls.spread(len(rows) * width, _PUBLISHED_LOGITS), width)
    places = rows[row] * width + column
    answer = StoredAnswer(shape=logits.shape, values=logits.ravel()[places], places=places)
    return StoredCall(label=label, inputs=call, answers={"logits": answer})
