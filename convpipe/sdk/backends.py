"""Backends run one type of model: named arrays in, named arrays out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from convpipe.sdk.artifacts import Model

if TYPE_CHECKING:
    from numpy.typing import NDArray

Tensors: TypeAlias = dict[str, "NDArray[Any]"]
Predict: TypeAlias = Callable[[Tensors], Tensors]


@dataclass(frozen=True, kw_only=True)
class Backend:
    """How to run one type of model."""

    model_type: type[Model]
    open: Callable[..., Predict]
    """`open(model, *, device, settings)` loads the model and gives a function that runs it.
    A benchmark may add the settings `threads`, and `callers` if it calls from several at once."""
    imports: Sequence[str] = ()
    """The libraries that `open` imports."""
    open_scores: Callable[..., Predict] | None = None
    """Like `open`, but the function gives, under the name of each integer, boolean or string
    output, the nearest float tensor that feeds it. An output that no float feeds is left out.
    Without this, a model that has only such outputs can be verified on real data alone."""
    open_native: Callable[[Any], Any] | None = None
    """Gives a model as its framework's own object, for users' code that needs it."""
    thread_safe: bool = False
    """Whether several threads may call one opened model."""
    save: Callable[..., None] | None = None
    """`save(model, native, **options)` finishes a model that a converter holds as the format's own
    object, and writes it into `model.path`. Converters reach it through `Context.save`."""
