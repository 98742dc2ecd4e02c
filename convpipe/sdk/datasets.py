"""Data sets: samples on disk, in the form that a model takes, and read batch by batch."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, TypeAlias

from convpipe.errors import InputError, suggest
from convpipe.files import user_code
from convpipe.files.paths import Companions
from convpipe.sdk.artifacts import Artifact, Model
from convpipe.sdk.backends import Tensors
from convpipe.sdk.signatures import TensorSpec

if TYPE_CHECKING:
    from numpy.typing import NDArray


def _data_files(path: Path) -> list[Path]:
    is_function = ":" in path.name and not path.exists()
    return user_code.files_of_object(path) if is_function else [path]


DataPath: TypeAlias = Annotated[Path, Companions(_data_files)]
"""An option that names data: a file, a folder, or `file.py:function`."""


@dataclass(frozen=True, kw_only=True)
class Samples:
    """Some samples of one shape, along the first axis of each array."""

    names: Sequence[str]
    """How the user knows each, such as `data.csv:12`."""
    tensors: Tensors
    labels: NDArray[Any] | None = None

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, rows: Any) -> Samples:
        """The samples in a slice, or at a list of positions."""
        names = self.names[rows] if isinstance(rows, slice) else [self.names[i] for i in rows]
        tensors = {name: array[rows] for name, array in self.tensors.items()}
        labels = None if self.labels is None else self.labels[rows]
        return Samples(names=names, tensors=tensors, labels=labels)


class Dataset(Artifact):
    """Samples for a model, or its answers to them. Only a batch is ever in memory."""

    samples: int
    specs: tuple[TensorSpec, ...]
    """The tensors of one sample. An axis whose size differs between samples is dynamic."""
    labels: TensorSpec | None = None
    whole_calls: bool = False
    """Whether each sample is a call of its own, since the model has no batch axis."""
    guessed_classes: int | None = None
    """How many words the labels were, if they were numbered in alphabetical order."""

    @classmethod
    def write(cls, folder: Path, parts: Iterable[Samples], *, whole_calls: bool = False) -> Self:
        """Store samples, part by part."""
        import numpy as np

        index: list[tuple[int, int]] = []
        specs: list[TensorSpec] = []
        labelled = False
        with (folder / "samples").open("wb") as file:
            for part in filter(len, parts):
                index.append((file.tell(), len(part)))
                arrays, labelled = list(part.tensors.items()), part.labels is not None
                arrays += [] if part.labels is None else [("labels", part.labels)]
                if specs and [spec.name for spec in specs] != [name for name, _ in arrays]:
                    raise InputError(f"{part.names[0]} has other parts than the samples before it.")
                specs = [_widened(specs[i] if specs else None, *a) for i, a in enumerate(arrays)]
                for array in (np.array(part.names), *(array for _, array in arrays)):
                    np.save(file, array, allow_pickle=False)
        (folder / "index.json").write_text(json.dumps(index))
        labels = specs.pop() if labelled else None
        count = sum(size for _, size in index)
        return cls(
            folder, samples=count, specs=tuple(specs), labels=labels, whole_calls=whole_calls
        )

    @classmethod
    def of_call(cls, folder: Path, inputs: Tensors) -> Self:
        """Store the inputs of one call."""
        tensors = {name: array[None] for name, array in inputs.items()}
        return cls.write(folder, [Samples(names=["the call"], tensors=tensors)], whole_calls=True)

    def call(self) -> Tensors:
        """The first sample, as the inputs of one call."""
        return {name: array[0, ...] for name, array in next(self.batches(1)).tensors.items()}

    def batches(self, size: int, *, start: int = 0, stop: int | None = None) -> Iterator[Samples]:
        """The samples in order. A batch ends early where their shape changes."""
        held: Samples | None = None
        for part in self._parts(start, self.samples if stop is None else stop):
            if held and _shapes(held) != _shapes(part):
                yield held
            elif held:
                part = _joined(held, part)
            whole = len(part) - len(part) % size
            yield from (part[first : first + size] for first in range(0, whole, size))
            held = part[whole:]
        if held:
            yield held

    def calls(
        self, model: Model, size: int, *, start: int = 0, stop: int | None = None
    ) -> Iterator[tuple[Tensors, Samples]]:
        """Each batch as the model's inputs. Repeats fill the last batch of a fixed size."""
        import numpy as np

        specs, own = model.signature.inputs, self._names_for(model.signature.inputs)
        fixed = next((spec.shape[0] for spec in specs if spec.shape and spec.shape[0]), None)
        for batch in self.batches(1 if self.whole_calls else fixed or size, start=start, stop=stop):
            rows = 0 if self.whole_calls else np.arange(fixed or len(batch)) % len(batch)
            inputs = {}
            for spec in specs:
                array = np.asarray(batch.tensors[own[spec.name]][rows])
                if not spec.takes(array.shape):
                    shape = f"has the shape {list(array.shape)}"
                    raise InputError(f"{batch.names[0]} {shape}, but the model takes {spec}.")
                as_it_is = spec.dtype in ("string", "bfloat16")
                inputs[spec.name] = array if as_it_is else array.astype(spec.dtype, copy=False)
            yield inputs, batch

    def calibration_calls(self, model: Model, samples: int) -> list[Tensors]:
        """Calls from all over the data. Those that would ruin a quantised model are refused."""
        import numpy as np

        step = max(1, self.samples // samples)
        picked = list(islice(self.calls(model, 1), 0, step * samples, step))
        for inputs, batch in picked:
            if any(x.dtype.kind == "f" and not np.isfinite(x).all() for x in inputs.values()):
                raise InputError(f"{batch.names[0]} holds NaN or an infinity. Mend the data.")
        if all(len(np.unique(x)) <= 1 for inputs, _ in picked for x in inputs.values()) and all(
            np.array_equal(x, picked[0][0][name])
            for inputs, _ in picked
            for name, x in inputs.items()
        ):
            raise InputError(
                "All samples hold one value, so they cannot calibrate. Give real data."
            )
        return [inputs for inputs, _ in picked]

    def _names_for(self, specs: Sequence[TensorSpec]) -> dict[str, str]:
        own = {spec.name.removesuffix(":0"): spec.name for spec in self.specs}
        if len(specs) == len(own) == 1:
            return {specs[0].name: self.specs[0].name}
        found = {}
        for spec in specs:
            names = (name.removesuffix(":0") for name in (spec.name, *spec.aliases))
            if (match := next((own[name] for name in names if name in own), None)) is None:
                raise InputError(f"The data has no '{spec.name}'. {suggest(spec.name, own)}")
            found[spec.name] = match
        return found

    def _parts(self, start: int, stop: int) -> Iterator[Samples]:
        from numpy.lib.format import read_array

        first = 0
        with (self.path / "samples").open("rb") as file:
            for offset, count in json.loads((self.path / "index.json").read_bytes()):
                if first < stop and first + count > start:
                    file.seek(offset)
                    names = read_array(file).tolist()
                    tensors = {spec.name: read_array(file) for spec in self.specs}
                    labels = read_array(file) if self.labels else None
                    part = Samples(names=names, tensors=tensors, labels=labels)
                    yield part[max(start - first, 0) : stop - first]
                first += count


def _widened(known: TensorSpec | None, name: str, array: NDArray[Any]) -> TensorSpec:
    shape: Any = array.shape[1:]
    if known and (known.shape is None or len(known.shape) != len(shape)):
        shape = None
    elif known and known.shape:
        shape = tuple(n if n == m else None for n, m in zip(shape, known.shape, strict=True))
    dtype = "string" if array.dtype.kind in "SU" else array.dtype.name
    return TensorSpec(name=name, dtype=dtype, shape=shape)


def _shapes(samples: Samples) -> list[tuple[int, ...]]:
    arrays = [*samples.tensors.values(), samples.labels]
    return [array.shape[1:] for array in arrays if array is not None]


def _joined(a: Samples, b: Samples) -> Samples:
    import numpy as np

    tensors = {name: np.concatenate([x, b.tensors[name]]) for name, x in a.tensors.items()}
    labels = None if a.labels is None or b.labels is None else np.concatenate([a.labels, b.labels])
    return Samples(names=[*a.names, *b.names], tensors=tensors, labels=labels)
