"""Give one rank to a tensor whose rank depends on sizes: OpenVINO's CPU needs to know it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnx.reference import ReferenceEvaluator

from convpipe_onnx.rewrites import editing
from convpipe_onnx.rewrites.editing import BOOL, INT64, Node, Value, attribute, constant, op, rank

_LONGEST_CONDITION = 12
"""In nodes, from a shape to the truth."""


def constant_if(node: Node) -> list[Value] | None:
    """The other branch is often invalid, as when the If asks for a rank."""
    if (truth := _evaluated(node.inputs[0])) is None:
        return None
    return editing.taken_apart(attribute(node, "then_branch" if truth.item() else "else_branch"))


def uneven_if(node: Node) -> list[Value] | None:
    """Keep the branch that the later nodes can take, or else the one of lower rank."""
    branches = {True: attribute(node, "then_branch"), False: attribute(node, "else_branch")}
    ranks = {truth: [rank(value) for value in b.outputs] for truth, b in branches.items()}
    if ranks[True] == ranks[False] or None in (*ranks[True], *ranks[False]):
        return None
    if _evaluated(node.inputs[0]) is not None or _asks_an_unknown_rank(node.inputs[0]):
        return None
    for truth in sorted(branches, key=lambda truth: ranks[truth]):
        if _suits_later_nodes(node, [value.shape for value in branches[truth].outputs]):
            holds = node.inputs[0] if truth else op.Not(node.inputs[0])
            return [_only_if(holds, value) for value in editing.taken_apart(branches[truth])]
    return None


def bare_squeeze(node: Node) -> Value | None:
    """A Squeeze without axes drops each axis that happens to be 1."""
    given, axes = editing.inputs(node, 2)
    if axes is not None or given.shape is None or given.shape.is_static():
        return None
    ones = [axis for axis, length in enumerate(given.shape) if length == 1]
    most, fewest = len(given.shape) - len(ones), sum(isinstance(n, int) for n in given.shape)
    # With no axis that is known to be 1, it can only be meant for one that is not known.
    ranks = [*range(most - (not ones), fewest - len(ones) - 1, -1), most]
    if (declared := rank(node.outputs[0])) is not None:
        ranks = [declared]
    kept = next((n for n in ranks if _suits_later_nodes(node, [ir.Shape([None] * n)])), None)
    if kept is None:
        return None
    if kept == most:
        squeezed = op.Squeeze(given, ones) if ones else op.Identity(given)
        # The source would drop these too where they are 1. The check tries that only for a batch.
        lengths = [i for i, length in enumerate(given.shape) if i and not isinstance(length, int)]
        if not lengths:
            return squeezed
        nearest = op.ReduceMin(op.Abs(op.Gather(op.Shape(given), lengths) - 1), keepdims=0)
        return _only_if(op.Greater(nearest, 0), squeezed)
    if kept == 0:
        return editing.scalar(given)
    shape = op.Shape(given)
    longer = op.Reshape(op.NonZero(shape - 1), [kept])
    return op.Reshape(given, op.Gather(shape, longer), allowzero=1)


def _only_if(holds: Value, value: Value) -> Value:
    """The value, or an error at run time: a row of two elements is no scalar."""
    row = op.Expand([1], 2 - op.Reshape(op.Cast(holds, to=INT64), [1]))
    one = op.CastLike(editing.scalar(row), value)
    return op.And(value, one) if value.producer().inputs[0].dtype == BOOL else value * one


def _suits_later_nodes(node: Node, shapes: Sequence[Any]) -> bool:
    """Whether shape inference accepts all that follows, if the node's outputs had these shapes."""
    reached, later = set(node.outputs), []
    for other in node.graph:
        if reached.intersection(editing.needs(other)) and not editing.bodies(other):
            reached.update(other.outputs)
            later.append(other)
    pairs = zip(node.outputs, shapes, strict=True)
    if any(old.is_graph_output() and rank(old) not in (None, len(new)) for old, new in pairs):
        return False
    ends = [value for value in node.graph.outputs if value.producer() in later]
    proto = editing.alone(later, editing.opsets(node), ends)
    tried = {value.name: shape for value, shape in zip(node.outputs, shapes, strict=True)}
    for value in (value for value in proto.graph.input if value.name in tried):
        value.type.tensor_type.ClearField("shape")
        ir.serde.serialize_shape_into(value.type, tried[value.name])
    try:
        onnx.shape_inference.infer_shapes(proto, strict_mode=True)
    except onnx.shape_inference.InferenceError:
        return False
    return True


def _asks_an_unknown_rank(value: Value | None, depth: int = _LONGEST_CONDITION) -> bool:
    """Such a condition may turn out constant, once an earlier If has gone."""
    if value is None or (maker := value.producer()) is None or not depth:
        return False
    if maker.op_type == "Shape":
        return maker.inputs[0].shape is None
    return any(_asks_an_unknown_rank(given, depth - 1) for given in maker.inputs)


def _evaluated(value: Value, depth: int = _LONGEST_CONDITION) -> Any:
    """As an array, if it follows from constants and from the sizes that are fixed."""
    if (known := constant(value)) is not None:
        return known
    maker = value.producer()
    if maker is None or not depth or editing.bodies(maker) or maker.domain:
        return None
    if not maker.inputs or maker.op_type.startswith(("Random", "Bernoulli", "Multinomial")):
        return None
    if (sizes := _sizes(maker)) is not None:
        return np.array(sizes, "int64") if None not in np.ravel(sizes) else None
    feed = {}
    for given in filter(None, maker.inputs):
        feed[given.name] = _evaluated(given, depth - 1)
        if feed[given.name] is None:
            return None
    proto = editing.alone([maker], editing.opsets(maker), [value])
    return np.asarray(ReferenceEvaluator(proto).run(None, feed)[0])


def _sizes(node: Node) -> Any:
    """What a node reads of a shape, with None for each size that is not fixed."""
    first, second = editing.inputs(node, 2)
    if node.op_type == "Gather" and (maker := first.producer()) and maker.op_type == "Shape":
        sizes, places = _sizes(maker), constant(second)
        if sizes is None or places is None:
            return None
        fits = np.all((-len(sizes) <= places) & (places < len(sizes)))
        return np.take(sizes, places) if fits else None
    if node.op_type not in ("Shape", "Size") or first.shape is None:
        return None
    sizes = np.array([n if isinstance(n, int) else None for n in first.shape], object)
    if node.op_type == "Shape":
        return sizes[attribute(node, "start", 0) : attribute(node, "end")]
    return None if None in sizes else np.prod(sizes)
