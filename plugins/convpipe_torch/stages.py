"""The stages. Each imports the module that does its work."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from convpipe import (
    Companions,
    Context,
    Dataset,
    Description,
    ExportedProgram,
    Files,
    FlowContext,
    InputError,
    InputShapes,
    Model,
    OnnxModel,
    PythonObject,
    TorchModel,
    TorchScript,
    Trace,
    flow,
    stage,
)
from convpipe_torch.generators.artifact import TorchGenerator
from convpipe_torch.hub import revisions, source_files

# torch would import the inner ones in each worker, which takes a second.
_EXPORT = ["torch", "torch._dynamo", "torch.export._trace", "torch.export.pt2_archive._package"]
_TO_ONNX = [*_EXPORT, "onnx", "onnxscript", "onnxscript.function_libs.torch_lib.ops", "torch.onnx"]
_TRANSFORMERS = [
    "torch",
    "transformers",
    "transformers.modeling_utils",
    "transformers.modeling_layers",
    "transformers.masking_utils",
]


@stage("torch.load", imports=["torch", "safetensors"])
def load(
    ctx: Context,
    path: Path,
    model_class: PythonObject | None = None,
    hparams: Path | None = None,
    weights_key: str | None = None,
    partial: bool = False,
    inputs: InputShapes | None = None,
    outputs: list[str] | None = None,
    constants: dict[str, JsonValue] | None = None,
    example: Path | None = None,
) -> TorchModel:
    """Load a PyTorch or Lightning checkpoint, a TorchScript model or a .pt2 file.

    A checkpoint needs `model_class`, which takes its arguments from the checkpoint and from
    `hparams`. `weights_key` says where in it the weights are. With `partial`, whatever fits is
    loaded. `inputs` or `example` give the shapes, and `constants` the other arguments of `forward`.
    """
    from convpipe_torch.load import interface, loader

    recipe = loader.keep_sources(ctx, path, model_class, hparams, weights_key, partial)
    hints = interface.Hints(inputs or {}, outputs or [], constants or {}, example)
    return loader.load(ctx, recipe, hints)


@flow("hf.load")
def load_transformers(
    ctx: FlowContext,
    name: str | None = None,
    path: Path | None = None,
    partial: bool = False,
    inputs: InputShapes | None = None,
    outputs: list[str] | None = None,
    constants: dict[str, JsonValue] | None = None,
    example: Path | None = None,
    model_class: PythonObject | None = None,
    task: Literal["generate"] | None = None,
) -> Model:
    """Load a Transformers model.

    `name` is a model on the hub, as NAME or NAME@REVISION. `path` is a local folder.
    `model_class`, such as `transformers:BertForTokenClassification`, overrides its config.json.
    With `task: generate`, a language model is a generator, as an encoder-decoder is anyway.
    """
    options = {key: value for key, value in locals().items() if key not in ("ctx", "name", "path")}
    if bool(name) == bool(path):
        raise InputError("hf.load takes either 'name' or 'path'.")
    source = {"path": path} if path else revisions.pinned(ctx, str(name))
    model: TorchModel | TorchGenerator = ctx.submit(read_transformers, **source, **options).result()
    ctx.result["weights"] = model.recipe["weights"]
    return model


@stage("hf.read", imports=_TRANSFORMERS, internal=True)
def read_transformers(
    ctx: Context,
    name: str | None = None,
    commit: str | None = None,
    path: Annotated[Path, Companions(source_files.within)] | None = None,
    partial: bool = False,
    inputs: InputShapes | None = None,
    outputs: list[str] | None = None,
    constants: dict[str, JsonValue] | None = None,
    example: Path | None = None,
    model_class: PythonObject | None = None,
    task: Literal["generate"] | None = None,
) -> Model:
    """Part of `hf.load`: read a folder, or one commit of a model on the hub."""
    from convpipe_torch.hub import hub_loader
    from convpipe_torch.load import interface

    hints = interface.Hints(inputs or {}, outputs or [], constants or {}, example)
    return hub_loader.load(ctx, str(name or path), commit, model_class, partial, hints, task)


@stage("torch.rewrite", imports=["torch"], role="rewrite")
def rewrite(ctx: Context, model: TorchModel) -> TorchModel:
    """Replace operations that converters lack or get wrong, such as `istft` and `linalg.inv`."""
    from convpipe_torch.capture import artifacts

    return artifacts.rewrite(ctx, model)


@stage("torch.export", imports=_EXPORT, role="convert")
def export(ctx: Context, model: TorchModel) -> ExportedProgram:
    """Capture a model with torch.export."""
    from convpipe_torch.capture import artifacts

    exported = artifacts.export(ctx, model)
    assert isinstance(exported, ExportedProgram)
    return exported


@stage("torch.trace", imports=["torch"], role="convert")
def trace(ctx: Context, model: TorchModel, bake_branches: bool = False) -> TorchScript:
    """Capture a model by tracing, or with torch.jit.script if its path depends on its input.

    `bake_branches` accepts a trace that always goes the way that the example went.
    """
    from convpipe_torch.capture import artifacts

    return artifacts.trace(ctx, model, bake_branches)


@stage("torch.script", imports=["torch"], role="convert")
def script(ctx: Context, model: TorchModel) -> TorchScript:
    """Capture a model with torch.jit.script, which keeps its branches and loops."""
    from convpipe_torch.capture import artifacts

    return artifacts.script(ctx, model)


@stage("torch.to_onnx", imports=_TO_ONNX, role="convert")
def to_onnx(
    ctx: Context, model: ExportedProgram | TorchScript, opset: int | None = None
) -> OnnxModel:
    """Convert a captured model to ONNX."""
    from convpipe_torch import onnx_export

    return onnx_export.to_onnx(ctx, model, opset)


@stage(
    "torch.export_to_onnx",
    imports=_TO_ONNX,
    role="shortcut",
    joins=[export.name, to_onnx.name],
    internal=True,
)
def export_to_onnx(ctx: Context, model: TorchModel, opset: int | None = None) -> Model:
    """Part of `convert`: `torch.export` and `torch.to_onnx`, with no file between them."""
    from convpipe_torch import onnx_export
    from convpipe_torch.capture import artifacts

    return artifacts.export(
        ctx, model, lambda exported, program: onnx_export.to_onnx(ctx, exported, opset, program)
    )


@stage("torch.describe", imports=["torch"], role="describe")
def describe(ctx: Context, model: TorchModel) -> Description:
    """List a model's layers, with their output shapes and parameter counts."""
    from convpipe_torch import description

    return description.describe(ctx, model)


@stage("torch.tap", imports=["torch"], role="tap", hardware=True, internal=True)
def tap(ctx: Context, model: TorchModel | ExportedProgram | TorchScript, call: Dataset) -> Trace:
    """Record every tensor of one call, for `diagnose`."""
    from convpipe_torch import tensor_tap

    return tensor_tap.tap(ctx, model, call.call())


@stage("torch.save_checkpoint", imports=["torch"])
def save_checkpoint(
    ctx: Context,
    model: TorchModel,
    key: str | None = "model",
    name: Annotated[str, Field(pattern=r"^\w[\w. -]*$")] = "checkpoint.pt",
) -> Files:
    """Write the plain single model's weights under `key`, or at the top level if it is null."""
    import torch

    from convpipe_torch.load import builder

    weights = builder.build(model.path, model.recipe).model.state_dict()
    if model.partial:
        ctx.warn(f"{name} holds initial values for the weights that were not loaded.")
    torch.save({key: weights} if key else weights, ctx.out / name)
    return Files(ctx.out)
