"""ONNX: load and simplify models, and run them in ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from convpipe import (
    Backend,
    Context,
    Dataset,
    Description,
    Graph,
    InputShapes,
    Model,
    OnnxGenerator,
    OnnxModel,
    Predict,
    RuntimeDefaults,
    RuntimeView,
    Source,
    Stage,
    Trace,
    hookimpl,
    stage,
)

IMPORTS = ["onnxruntime", "onnx"]


@stage("onnx.load", imports=IMPORTS)
def load(
    ctx: Context,
    path: Path,
    inputs: InputShapes | None = None,
    outputs: list[str] | None = None,
    constants: dict[str, JsonValue] | None = None,
) -> OnnxModel:
    """Load an ONNX model, with its external data.

    `inputs` and `outputs` may be any tensors: the graph is cut there. `constants` fix inputs.
    """
    from convpipe_onnx import loading

    return loading.load(ctx, path, inputs or {}, outputs or [], constants or {})


@stage("onnx.convert", imports=IMPORTS, role="convert")
def convert(
    ctx: Context,
    model: OnnxModel,
    precision: Literal["f32", "f16"] = "f32",
    opset: int | None = None,
) -> OnnxModel:
    """Fold an ONNX model's constants and constant branches, and set its opset and precision.

    `precision` is that of the stored weights.
    """
    from convpipe_onnx import rewrites

    return rewrites.apply(ctx, model, precision, opset)


@stage("onnx.rewrite", imports=IMPORTS, role="rewrite")
def rewrite(ctx: Context, model: OnnxModel, to: str | None = None) -> OnnxModel:
    """Replace the operations that the target `to` lacks or gets wrong with plainer ones."""
    from convpipe_onnx.rewrites import repairing

    return repairing.repair(ctx, model, to)


@stage("onnx.describe", imports=IMPORTS, role="describe")
def describe(ctx: Context, model: OnnxModel) -> Description:
    """Count an ONNX model's parameters and operations."""
    from convpipe_onnx import loading

    return loading.describe(ctx, model)


@stage("onnx.quantize", imports=IMPORTS, role="variant", hardware=True)
def quantize(
    ctx: Context,
    model: OnnxModel,
    dataset: Dataset | None = None,
    samples: Annotated[int, Field(ge=1)] = 300,
    full_range: bool = False,
    draft: bool = False,
) -> OnnxModel:
    """Quantise weights and activations to int8, calibrated on `samples` of the `dataset`.

    `full_range` gives the weights all 8 bits in place of 7. That loses less, and needs VNNI.
    A `draft` is made quickly and runs as fast, but is good only for timing.
    """
    from convpipe_onnx import quantization

    return quantization.quantize(ctx, model, dataset, samples, full_range, draft)


@stage("onnx.quantize_weights", imports=IMPORTS, role="variant", hardware=True)
def quantize_weights(ctx: Context, model: OnnxModel, full_range: bool = False) -> OnnxModel:
    """Store the weights of matrix products as int8. Their inputs are quantised on each call.

    `full_range` is as for `onnx.quantize`.
    """
    from convpipe_onnx import quantization

    return quantization.quantize_weights(ctx, model, full_range)


@stage("onnx.tap", imports=IMPORTS, role="tap", hardware=True, internal=True)
def tap(ctx: Context, model: OnnxModel, call: Dataset) -> Trace:
    """Record every tensor of one call, for `diagnose`."""
    from convpipe_onnx import tensor_tap

    return tensor_tap.tap(ctx, model, call.call())


@stage("onnx.cut", imports=IMPORTS, role="cut", internal=True)
def cut(ctx: Context, model: OnnxModel, call: Dataset, output: str) -> OnnxModel:
    """Cut out what lies between the steps of a trace that `call` feeds and the step `output`."""
    from convpipe_onnx import tensor_tap

    return tensor_tap.cut(ctx, model, call.call(), output)


@stage("onnx.load_generator", imports=IMPORTS)
def load_generator(
    ctx: Context, path: Path, task: Literal["generate"] | None = None
) -> OnnxGenerator:
    """Load the folder of a generator that was published for ONNX Runtime. It needs no `task`."""
    return OnnxGenerator.from_folder(ctx.keep(path))


