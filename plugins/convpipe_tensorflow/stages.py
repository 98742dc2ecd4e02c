"""The TensorFlow stages. Each imports the module that does its work."""

from pathlib import Path
from typing import Annotated

from pydantic import JsonValue

from convpipe import Companions, Context, InputShapes, SavedModel, TensorFlowGraph, stage
from convpipe_tensorflow import checkpoint_files

IMPORTS = ["tensorflow"]
CheckpointPath = Annotated[Path, Companions(checkpoint_files.companions)]


@stage("tf.load_graph", imports=IMPORTS)
def load_graph(
    ctx: Context,
    path: Path,
    outputs: list[str],
    inputs: InputShapes | None = None,
    constants: dict[str, JsonValue] | None = None,
) -> TensorFlowGraph:
    """Load a frozen graph, a GraphDef or a MetaGraph, in binary or text form.

    `inputs` may be any tensors, each with an optional shape: the graph is cut there. `constants`
    are fed on every call, such as a keep probability of 1.
    """
    from convpipe_tensorflow import loading

    return loading.load_graph(ctx, path, inputs or {}, outputs, constants or {})


@stage("tf.restore_checkpoint", imports=IMPORTS)
def restore_checkpoint(
    ctx: Context, graph: TensorFlowGraph, checkpoint: CheckpointPath
) -> TensorFlowGraph:
    """Give a graph's variables their values from a V1 or V2 checkpoint.

    `checkpoint` is its prefix, any one of its files, or its folder.
    """
    from convpipe_tensorflow import restoring

    return restoring.restore(ctx, graph, checkpoint)


@stage("tf.export_saved_model", imports=IMPORTS, role="convert")
def export_saved_model(ctx: Context, model: TensorFlowGraph) -> SavedModel:
    """Write the inference graph as a SavedModel, rewritten so that converters can take it."""
    from convpipe_tensorflow import exporting

    return exporting.export(ctx, model)
