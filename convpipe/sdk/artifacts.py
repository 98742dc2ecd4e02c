"""Artifacts: immutable folders, each with a type and a little JSON."""

import importlib
from dataclasses import field
from functools import cache, reduce
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeAlias

from pydantic import TypeAdapter

from convpipe.files.json_values import plain
from convpipe.sdk import results
from convpipe.sdk.frozen import Frozen
from convpipe.sdk.signatures import Signature, TensorSpec

Precision: TypeAlias = Literal["f32", "bf16", "f16", "int8", "int4"]


class Artifact(Frozen):
    """What a stage returns. A subclass sets `kind` and may add fields that fit in JSON."""

    kind: ClassVar[str] = "artifact"

    path: Path = field(kw_only=False)
    """The folder. Never write to one that a stage was given."""
    digest: str = ""
    """The SHA-256 over the folder's files, which the engine sets."""

    def __init_subclass__(cls) -> None:
        if "kind" not in vars(cls):
            cls.kind = cls.__name__.lower()
        super().__init_subclass__()


class Files(Artifact):
    """Any files. They are published into `DIR/<name>/`."""


class Package(Files):
    """Files that hold copies of models, such as the folder that a server loads.

    It is published only if each of those models could be, and each gets its evidence beside it.
    """

    models: dict[str, str]
    """The digest of each model, by the path of its entry file within the folder."""


class Model(Artifact):
    """A model that a backend can run."""

    entry: ClassVar[str] = "model"
    """The file that a runtime opens. If it is called `model.*`, publishing puts the published
    name in place of `model`. Otherwise the whole folder is published under that name."""
    intermediate: ClassVar[bool] = False
    """Whether the type is a step on the way to a runtime, so that `optimize` passes over it."""

    signature: Signature
    precision: Precision = "f32"
    """The lowest precision in the weights or the arithmetic that reach its outputs. A candidate's
    sets the limit of a check."""
    arithmetic: Literal["f32", "bf16", "f16", "int8"] = "f32"
    """The lowest precision that a loaded model computes in, however its weights are stored.
    A reference's sets the limit too."""
    device: str | None = None
    """Where to run it, if not on the run's device."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Runtime settings, for the backend."""
    converted: bool = False
    """Whether a converter made it, which the engine sets."""
    partial: bool = False
    """Whether some weights kept their initial values. What is made of it is `unverified`."""
    rebatched: tuple[str, ...] = ()
    """The inputs whose batch size the file fixes and a hint changed. A check then demands that
    the samples of a batch stay apart."""
    companions: tuple[str, ...] = ()
    """The files in its folder that it takes to use the model, such as its tokenizer's. The engine
    hands them on to each model that a stage makes of it."""
    quantized: dict[str, tuple[float, int]] = field(default_factory=dict)
    """The scale and zero point of each integer output that stands for real numbers. A check
    compares those numbers."""
    state: tuple[TensorSpec, ...] = ()
    """What it keeps within itself from call to call. A converter makes each an input NAME, which
    starts at zeros, and an output NAME_next. With the setting `state`, its backend may give
    NAME_next too, and a check then compares that after every call."""
    processor_needs: tuple[str, ...] = ()
    """What a processor must have to run it as it was checked. `vnni` adds up products of
    full-range int8 without saturating, and `bf16` computes in that type."""

    @property
    def file(self) -> Path:
        """The path of the entry file."""
        return self.path / self.entry


class TensorFlowGraph(Model):
    """A TensorFlow graph as its author wrote it, cut at its inputs and outputs."""

    kind = "tf_graph"
    entry = "graph.pb"

    feeds: dict[str, str]
    """The placeholder of each input."""
    fetches: dict[str, str]
    """The tensor of each output."""
    constants: dict[str, Any] = field(default_factory=dict)
    """Values to feed on every call, by placeholder."""
    variables: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Each variable that the outputs need, and the names that a checkpoint may have for it.
    Once they are restored, `variables.npz` holds their values in this order."""


class SavedModel(Model):
    """A TensorFlow SavedModel, and the signature to serve."""

    kind = "saved_model"
    entry = "saved_model.pb"
    intermediate = True

    signature_key: str = "serving_default"
    tags: tuple[str, ...] = ("serve",)


class KerasModel(Model):
    """A Keras model or a tf.Module: its saved files, and the user's code that it needs."""

    kind = "keras"
    entry = "source"

    recipe: dict[str, Any]
    """How to build it again from those files. Only its backend reads this."""


