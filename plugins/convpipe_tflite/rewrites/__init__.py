"""What tf2onnx lacks or gets wrong, rewritten as operators that it converts."""

from convpipe_tflite.flatbuffer import Flatbuffer
from convpipe_tflite.rewrites import operators, variables, weights

_OF_EACH_SUBGRAPH = (
    weights.densify,
    weights.widen,
    operators.inline_composites,
    operators.transposed_convolutions,
    operators.fused_clamps,
    operators.clamps,
    operators.dense_layers,
    operators.softmax_temperatures,
    operators.embeddings,
    operators.int16_activations,
)


def for_onnx(file: Flatbuffer) -> list[str]:
    """Returns a note on each rewrite that changed something."""
    notes = []
    for rewrite in _OF_EACH_SUBGRAPH:
        if count := sum(rewrite(graph) for graph in file.graphs):
            notes.append(f"{str(rewrite.__doc__).splitlines()[0].removesuffix('.')} ({count}).")
    return [*notes, *filter(None, [variables.make_explicit(file)])]
