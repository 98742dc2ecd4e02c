"""OpenVINO: convert to IR, and run it."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from convpipe import (
    Backend,
    Companions,
    Context,
    Dataset,
    Description,
    ExportedProgram,
    Graph,
    InputShapes,
    Model,
    OnnxModel,
    OpenVINOGenerator,
    OpenVINOModel,
    Predict,
    PythonCode,
    RuntimeDefaults,
    RuntimeView,
    SavedModel,
    Source,
    Stage,
    TFLiteModel,
    TorchModel,
    TorchScript,
    Trace,
    UnsupportedError,
    hookimpl,
    read_text,
    stage,
)
from convpipe_openvino.generators import files as generator_files
from convpipe_openvino.generators import stages as generator_stages
from convpipe_openvino.settings import PINNED, PRECISION, for_device, on_device

IMPORTS = ["openvino"]
_WITH_TORCH = ["torch", "torch._dynamo", "torch.export._trace", *IMPORTS]


@stage("openvino.convert", imports=IMPORTS, role="convert")
def convert(
    ctx: Context,
    model: SavedModel | OnnxModel | OpenVINOModel,
    inputs: InputShapes | None = None,
    precision: Literal["f32", "f16"] = "f32",
    extensions: list[PythonCode] | None = None,
) -> OpenVINOModel:
    """Convert a model to OpenVINO IR.

    `inputs` fixes the shapes of some inputs. `precision` is that of the stored weights.
    `extensions` are Python files, folders of them or shared libraries that convert operations
    which OpenVINO lacks.
    """
    from convpipe_openvino import conversion

    return conversion.to_ir(ctx, model, inputs or {}, precision, extensions or [])


@stage("openvino.convert_torch", imports=_WITH_TORCH, role="convert")
def convert_torch(
    ctx: Context,
    model: ExportedProgram | TorchScript,
    inputs: InputShapes | None = None,
    precision: Literal["f32", "f16"] = "f32",
    extensions: list[PythonCode] | None = None,
) -> OpenVINOModel:
    """Like `openvino.convert`, for what `torch.export` or `torch.trace` captured."""
    from convpipe_openvino import conversion

    return conversion.to_ir(ctx, model, inputs or {}, precision, extensions or [])


@stage(
    "openvino.export_torch",
    imports=_WITH_TORCH,
    role="shortcut",
    joins=["torch.export", convert_torch.name],
    internal=True,
)
def export_torch(
    ctx: Context,
    model: TorchModel,
    precision: Literal["f32", "f16"] = "f32",
    extensions: list[PythonCode] | None = None,
) -> Model:
    """Part of `convert`: `torch.export` and `openvino.convert_torch`, with no file between them."""
    from convpipe_openvino import conversion

    def to_ir(exported: ExportedProgram, program: Any) -> Model:
        return conversion.to_ir(ctx, exported, {}, precision, extensions or [], program)

    export_to = ctx.backend(model).export_to
    assert export_to
    return export_to(ctx, model, to_ir)


@stage("openvino.convert_tflite", imports=IMPORTS, role="convert")
def convert_tflite(
    ctx: Context,
    model: TFLiteModel,
    inputs: InputShapes | None = None,
    precision: Literal["f32", "f16"] = "f32",
    extensions: list[PythonCode] | None = None,
) -> OpenVINOModel:
    """Like `openvino.convert`, for a .tflite file that keeps no state."""
    from convpipe_openvino import conversion

    if model.state:
        raise UnsupportedError("OpenVINO would drop the state of a .tflite file.")
    # Widening a weight is exact, so only quantised arithmetic sets the two models apart.
    exact = replace(model, precision=model.arithmetic)
    return conversion.to_ir(ctx, exact, inputs or {}, precision, extensions or [])


def _with_weights(path: Path) -> list[Path]:
    return [path, *filter(Path.exists, [path.with_suffix(".bin")])]


@stage("openvino.read", imports=IMPORTS)
def read(
    ctx: Context,
    path: Annotated[Path, Companions(_with_weights)],
    weights: Path | None = None,
    inputs: InputShapes | None = None,
) -> OpenVINOModel:
    """Read an IR's .xml file, with the .bin beside it or in `weights`."""
    from convpipe_openvino import ir_files

    return ir_files.read_ir(ctx, path, weights or path.with_suffix(".bin"), inputs or {})