class TorchModel(Model):
    """A PyTorch model as its author wrote it: its saved files, and the code that it needs."""

    kind = "torch"
    entry = "source"

    recipe: dict[str, Any]
    """How to build it again from those files. Only its own plugin reads this."""


class ExportedProgram(Model):
    """A graph from torch.export. It takes and gives flat tuples, in the signature's order."""

    kind = "pt2"
    entry = "model.pt2"
    intermediate = True

    packages: tuple[str, ...] = ()
    """Those that own some of its operators, such as torchvision. Import them before loading it."""


class TorchScript(Model):
    """A traced graph. It takes and gives flat tuples, in the signature's order.

    If it has conditions, its `forward` checks them, and the graph is its submodule `unguarded`.
    """

    kind = "torchscript"
    entry = "model.pt"
    intermediate = True

    sizes: tuple[tuple[int, ...], ...]
    """A shape for each input that the model takes."""
    packages: tuple[str, ...] = ()
    """Those that own some of its operators, such as torchvision. Import them before loading it."""


class TFLiteModel(Model):
    """A .tflite file, whose first subgraph has the signature's tensors, by name."""

    kind = "tflite"
    entry = "model.tflite"


class OnnxModel(Model):
    """An ONNX model. Over 2 GB, its weights lie in a file beside it."""

    kind = "onnx"
    entry = "model.onnx"


class OpenVINOModel(Model):
    """An OpenVINO IR: `model.xml` and `model.bin`."""

    kind = "openvino"
    entry = "model.xml"


class Description(Artifact):
    """What `inspect` shows of a model, besides its signature."""

    parameters: int
    operations: dict[str, int]
    """How often each kind of operation or layer occurs."""
    obstacles: tuple[str, ...] = ()
    """What stands in the way of converting it."""
    layers: tuple[dict[str, Any], ...] = ()
    """Each layer's `name`, `kind`, output `shapes` and number of `parameters`."""


class Batching(Artifact):
    """Whether a server may join a model's requests on the first axis, and split the answers."""

    largest: int = 0
    """The most samples that were shown to stay apart in a batch. 0 means that it must not."""
    obstacle: str | None = None
    """Why it must not, as the end of a sentence."""
    requests: int = 0
    """How many were tried."""


class Verdict(Artifact):
    """The outcome of a check. An `example.npz` in its folder tells `diagnose` where to look."""

    status: Literal["passed", "failed", "inconclusive"]
    message: str
    figures: dict[str, Any] = field(default_factory=dict)
    judged: tuple[str, ...] = ()
    """The digests of the models that this verdict vouches for, if it passed."""
    reference: str | None = None
    """The digest of the model that they were compared with."""

    def read_figures(self) -> results.Result | None:
        """The figures as one of the types in `convpipe.results`, if they carry its tag."""
        return results.read(self.figures)

    def calls_for(self, model: Model) -> Path:
        """The made-up calls to publish with a model, for `verify`. The file may not exist."""
        return self.path / f"{model.digest}.calls.npz"


@cache
def _adapter(kind: type) -> TypeAdapter[Artifact]:
    return TypeAdapter(kind)


def encode(artifact: Artifact) -> dict[str, Any]:
    """An artifact's type and fields as JSON. Where its folder lies is left out."""
    kind: type = type(artifact)
    fields = _adapter(kind).dump_python(artifact, exclude={"path"}, warnings=False)
    return {"type": f"{kind.__module__}:{kind.__qualname__}", "fields": plain(fields)}


def decode(data: dict[str, Any], path: Path) -> Artifact:
    """The artifact that `encode` described, with its files in `path`."""
    module, name = data["type"].split(":")
    kind: Any = reduce(getattr, name.split("."), importlib.import_module(module))
    return _adapter(kind).validate_python({**data["fields"], "path": path})
