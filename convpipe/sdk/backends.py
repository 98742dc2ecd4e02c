"""Backends run one type of model: named arrays in, named arrays out."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from convpipe.sdk.artifacts import Model
from convpipe.sdk.signatures import Signature

if TYPE_CHECKING:
    from numpy.typing import NDArray

Tensors: TypeAlias = dict[str, "NDArray[Any]"]
Predict: TypeAlias = Callable[[Tensors], Tensors]

_NEEDS = {
    "vnni": "a processor with VNNI or the like. Without it, its int8 products saturate, and its "
    "answers are wrong",
    "bf16": "a processor with bf16. Without it, it is slower, if it runs at all",
}


def need_in_words(feature: str) -> str:
    """What one of a model's `processor_needs` means to its users."""
    return f"The model needs {_NEEDS.get(feature, f'a processor with {feature}')}."


@dataclass(frozen=True, kw_only=True)
class Nudge:
    """How to disturb a model by about as much as rounding does, to see how far its answers move."""

    weight: Callable[[NDArray[Any]], NDArray[Any]] = lambda stored: stored
    """Gives what to use in place of a stored float tensor."""
    ties: float = 0.0
    """Each float that an argmax, a top-k, a sort or a suppression of boxes ranks is to move at
    random, by up to this share of itself. Zeros are to move too."""
    seed: int = 1
    unclipped: bool = False
    """Whether the quantisers of activations are to round at their step, but at any magnitude."""
    logarithms: float = 0.0
    """Each logarithm's result is to move at random, by up to this share of itself."""


class Operation(NamedTuple):
    """One node. Its kind, operands and attributes are those of ONNX's operator, if it has one."""

    kind: str
    inputs: Sequence[str]
    """A branch or a loop also lists the outer tensors that its body reads."""
    outputs: Sequence[str]
    attributes: Mapping[str, Any]


class Graph(NamedTuple):
    """Operations in the order in which they can run. The inputs have the signature's names."""

    operations: Sequence[Operation]
    constants: Mapping[str, Any]
    """Each stored tensor as an array. For a large one, any array of its shape will do."""


@dataclass(frozen=True, kw_only=True)
class RuntimeDefaults:
    """What a runtime would choose by itself on one device, in place of a model's settings."""

    settings: Mapping[str, Any]
    pinning_line: str
    """One line of Python that opens the model with its own settings."""


@dataclass(frozen=True, kw_only=True)
class RuntimeView:
    """A model as its runtime reads it from the file. A server's config must match this."""

    signature: Signature
    device: str
    """The one that the runtime really takes, under its own name for it."""
    capped: tuple[str, ...] = ()
    """The inputs and outputs with a dynamic axis that has an upper bound."""
    keeps_state: bool = False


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
    open_logits: Callable[..., Predict] | None = None
    """Like `open`, but the function gives, under the name of each output that a sigmoid or a
    softmax makes, the tensor that feeds it. With it, saturation hides no fault from a check."""
    takes_nudge: bool = False
    """Whether `open`, `open_scores` and `open_logits` obey a `Nudge` in the setting `nudge`.
    Without that, a check measures rounding by moving the inputs alone."""
    open_native: Callable[[Any], Any] | None = None
    """Gives a model as its framework's own object, for users' code that needs it."""
    export_to: Callable[..., Model] | None = None
    """`export_to(ctx, model, convert)` serves a shortcut. It exports the model, writes nothing, and
    gives `convert(exported, program)`. If that cannot be, it writes and gives `exported`."""
    view: Callable[[Any, str], RuntimeView] | None = None
    """`view(model, device)` tells how the runtime reads the model. Packages need it."""
    thread_safe: bool = False
    """Whether several threads may call one opened model."""
    save: Callable[..., None] | None = None
    """`save(model, native, **options)` finishes a model that a converter holds as the format's own
    object, and writes it into `model.path`. Converters reach it through `Context.save`."""
    prepend: Callable[..., Model] | None = None
    """`prepend(ctx, model, graph, result)` puts a `Graph` before one of the model's inputs, for
    `bake`. The graph reads the input's name, and its last tensor takes the input's place. Its
    operations are those of opset 13, but a Cast names a NumPy type. It writes and gives `result`,
    which has the new signature."""
    open_tensor: Callable[..., Predict] | None = None
    """`open_tensor(model, name, *, device, settings)` is like `open`, but the function gives only
    the inner tensor of that name. The check of a baked model reads its pixels with it."""
    graph: Callable[[Any], Graph] | None = None
    """Gives a model's graph. A check reads from it which values of the inputs are worth trying."""
    locate: Callable[[Any, Sequence[str]], Mapping[str, Sequence[str]]] | None = None
    """`locate(model, operations)` says where each kind of operation is, as the model's author
    knows it: by a layer, a node or a line. `Context.refusal` uses it."""
    cuts: Callable[[Any, Sequence[str]], Sequence[str]] | None = None
    """`cuts(model, operations)` names the tensors that, as inputs, leave those kinds of operation
    out, where that is a sensible place to cut. `Context.refusal` gives them as flags."""
    narrows: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The types that the runtime computes in a narrower one, as in `{"int64": "int32"}`."""
    pins: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The settings that `open` applies, unless the model has its own values for them."""
    on_device: Callable[[Model, str], Model] | None = None
    """`on_device(model, device)` gives the model with the settings and the precision that a device
    forces on it. The limit of a check and the evidence follow. It imports no framework."""
    defaults: Callable[..., RuntimeDefaults | None] | None = None
    """`defaults(model, *, device, settings)` tells which of the settings that bear on the answers
    would have other values if nobody set them, or gives None. A check then measures those too."""
    features: Callable[[Model, str], Collection[str]] | None = None
    """`features(model, device)` names those of the `processor_needs` that the runtime really meets
    on a device. Without it, `optimize` builds no variant that needs any."""

    def as_run(self, model: Model, device: str) -> Model:
        """The model as it runs on its own device or, if it names none, on this one."""
        return self.on_device(model, model.device or device) if self.on_device else model

    def settings_for(self, model: Model) -> dict[str, Any]:
        """The runtime settings that the model is checked with, and that its users must keep."""
        return {**self.pins, **model.settings}
