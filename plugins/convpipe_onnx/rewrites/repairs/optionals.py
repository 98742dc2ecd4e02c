"""Optional values that are plainly there, or plainly not."""

import onnx_ir as ir

from convpipe_onnx.rewrites.editing import Node, Value, inputs, op


def resolved(node: Node) -> Value | None:
    (content,) = inputs(node, 1)
    if content is not None and (maker := content.producer()) and maker.op_type == "Optional":
        (content,) = inputs(maker, 1)
    if content is not None and not isinstance(content.type, ir.TensorType | ir.SequenceType):
        return None
    return content if node.op_type == "OptionalGetElement" else op.Identity(content is not None)