@stage("openvino.describe", imports=IMPORTS, role="describe")
def describe(ctx: Context, model: OpenVINOModel) -> Description:
    """Count an IR's parameters and operations."""
    from convpipe_openvino import ir_files

    return ir_files.describe(ctx, model)


@stage("openvino.load", imports=IMPORTS, hardware=True)
def load(
    ctx: Context,
    model: OpenVINOModel,
    device: str | None = None,
    precision: Literal["f32", "bf16", "f16"] = "f32",
    settings: dict[str, str | int | bool] | None = None,
) -> OpenVINOModel:
    """Compile an IR for a device, and record the device and the precision really in use.

    `device` defaults to the run's. `precision` is that of the arithmetic. `settings` are further
    OpenVINO properties, such as PERFORMANCE_HINT.
    """
    from convpipe_openvino import runtime

    device = runtime.usable(device or ctx.device)
    chosen = for_device({PRECISION: precision, **(settings or {})}, device)
    if precision == "f32" and PRECISION not in (settings or {}):
        precision = chosen[PRECISION]
    ctx.result.update(runtime.in_use(runtime.compile_model(model, device, chosen)))
    ctx.note(f"Runs on {ctx.result['device']} in {ctx.result['precision']}.")
    order = ["f32", "f16", "bf16", "int8", "int4"]
    used = ctx.result["precision"] if ctx.result["precision"] in order else precision
    computed = min(used, precision, key=order.index)
    lowest: Any = max(model.precision, computed, key=order.index)
    arithmetic: Any = max(model.arithmetic, computed, key=order.index)
    needs = {*model.processor_needs, "bf16"} - (set() if used == "bf16" else {"bf16"})
    model = replace(model, precision=lowest, arithmetic=arithmetic, settings=chosen)
    return replace(model, device=device, processor_needs=tuple(sorted(needs)))


@stage("openvino.bf16", imports=IMPORTS, role="variant", hardware=True, processor_needs=["bf16"])
def bf16(ctx: Context, model: OpenVINOModel) -> OpenVINOModel:
    """Compute in bf16, on a processor that has it. The files stay as they are.

    Of a quantised model, that concerns the operations which were left in floats.
    """
    if "bf16" not in ctx.processor_features(model):
        raise UnsupportedError("OpenVINO finds no bf16 on this processor. Leave this stage out.")
    return replace(
        model,
        settings={**model.settings, PRECISION: "bf16"},
        precision="bf16" if model.precision in ("f32", "f16") else model.precision,
        arithmetic="int8" if model.arithmetic == "int8" else "bf16",
        processor_needs=tuple(sorted({*model.processor_needs, "bf16"})),
    )


@stage("openvino.quantize", imports=[*IMPORTS, "nncf"], role="variant", hardware=True)
def quantize(
    ctx: Context,
    model: OpenVINOModel,
    dataset: Dataset | None = None,
    samples: Annotated[int, Field(ge=1)] = 300,
    full_range: bool = False,
    draft: bool = False,
) -> OpenVINOModel:
    """Quantise weights and activations to int8, calibrated on `samples` of the `dataset`.

    `full_range` gives the weights all 8 bits in place of 7. That loses less, and needs VNNI.
    A `draft` is made quickly and runs as fast, but is good only for timing.
    """
    from convpipe_openvino import quantization

    return quantization.quantize(ctx, model, dataset, samples, full_range, draft)


@stage("openvino.quantize_weights", imports=[*IMPORTS, "nncf"], role="variant")
def quantize_weights(ctx: Context, model: OpenVINOModel) -> OpenVINOModel:
    """Store the weights as int8. It needs no data."""
    from convpipe_openvino import quantization

    return quantization.quantize_weights(ctx, model)


@stage("openvino.quantize_within", imports=[*IMPORTS, "nncf"], role="variant", hardware=True)
def quantize_within(
    ctx: Context,
    model: OpenVINOModel,
    dataset: Dataset | None = None,
    samples: Annotated[int, Field(ge=1)] = 300,
    max_drop: Annotated[float, Field(ge=0)] = 0.01,
    metric: str | None = None,
    score: str | None = None,
    full_range: bool = False,
) -> OpenVINOModel:
    """Quantise, then put operations back into floats until at most `max_drop` is lost.

    That is measured on the calibration samples, as agreement unless you name a `metric`.
    `full_range` is as for `openvino.quantize`.
    """
    from convpipe_openvino import quantization

    return quantization.quantize_within(
        ctx, model, dataset, samples, max_drop, metric, score, full_range
    )


