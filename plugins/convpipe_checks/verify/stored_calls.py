"""The format of `NAME.calls.npz`: made-up calls, with the answers that they must give.

The array `index` is JSON, which names the other arrays. Inputs are whole. Of a large answer,
only the values at some places are kept.
"""

import json
import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from convpipe import InputError, Tensors
from convpipe_checks import tensor_error
from convpipe_checks.arrays import Array, is_float

VERSION = 1
MOST_BYTES = 3 << 20
"""Of all calls together, as they are compressed."""
_VALUES_OF_A_CALL = 1 << 15


@dataclass(frozen=True, kw_only=True)
class StoredAnswer:
    """One output of one call."""

    shape: tuple[int, ...]
    values: Array
    places: Array | None = None
    """Where the values lie in the flattened output, unless they are all of it."""
    step: tuple[float, int] | None = None
    """The scale and zero point, if its integers stand for real numbers."""

    def error_of(self, got: Array) -> float:
        """As a check measures it. For discrete values, it is the share of them that differ."""
        if not self._is_like(got):
            return math.inf
        errors = self.errors_of(got)
        if self.step or is_float(self.values.dtype):
            return float(errors.max(initial=0.0))
        return float(np.mean(errors > 0)) if errors.size else 0.0

    def errors_of(self, got: Array) -> Array:
        """One for each stored value."""
        if not self._is_like(got):
            return np.full(self.values.shape, math.inf)
        want, got = self.values, self.part_of(got)
        if self.step:
            scale, zero = self.step
            want, got = ((side.astype(np.float32) - zero) * scale for side in (want, got))
        return tensor_error.errors(want, got)

    def part_of(self, output: Array) -> Array:
        return output if self.places is None else output.ravel()[self.places]

    @property
    def every_place(self) -> Array:
        return np.arange(self.values.size) if self.places is None else self.places

    def only_at(self, places: Array) -> "StoredAnswer":
        kept = np.isin(self.every_place, places)
        if kept.all():
            return self
        return replace(self, values=self.values.ravel()[kept], places=self.every_place[kept])

    def _is_like(self, got: Array) -> bool:
        return got.shape == self.shape and tensor_error.kind(got) == tensor_error.kind(self.values)


@dataclass(frozen=True, kw_only=True)
class StoredCall:
    """Calls are replayed in order. One with no answers only leads a generator to the next."""

    label: str
    inputs: Tensors
    answers: dict[str, StoredAnswer]
    limit: float = 0.0

    def renamed(self, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> "StoredCall":
        return replace(
            self,
            inputs={inputs.get(name, name): x for name, x in self.inputs.items()},
            answers={outputs.get(name, name): one for name, one in self.answers.items()},
        )


@dataclass(frozen=True)
class StoredCalls:
    calls: Sequence[StoredCall] = field(default_factory=list)
    are_own_answers: bool = False
    """Whether the model itself gave the answers where it was checked, and not its reference."""


def answers_of(outputs: Tensors) -> dict[str, StoredAnswer]:
    most = max(_VALUES_OF_A_CALL // max(len(outputs), 1), 1)
    answers = {}
    for name, y in outputs.items():
        places = spread(y.size, most) if y.size > most else None
        values = y if places is None else y.ravel()[places]
        answers[name] = StoredAnswer(shape=y.shape, values=values, places=places)
    return answers


def spread(size: int, count: int) -> Array:
    """Places all over a flat array. Even steps could keep to one channel."""
    return np.sort(np.random.default_rng(0).choice(size, min(count, size), replace=False))


def that_fit(groups: Iterable[Sequence[StoredCall]]) -> Iterator[StoredCall]:
    """The calls of each group for which there is still room."""
    room = MOST_BYTES
    for group in groups:
        size = sum(len(zlib.compress(x.tobytes(), 1)) for call in group for x in _arrays_of(call))
        if size <= room:
            room -= size
            yield from group


def save(file: Path, stored: StoredCalls) -> None:
    arrays: dict[str, Array] = {}

    def named(array: Array) -> str:
        arrays[name := str(len(arrays))] = array
        return name

    def described(answer: StoredAnswer) -> dict[str, Any]:
        places = None if answer.places is None else named(answer.places)
        values = named(answer.values)
        return {"shape": answer.shape, "values": values, "places": places, "step": answer.step}

    calls = [
        {
            "label": call.label,
            "limit": call.limit,
            "inputs": {name: named(x) for name, x in call.inputs.items()},
            "answers": {name: described(answer) for name, answer in call.answers.items()},
        }
        for call in stored.calls
    ]
    index = {"version": VERSION, "are_own_answers": stored.are_own_answers, "calls": calls}
    arrays["index"] = np.array(json.dumps(index).encode())
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")  # With no date, equal calls give equal files.
            member.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(member, "w", force_zip64=True) as stream:
                np.save(stream, array, allow_pickle=False)


def load(file: Path) -> StoredCalls:
    with np.load(file) as arrays:
        index = json.loads(arrays["index"].item())
        if index["version"] > VERSION:
            raise InputError(f"{file.name} is from a newer convpipe. Upgrade it to replay them.")

        def answer(entry: dict[str, Any]) -> StoredAnswer:
            return StoredAnswer(
                shape=tuple(entry["shape"]),
                values=arrays[entry["values"]],
                places=arrays[entry["places"]] if entry["places"] else None,
                step=entry["step"] and tuple(entry["step"]),
            )

        calls = [
            StoredCall(
                label=call["label"],
                limit=call["limit"],
                inputs={name: arrays[key] for name, key in call["inputs"].items()},
                answers={name: answer(entry) for name, entry in call["answers"].items()},
            )
            for call in index["calls"]
        ]
    return StoredCalls(calls, index["are_own_answers"])


def _arrays_of(call: StoredCall) -> Iterator[Array]:
    yield from call.inputs.values()
    for answer in call.answers.values():
        yield answer.values
        if answer.places is not None:
            yield answer.places
