"""Where operations are in an ONNX model, as its author knows them."""

import ast
from collections.abc import Sequence
from typing import Any

import onnx

from convpipe import OnnxModel
from convpipe_onnx import protos


def locate(model: OnnxModel, operations: Sequence[str]) -> dict[str, list[str]]:
    proto = onnx.load(model.file, load_external_data=False)
    nodes = [*protos.nodes(proto.graph), *(node for f in proto.functions for node in f.node)]
    return {
        kind: [_place(n) for n in nodes if kind in (n.op_type, f"{n.domain}.{n.op_type}")]
        for kind in operations
    }


def _place(node: Any) -> str:
    """torch's exporter notes the modules that were running, and then the node's own name."""
    noted = (p.value for p in node.metadata_props if p.key.endswith("name_scopes"))
    modules = ast.literal_eval(next(noted, "[]"))[:-1]
    if layer := modules and modules[-1].removeprefix("model").lstrip("."):
        return f"the layer {layer}"
    return f"the node {node.name}" if node.name else f"the node that makes {node.output[0]}"