@stage("onnx_generator.int8", imports=IMPORTS, role="variant")
def generator_int8(ctx: Context, model: OnnxGenerator) -> OnnxGenerator:
    """Store the weights of a generator's matrix products as int8. It needs no data."""
    from convpipe_onnx.generators import weights

    return weights.quantize(ctx, model, "int8")


@stage("onnx_generator.int4", imports=IMPORTS, role="variant")
def generator_int4(
    ctx: Context, model: OnnxGenerator, group_size: Literal[16, 32, 64, 128] = 32
) -> OnnxGenerator:
    """Store them as int4, with a scale for each `group_size`, or for fewer if only that divides.

    The layer that gives the logits gets int8.
    """
    from convpipe_onnx.generators import weights

    return weights.quantize(ctx, model, "int4", group_size)


def _open_generator(model: OnnxGenerator, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_onnx.generators import steps

    return steps.open_generator(model, device, settings)


def _open(model: OnnxModel, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_onnx import runtime

    return runtime.open_model(model, device, settings)


def _open_logits(model: OnnxModel, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_onnx import runtime

    return runtime.open_logits(model, device, settings)


def _open_scores(model: OnnxModel, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_onnx import runtime

    return runtime.open_scores(model, device, settings)


def _open_tensor(model: OnnxModel, name: str, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_onnx import runtime

    return runtime.open_tensor(model, name, device, settings)


def _prepend(ctx: Context, model: OnnxModel, graph: Graph, result: OnnxModel) -> OnnxModel:
    from convpipe_onnx import prepending

    return prepending.prepend(ctx, model, graph, result)


def _defaults(model: Model, *, device: str, settings: dict[str, Any]) -> RuntimeDefaults | None:
    from convpipe_onnx import runtime

    return runtime.defaults(model, device, settings)


def _features(model: Model, device: str) -> list[str]:
    from convpipe_onnx import runtime

    return runtime.features(device)


def _save(model: OnnxModel, proto: Any, **options: Any) -> None:
    from convpipe_onnx import saving

    saving.save(model, proto, **options)


def _view(model: OnnxModel, device: str) -> RuntimeView:
    from convpipe_onnx import runtime

    return runtime.view(model, device)


def _graph(model: OnnxModel) -> Graph:
    from convpipe_onnx import plain_graph

    return plain_graph.read(model)


def _locate(model: OnnxModel, operations: Sequence[str]) -> dict[str, list[str]]:
    from convpipe_onnx import places

    return places.locate(model, operations)


@hookimpl
def convpipe_stages() -> list[Stage]:
    return [value for value in globals().values() if isinstance(value, Stage)]


@hookimpl
def convpipe_backends() -> list[Backend]:
    return [
        Backend(
            model_type=OnnxModel,
            imports=IMPORTS,
            open=_open,
            open_scores=_open_scores,
            open_logits=_open_logits,
            takes_nudge=True,
            save=_save,
            prepend=_prepend,
            open_tensor=_open_tensor,
            graph=_graph,
            view=_view,
            locate=_locate,
            thread_safe=True,
            defaults=_defaults,
            features=_features,
        ),
        Backend(
            model_type=OnnxGenerator, imports=IMPORTS, open=_open_generator, defaults=_defaults
        ),
    ]


@hookimpl
def convpipe_detect(path: Path) -> Source | None:
    if (path / OnnxGenerator.entry).is_file() and any(path.glob("*model.onnx")):
        arguments = {"path": path}
        return Source(stage=load_generator.name, arguments=arguments, format="an ONNX generator")
    if not path.is_file():
        return None
    with path.open("rb") as file:
        head = file.read(3)
    # The protobuf starts with the IR version, then one of the fields that may follow it.
    if len(head) == 3 and head[0] == 0x08 and 3 <= head[1] < 64 and head[2] in b'\x12\x1a"(2:B':
        return Source(stage=load.name, arguments={"path": path}, format="an ONNX model")
    return None
