"""Backends run one type of model: named arrays in, named arrays out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from convpipe.artifacts import Model

if TYPE_CHECKING:
    from numpy.typing import NDArray

Tensors: TypeAlias = dict[str, "NDArray[Any]"]
Predict: TypeAlias = Callable[[Tensors], Tensors]


@dataclass(frozen=True, kw_only=True)
class Backend:
    """How to run one type of model."""

    model_type: type[Model]
    open: Callable[..., Predict]
    """`open(model, *, device, settings)` loads the model and gives a function that runs it."""
    imports: Sequence[str] = ()
    """The libraries that `open` imports."""
    open_scores: Callable[..., Predict] | None = None
    """Like `open`, but the function gives, under the name of each integer, boolean or string
    output, the nearest float tensor that feeds it. An output that no float feeds is left out.
    Without this, a model that has only such outputs can be verified on real data alone."""
