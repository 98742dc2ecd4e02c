"""Scan as a Loop. OpenVINO refuses a Scan whose body reads outer tensors or skips an input."""

import onnx_ir as ir

from convpipe_onnx.rewrites import editing
from convpipe_onnx.rewrites.editing import BOOL, INT64, Node, Value, attribute, moved, op, rank


def as_loop(node: Node) -> list[Value] | None:
    body, count = attribute(node, "body"), attribute(node, "num_scan_inputs")
    states, scanned = node.inputs[:-count], node.inputs[-count:]
    collected = body.outputs[len(states) :]
    input_axes, input_directions = (
        attribute(node, f"scan_input_{name}", [0] * count) for name in ("axes", "directions")
    )
    output_axes, output_directions = (
        attribute(node, f"scan_output_{name}", [0] * len(collected))
        for name in ("axes", "directions")
    )
    ranks = [rank(value) for value in collected]
    if any(axis and known is None for axis, known in zip(output_axes, ranks, strict=True)):
        return None

    step, goes_on = ir.val("step", INT64, []), ir.val("goes_on", BOOL, [])
    items = [
        op.Gather(whole, -1 - step if is_backwards else step, axis=axis)
        for whole, axis, is_backwards in zip(scanned, input_axes, input_directions, strict=True)
    ]
    for item in reversed(items):
        body.inputs.pop().replace_all_uses_with(item, replace_graph_outputs=True)
    body.inputs.insert(0, goes_on)
    body.inputs.insert(0, step)
    body.insert_before(body[0], editing.loose_nodes([*items, again := op.Identity(goes_on)]))
    body.outputs.insert(0, again)

    length = editing.scalar(editing.size(scanned[0], input_axes[0]))
    results = op.Loop(length, True, *states, body=body, outputs=len(node.outputs))
    stacks = zip(results[len(states) :], ranks, output_axes, output_directions, strict=True)
    return [*results[: len(states)], *(_arranged(*stack) for stack in stacks)]


def _arranged(stack: Value, item_rank: int | None, axis: int, is_backwards: int) -> Value:
    if is_backwards:
        stack = op.Gather(stack, op.Range(editing.scalar(editing.size(stack, 0)) - 1, -1, -1))
    return stack if item_rank is None else moved(stack, item_rank + 1, 0, axis)
