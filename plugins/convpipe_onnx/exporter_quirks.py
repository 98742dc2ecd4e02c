"""Put right what some exporters write: maps of scores, and sizes that do not hold."""

import json
from collections import Counter
from typing import Any

import onnx

from convpipe_onnx import protos

_UNKNOWN_SIZES = ("?", "-1", "None", "unk")
"""To ONNX these are names, and say that all axes with the same one are equally long."""


def put_right(proto: Any) -> list[str]:
    """Returns a note for each change."""
    notes = [_free_batch(proto), _drop_zip_maps(proto), _name_unknown_sizes(proto.graph)]
    return [note for note in notes if note]


def _drop_zip_maps(proto: Any) -> str | None:
    """A list of {class: score} becomes the tensor that it was made from, under the same name."""
    graph = proto.graph
    classes: dict[str, list[int | str]] = {}
    outputs = {value.name: value for value in graph.output}
    used = Counter(name for node in protos.nodes(graph) for name in node.input)
    copies = {node.input[0]: node for node in graph.node if node.op_type == "Identity"}
    for node in (node for node in graph.node if node.op_type == "ZipMap"):
        names = [node.output[0]]
        while names[-1] in copies and used[names[-1]] == 1:
            names.append(copies[names[-1]].output[0])
        if used[names[-1]]:
            continue
        (listed,) = (
            a.ints or [s.decode() for s in a.strings] for a in node.attribute if a.ints or a.strings
        )
        node.CopyFrom(onnx.helper.make_node("Identity", node.input, node.output, node.name))
        kind = onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [None, len(listed)])
        # Old opsets infer no type for the scores, and a cut there needs one.
        for name in (*node.input, *names):
            declared = outputs.get(name) or next(
                (value for value in graph.value_info if value.name == name), None
            )
            (declared or graph.value_info.add(name=name)).type.CopyFrom(kind)
        classes |= {name: list(listed) for name in names if name in outputs}
    if not classes:
        return None
    if not any(entry.domain in ("", "ai.onnx") for entry in proto.opset_import):
        proto.opset_import.add(domain="", version=9)
    for name, labels in classes.items():
        proto.metadata_props.add(key=f"{name}.classes", value=json.dumps(labels))
    return " ".join(
        f"Dropped ZipMap: '{name}' is a tensor with a column for each class, "
        f"{', '.join(map(str, labels[:10]))}{' and so on' if labels[10:] else ''}. "
        f"The metadata lists them as '{name}.classes'."
        for name, labels in classes.items()
    )


def _free_batch(proto: Any) -> str | None:
    """Some declare one label, however many samples the classifier takes."""
    graph = proto.graph
    batches = (value.type.tensor_type.shape.dim[:1] for value in protos.real_inputs(graph))
    if any(dim.dim_value > 0 for dims in batches for dim in dims):
        return None
    labels = {
        n.output[0]
        for n in graph.node
        if n.domain == "ai.onnx.ml" and n.op_type.endswith("Classifier")
    }
    for node in graph.node:
        if node.op_type in ("Identity", "Cast") and node.input[0] in labels:
            labels.add(node.output[0])
    fixed = [
        (value.name, dim)
        for value in (*graph.value_info, *graph.output)
        for dim in value.type.tensor_type.shape.dim[:1]
        if value.name in labels and dim.dim_value == 1
    ]
    for _, dim in fixed:
        dim.Clear()
    return (
        f"'{fixed[-1][0]}' is declared for one sample, but has a label for each." if fixed else None
    )


def _name_unknown_sizes(graph: Any) -> str | None:
    count = 0
    for value in (*graph.input, *graph.value_info, *graph.output):
        for axis, dim in enumerate(value.type.tensor_type.shape.dim):
            if dim.dim_value < 0 or dim.dim_param in _UNKNOWN_SIZES:
                dim.dim_param = f"{value.name}_{axis}"
                count += 1
    return (
        f"Gave names of their own to the sizes written as -1 or '?' ({count})." if count else None
    )