@stage("openvino.tap", imports=IMPORTS, role="tap", hardware=True, internal=True)
def tap(ctx: Context, model: OpenVINOModel, call: Dataset) -> Trace:
    """Record every tensor of one call, for `diagnose`."""
    from convpipe_openvino import tensor_tap

    return tensor_tap.tap(ctx, model, call.call())


@stage("openvino.cut", imports=IMPORTS, role="cut", internal=True)
def cut(ctx: Context, model: OpenVINOModel, call: Dataset, output: str) -> OpenVINOModel:
    """Cut out what lies between the steps of a trace that `call` feeds and the step `output`."""
    from convpipe_openvino import tensor_tap

    return tensor_tap.cut(ctx, model, call.call(), output)


def _open(model: OpenVINOModel, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_openvino import runtime

    return runtime.open_model(model, device, settings)


def _open_generator(model: OpenVINOGenerator, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_openvino.generators import steps

    return steps.open_generator(model, device, settings)


def _open_logits(model: OpenVINOModel, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_openvino import runtime

    return runtime.open_logits(model, device, settings)


def _open_scores(model: OpenVINOModel, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_openvino import runtime

    return runtime.open_scores(model, device, settings)


def _open_tensor(
    model: OpenVINOModel, name: str, *, device: str, settings: dict[str, Any]
) -> Predict:
    from convpipe_openvino import runtime

    return runtime.open_tensor(model, name, device, settings)


def _prepend(
    ctx: Context, model: OpenVINOModel, graph: Graph, result: OpenVINOModel
) -> OpenVINOModel:
    from convpipe_openvino import prepending

    return prepending.prepend(ctx, model, graph, result)


def _view(model: OpenVINOModel, device: str) -> RuntimeView:
    from convpipe_openvino import runtime

    return runtime.view(model, device)


def _defaults(
    model: OpenVINOModel | OpenVINOGenerator, *, device: str, settings: dict[str, Any]
) -> RuntimeDefaults | None:
    from convpipe_openvino import runtime

    file = model.entry
    if isinstance(model, OpenVINOGenerator):
        file = generator_files.graphs_of(model)[-1]
    return runtime.defaults(model, file, device, settings[PRECISION])


def _features(model: Model, device: str) -> list[str]:
    from convpipe_openvino import runtime

    return runtime.features(model, device)


def _graph(model: OpenVINOModel) -> Graph:
    from convpipe_openvino import plain_graph

    return plain_graph.read(model)


@hookimpl
def convpipe_stages() -> list[Stage]:
    values = [*globals().values(), *vars(generator_stages).values()]
    return [value for value in values if isinstance(value, Stage)]


@hookimpl
def convpipe_detect(path: Path) -> Source | None:
    if (path / OpenVINOGenerator.entry).is_file() and any(path.glob("openvino_*model.xml")):
        reader = generator_stages.read.name
        return Source(stage=reader, arguments={"path": path}, format="an OpenVINO generator")
    xml = path.with_suffix(".xml") if path.suffix == ".bin" else path
    if xml.is_file() and re.search(r"<net\s[^>]*version=", read_text(xml, limit=1024)):
        return Source(stage=read.name, arguments={"path": xml}, format="an OpenVINO IR")
    return None


@hookimpl
def convpipe_backends() -> list[Backend]:
    return [
        Backend(
            model_type=OpenVINOModel,
            imports=IMPORTS,
            open=_open,
            open_scores=_open_scores,
            open_logits=_open_logits,
            takes_nudge=True,
            prepend=_prepend,
            open_tensor=_open_tensor,
            graph=_graph,
            view=_view,
            narrows={"int64": "int32", "uint64": "int32", "float64": "float32"},
            thread_safe=True,
            pins=PINNED,
            on_device=on_device,
            defaults=_defaults,
            features=_features,
        ),
        Backend(
            model_type=OpenVINOGenerator,
            imports=IMPORTS,
            open=_open_generator,
            pins=generator_files.PINNED,
            on_device=on_device,
            defaults=_defaults,
        ),
    ]
