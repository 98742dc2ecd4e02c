"""Pass a model through the list of repairs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import onnx
import onnx.inliner
import onnx_ir as ir
from onnx_ir.passes import common as passes

from convpipe import Context, OnnxModel, UnsupportedError
from convpipe_onnx import protos, reference, size_guard
from convpipe_onnx.rewrites import editing
from convpipe_onnx.rewrites.opset import at_opset, within_reach_of_onnx_runtime
from convpipe_onnx.rewrites.repairs import REPAIRS, GraphRepair, Repair

_MOST_ROUNDS = 50
_LONGEST_SHAPE = 16


def repair(ctx: Context, model: OnnxModel, to: str | None) -> OnnxModel:
    proto = protos.read(model.file)
    size_guard.remove(proto)
    protos.set_shapes(proto.graph, model.signature.inputs)
    proto, notes = repaired(proto, to)
    if not notes:
        raise UnsupportedError("The model has no operation that onnx.rewrite repairs.")
    for note in notes:
        ctx.note(note)
    size_guard.add(proto, model.signature.conditions)
    protos.write(proto, ctx.out)
    return replace(model, path=ctx.out, settings=reference.without(model.settings))


def repaired(proto: Any, to: str | None) -> tuple[Any, list[str]]:
    """The model for that target, or for any, and a note for each repair that it needed."""
    repairs = [repair for repair in REPAIRS if to is None or to in repair.targets]
    functions = (node for function in proto.functions for node in function.node)
    present = {node.op_type for node in (*protos.nodes(proto.graph), *functions)}
    notes: list[str] = []
    if any(present.intersection(repair.operators) for repair in repairs):
        model, notes = _after_all(repairs, _editable(proto))
        proto = ir.to_proto(model) if notes else proto
    if to in (None, "onnx"):
        proto, lowered = within_reach_of_onnx_runtime(proto)
        notes += lowered
    return proto, notes


def _after_all(repairs: Sequence[Repair | GraphRepair], model: Any) -> tuple[Any, list[str]]:
    """In rounds, since one repair can bring in or lay bare what another is for."""
    totals: dict[Repair | GraphRepair, Counter[str]] = defaultdict(Counter)
    for _ in range(_MOST_ROUNDS):
        before = model
        for repair in repairs:
            if counts := _apply(repair, model):
                totals[repair] += counts
                model = _tidied(model)
        if model is before:
            break
    passes.RemoveUnusedOpsetsPass()(model)
    return model, [
        repair.note.format(", ".join(f"{kind} ({count})" for kind, count in counts.items()))
        for repair, counts in totals.items()
    ]


def _editable(proto: Any) -> Any:
    if proto.functions:
        proto = onnx.inliner.inline_local_functions(proto, convert_version=True)
    return _tidied(ir.from_proto(_at_editing_opset(proto)))


def _at_editing_opset(proto: Any) -> Any:
    if not protos.opset_of(proto):
        proto.opset_import.add(domain="", version=editing.OPSET)
    return at_opset(proto, editing.OPSET) if protos.opset_of(proto) < editing.OPSET else proto


def _apply(repair: Repair | GraphRepair, model: Any) -> Counter[str]:
    nodes = [node for node in model.graph.all_nodes() if node.op_type in repair.operators]
    counts: Counter[str] = Counter()
    with editing.arithmetic():
        if isinstance(repair, GraphRepair):
            if nodes:
                repair.rewrite(model.graph)
            return Counter(node.op_type for node in nodes)
        for node in (node for node in nodes if node.domain != "com.microsoft"):
            if (results := repair.rewrite(node)) is not None:
                editing.replace(node, results if isinstance(results, Sequence) else [results])
                counts[node.op_type] += 1
    return counts


def _tidied(model: Any) -> Any:
    """Without dead nodes, and with all the types and shapes that can be inferred."""
    _copy_constants_inwards(model)
    passes.NameFixPass()(model)
    model = ir.from_proto(ir.to_proto(model))  # Forgets the nodes that were made but never used.
    passes.RemoveUnusedNodesPass()(model)
    infer = passes.ShapeInferencePass(check_type=False, strict_mode=False)
    infer(model)
    while _carry_ranks(model):
        infer(model)
    for graph in model.graph.subgraphs():
        graph.opset_imports.update(model.opset_imports)
    return model


def _copy_constants_inwards(model: Any) -> None:
    """Inference in a body does not see the axes and shapes that an outer graph holds."""
    for node in [node for graph in model.graph.subgraphs() for node in graph]:
        for place, value in enumerate(node.inputs):
            array = editing.constant(value) if value and value.graph is not node.graph else None
            if array is not None and array.dtype.kind == "i" and array.size <= _LONGEST_SHAPE:
                copy = editing.op.Constant(value=ir.tensor(array))
                node.graph.insert_before(node, copy.producer())
                node.replace_input_with(place, copy)


def _carry_ranks(model: Any) -> bool:
    """Inference forgets the rank of what a Loop carries. Returns whether any was restored."""
    restored = False
    for loop in (node for node in model.graph.all_nodes() if node.op_type == "Loop"):
        step, _, *carried = editing.attribute(loop, "body").inputs
        if step.shape is None:
            step.shape, restored = ir.Shape([]), True
        for start, *later in zip(loop.inputs[2:], carried, loop.outputs, strict=False):
            for value in (
                v for v in later if v.shape is None and v.type and start.shape is not None
            ):
                value.shape, restored = ir.Shape([None] * len(start.shape)), True
    return restored
