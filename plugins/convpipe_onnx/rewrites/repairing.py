"""Pass a model through the list of repairs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import onnx
import onnx_ir as ir
from onnx_ir.passes import common as passes

from convpipe import Context, OnnxModel, UnsupportedError
from convpipe_onnx import protos, size_guard
from convpipe_onnx.rewrites import editing
from convpipe_onnx.rewrites.opset import at_opset
from convpipe_onnx.rewrites.repairs import REPAIRS, Repair


def repair(ctx: Context, model: OnnxModel, to: str | None) -> OnnxModel:
    proto = onnx.load(model.file)
    size_guard.remove(proto)
    protos.set_shapes(proto.graph, model.signature.inputs)
    proto, notes = repaired(proto, to)
    if not notes:
        raise UnsupportedError("The model has no operation that onnx.rewrite repairs.")
    for note in notes:
        ctx.note(note)
    size_guard.add(proto, model.signature.conditions)
    protos.write(proto, ctx.out)
    return replace(model, path=ctx.out)


def repaired(proto: Any, to: str | None) -> tuple[Any, list[str]]:
    """The model for that target, or for any, and a note for each repair that it needed."""
    repairs = [repair for repair in REPAIRS if to is None or to in repair.targets]
    present = {node.op_type for node in protos.nodes(proto.graph)}
    if not any(present.intersection(repair.operators) for repair in repairs):
        return proto, []
    model, notes = _tidied(ir.from_proto(_at_editing_opset(proto))), []
    for repair in repairs:
        if counts := _apply(repair, model):
            notes.append(repair.note.format(", ".join(f"{k} ({n})" for k, n in counts.items())))
            model = _tidied(model)
    passes.RemoveUnusedOpsetsPass()(model)
    return ir.to_proto(model) if notes else proto, notes


def _at_editing_opset(proto: Any) -> Any:
    versions = [entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx")]
    if not versions:
        proto.opset_import.add(domain="", version=editing.OPSET)
    return at_opset(proto, editing.OPSET) if versions and versions[0] < editing.OPSET else proto


def _apply(repair: Repair, model: Any) -> Counter[str]:
    counts: Counter[str] = Counter()
    with editing.arithmetic():
        for node in [n for n in model.graph.all_nodes() if n.op_type in repair.operators]:
            if (results := repair.rewrite(node)) is not None:
                editing.replace(node, results if isinstance(results, Sequence) else [results])
                counts[node.op_type] += 1
    return counts


def _tidied(model: Any) -> Any:
    """Without dead nodes, and with all the types and shapes that can be inferred."""
    passes.NameFixPass()(model)
    model = ir.from_proto(ir.to_proto(model))  # Forgets the nodes that were made but never used.
    passes.RemoveUnusedNodesPass()(model)
    passes.ShapeInferencePass(check_type=False, strict_mode=False)(model)
    return model
