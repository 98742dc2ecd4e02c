"""What a plugin supplies so that the core can run and export a live model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from convpipe.sdk.backends import Tensors
from convpipe.sdk.signatures import TensorSpec
from convpipe.sdk.size_conditions import SizeCondition


@dataclass(frozen=True, kw_only=True)
class LiveExport:
    """A live model's graph, ready to be saved."""

    fingerprint: str
    """Stands for the graph and its weights, and is the same in the next process."""
    save: Callable[[Path], Path]
    """Writes into an empty folder, and returns the path that `load` is to read."""
    hints: Mapping[str, Any] = field(default_factory=dict)
    """Options for `load`."""
    conditions: tuple[SizeCondition, ...] = ()
    """The sizes that it holds for, if not for all. `load` must find the same in the saved files."""


class LiveAdapter(Protocol):
    """One live model, as its framework's plugin presents it."""

    routes: Sequence[str]
    """The ways to export it, best first."""
    parameters: Sequence[str]
    """The names of its arguments, in order."""
    input_names: Any
    """Its first argument with a name in place of each tensor, or None if it declares none."""

    def is_tensor(self, value: Any) -> bool:
        """Whether this is a dense tensor of the framework."""

    def to_numpy(self, tensor: Any) -> Any:
        """The tensor's values. They may share its memory."""

    def from_numpy(self, array: Any) -> Any:
        """A tensor of these values. It may share their memory."""

    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Run the model in inference mode, and restore the mode that it was in."""

    def weights(self) -> list[Any]:
        """A copy of every weight and state variable, as arrays."""

    def restore(self, weights: Sequence[Any]) -> None:
        """Put back what `weights` gave."""

    def export(
        self,
        route: str,
        function: Callable[[Mapping[str, Any]], dict[str, Any]],
        inputs: Sequence[TensorSpec],
        example: Tensors,
    ) -> LiveExport:
        """Trace `function`, which calls the model with named tensors and gives named tensors.

        Raise if this route cannot take the model, or cannot keep the dynamic axes of `inputs`.
        """
