"""What goes on inside a model during one call."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from convpipe.sdk.artifacts import Artifact

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Step:
    """One tensor that depends on the model's inputs."""

    key: str
    """Unique in its trace. A stage with the role `cut` takes it."""
    layer: str
    """The name that the user knows. The steps of one layer share it."""
    operation: str
    """`input` for an input of the model, whose layer is the input's name."""
    sources: tuple[str, ...] = ()
    """The keys of the earlier steps that it is computed from."""
    names: tuple[str, ...] = ()
    """Names that a converter may have kept."""
    sign: Literal["clipped", "branch", "training"] | None = None
    """It uses a weight at the limit of f16, steers Python code, or acts as in training."""


class Trace(Artifact):
    """What a stage with the role `tap` gives: steps in the order in which they ran."""

    @classmethod
    def write(cls, folder: Path, steps: Iterable[tuple[Step, Any]]) -> Self:
        """Store each step with its value. One that is no array of numbers gets an empty one."""
        import numpy as np

        index = []
        with (folder / "values").open("wb") as file:
            for step, value in steps:
                index.append([asdict(step), file.tell()])
                numeric = isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf"
                np.save(file, value if numeric else np.zeros(0), allow_pickle=False)
        (folder / "steps.json").write_text(json.dumps(index))
        return cls(folder)

    def read(self) -> list[tuple[Step, NDArray[Any]]]:
        """The values are mapped, and read as they are used."""
        import numpy as np

        found, whole = [], np.memmap(self.path / "values", np.uint8, "r")
        with (self.path / "values").open("rb") as file:
            for fields, offset in json.loads((self.path / "steps.json").read_bytes()):
                file.seek(offset)
                np.lib.format.read_magic(file)
                shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
                value = np.ndarray(
                    shape, dtype, whole, file.tell(), order="F" if by_column else "C"
                )
                lists = {name: tuple(fields[name]) for name in ("sources", "names")}
                found.append((Step(**{**fields, **lists}), value))
        return found
