"""The TensorFlow stages. Each imports the module that does its work."""

from pathlib import Path
from typing import Annotated

from pydantic import JsonValue

from convpipe import (
    Companions,
    Context,
    Dataset,
    Description,
    FlowContext,
    InputError,
    InputShapes,
    Model,
    OnnxModel,
    SavedModel,
    SizeCondition,
    TensorFlowGraph,
    Trace,
    flow,
    stage,
)
from convpipe_tensorflow.load import checkpoint_files

IMPORTS = ["tensorflow", "networkx"]
ONNX_IMPORTS = [*IMPORTS, "tf2onnx", "onnx", "onnxruntime"]
CheckpointPath = Annotated[Path, Companions(checkpoint_files.companions)]


def _saved_model_parts(folder: Path) -> list[Path]:
    parts: tuple[str, ...] = (
        "saved_model.pb",
        "saved_model.pbtxt",
        "variables",
        "assets",
        "keras_metadata.pb",
    )
    parts += (f"assets.extra/{SizeCondition.METADATA_KEY}.json",)
    if not any((folder / name).is_file() for name in parts[:2]):
        raise InputError(f"{folder} is not a SavedModel's folder: it holds no saved_model.pb.")
    return [folder / name for name in parts if (folder / name).exists()]


@stage("tf.load_graph", imports=IMPORTS)
def load_graph(
    ctx: Context,
    path: Path,
    inputs: InputShapes | None = None,
    outputs: list[str] | None = None,
    constants: dict[str, JsonValue] | None = None,
    example: Path | None = None,
    incomplete: bool = False,
) -> TensorFlowGraph:
    """Load a frozen graph, a GraphDef or a MetaGraph, in binary or text form.

    `inputs` may be any tensors, each with an optional shape: the graph is cut there. `constants`
    are fed on every call, such as a keep probability of 1. What is left out is worked out from
    the graph's structure, and from the shapes in `example`. With `incomplete`, an ambiguous
    interface is a warning.
    """
    from convpipe_tensorflow.load import graphs

    hints = graphs.Hints(inputs or {}, outputs or [], constants or {}, example, incomplete)
    return graphs.load_graph(ctx, path, hints)


@stage("tf.restore_checkpoint", imports=IMPORTS)
def restore_checkpoint(
    ctx: Context, graph: TensorFlowGraph, checkpoint: CheckpointPath
) -> TensorFlowGraph:
    """Give a graph's variables their values from a V1 or V2 checkpoint.

    `checkpoint` is its prefix, any one of its files, or its folder.
    """
    from convpipe_tensorflow.load import checkpoint_values

    return checkpoint_values.restore(ctx, graph, checkpoint)


@flow("tf.load")
def load(
    ctx: FlowContext,
    path: Path,
    weights: CheckpointPath | None = None,
    inputs: InputShapes | None = None,
    outputs: list[str] | None = None,
    constants: dict[str, JsonValue] | None = None,
    example: Path | None = None,
    incomplete: bool = False,
) -> TensorFlowGraph:
    """Load a graph and, if it has variables, the checkpoint in `weights` or the one beside it."""
    interface = {"inputs": inputs, "outputs": outputs, "constants": constants, "example": example}
    graph: TensorFlowGraph = ctx.submit(
        load_graph, path=path, incomplete=incomplete, **interface
    ).result()
    if graph.variables and not weights:
        found = checkpoint_files.beside(path)
        if found is None:
            count = len(graph.variables)
            problem = (
                f"{path.name} has {count} variable{'s' * (count > 1)} but no values for them.\n"
                "No checkpoint lies beside it. Pass one with --weights PREFIX."
            )
            if not incomplete:
                raise InputError(problem)
            ctx.warn(problem)
            return graph
        ctx.note(
            (found.choice or f"Its checkpoint is {found.prefix.name}.")
            + " Override: --weights PREFIX"
        )
        weights = found.prefix
    if weights:
        graph = ctx.submit(restore_checkpoint, graph=graph, checkpoint=weights).result()
    return graph


@stage("tf.load_saved_model", imports=IMPORTS)
def load_saved_model(
    ctx: Context,
    path: Annotated[Path, Companions(_saved_model_parts)],
    signature: str | None = None,
    tags: list[str] | None = None,
    inputs: InputShapes | None = None,
    outputs: list[str] | None = None,
    constants: dict[str, JsonValue] | None = None,
    example: Path | None = None,
    incomplete: bool = False,
) -> Model:
    """Load one signature of a SavedModel from TensorFlow 1 or 2, in binary or text form.

    It gives a saved_model if converters can take it as it is, and otherwise a tf_graph. The other
    options are those of tf.load_graph, and take the signature's keys as names too.
    """
    from convpipe_tensorflow.load import graphs, saved_models

    hints = graphs.Hints(inputs or {}, outputs or [], constants or {}, example, incomplete)
    return saved_models.load(ctx, path, tags, signature, hints)


@stage("tf.export_saved_model", imports=IMPORTS, role="convert")
def export_saved_model(ctx: Context, model: TensorFlowGraph) -> SavedModel:
    """Write the inference graph as a SavedModel, rewritten so that converters can take it."""
    from convpipe_tensorflow.export import saved_model
    from convpipe_tensorflow.graph import artifact_files

    graph = artifact_files.graph_of(model)
    values = artifact_files.values_of(model, graph)
    signature = saved_model.for_inference(ctx, graph, model.signature, model.constants, values)
    return saved_model.write(ctx, graph, signature)


@stage("tf.export_onnx", imports=ONNX_IMPORTS, role="convert")
def export_onnx(ctx: Context, model: SavedModel, opset: int | None = None) -> OnnxModel:
    """Convert to ONNX, keeping the weights out of tf2onnx's graph. The default opset is 17."""
    from convpipe_tensorflow.export import onnx_model

    return onnx_model.export(ctx, model, opset, weights_aside=True)


@stage("tf.export_onnx_plain", imports=ONNX_IMPORTS, role="convert")
def export_onnx_plain(ctx: Context, model: SavedModel, opset: int | None = None) -> OnnxModel:
    """Convert to ONNX as tf2onnx does by itself, which takes more time and memory."""
    from convpipe_tensorflow.export import onnx_model

    return onnx_model.export(ctx, model, opset, weights_aside=False)


@stage("tf.tap", imports=IMPORTS, role="tap", hardware=True, internal=True)
def tap(ctx: Context, model: TensorFlowGraph | SavedModel, call: Dataset) -> Trace:
    """Record every tensor of one call, for `diagnose`."""
    from convpipe_tensorflow import tensor_tap

    return tensor_tap.tap(ctx, model, call.call())


@stage("tf.describe", imports=IMPORTS, role="describe")
def describe(ctx: Context, model: TensorFlowGraph | SavedModel) -> Description:
    """Count the parameters and operations that are live at inference."""
    from convpipe_tensorflow import description

    return description.describe(ctx, model)
