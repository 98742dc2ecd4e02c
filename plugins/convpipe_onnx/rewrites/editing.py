"""Read and replace the nodes of a graph, through onnx-ir.

`op.Sqrt(x * x + 1)` makes nodes that belong to no graph. `replace` moves in those that it needs.
They are written for opset 18 and later.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import onnx
import onnx_ir as ir

from convpipe_onnx.weights import external_data

Node: TypeAlias = Any
Value: TypeAlias = Any

OPSET = 18
FLOAT, INT64, BOOL = ir.DataType.FLOAT, ir.DataType.INT64, ir.DataType.BOOL
_OF_ONE_TYPE = {
    *("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Min", "Max", "Clip", "Where", "Concat", "Range"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
}


class _Operators:
    """Each attribute is an ONNX operator. It gives a value, or a list if `outputs` is given.

    In arithmetic, a Python number takes the other operand's type. Elsewhere it is int64 or float32.
    """

    def __getattr__(self, kind: str) -> Callable[..., Any]:
        def make(*inputs: Any, outputs: int | None = None, **attributes: Any) -> Any:
            operands = inputs[1:] if kind == "Where" else inputs
            like = next((x for x in operands if isinstance(x, ir.Value)), None)
            values = [_as_value(x, like if kind in _OF_ONE_TYPE else None) for x in inputs]
            node = ir.node(kind, values, attributes, num_outputs=outputs or 1)
            return list(node.outputs) if outputs else node.outputs[0]

        return make


op = _Operators()


def _as_value(given: Any, like: Value | None) -> Value | None:
    if given is None or isinstance(given, ir.Value):
        return given
    array = np.asarray(given)
    if isinstance(given, np.ndarray | np.generic):
        return op.Constant(value=ir.tensor(array))
    if like is not None and like.dtype is not None:
        return op.Constant(value=ir.tensor(array.astype(like.dtype.numpy())))
    dtype = {"f": "float32", "b": "bool"}.get(array.dtype.kind, "int64") if array.size else "int64"
    made = op.Constant(value=ir.tensor(array.astype(dtype)))
    return made if like is None else op.CastLike(made, like)


@contextmanager
def arithmetic() -> Iterator[None]:
    """Within this block, `+`, `-`, `*` and `/` on values make nodes."""
    before = ir.set_value_magic_handler(op)
    try:
        yield
    finally:
        ir.set_value_magic_handler(before)


def attribute(node: Node, name: str, default: Any = None) -> Any:
    return node.attributes[name].value if name in node.attributes else default


def inputs(node: Node, count: int) -> list[Value]:
    """With None for those that are left out."""
    return [*node.inputs, *[None] * count][:count]


def constant(value: Value | None) -> Any:
    """The value as an array, or None if it is computed."""
    while value is not None and (maker := value.producer()) and maker.op_type == "Identity":
        value = maker.inputs[0]
    tensor = None if value is None else ir.convenience.get_const_tensor(value)
    if isinstance(tensor, ir.ExternalTensor):
        return external_data.array(ir.to_proto(tensor))
    return None if tensor is None else tensor.numpy()


def rank(value: Value) -> int | None:
    return None if value.shape is None else len(value.shape)


def size(value: Value, axis: int) -> Value:
    """The length of one axis, as a vector of one element."""
    return op.Shape(value, start=axis, end=axis + 1 or None)


def scalar(value: Value) -> Value:
    return op.Reshape(value, [])


def moved(value: Value, axes: int, source: int, destination: int) -> Value:
    """A value of so many axes, with one of them moved."""
    order = list(range(axes))
    order.insert(destination % axes, order.pop(source))
    return value if order == sorted(order) else op.Transpose(value, perm=order)


def bodies(node: Node) -> list[Any]:
    return [a.value for a in node.attributes.values() if a.type == ir.AttributeType.GRAPH]


def replace(node: Node, results: Sequence[Value]) -> None:
    """Put the nodes that compute `results` in this node's place."""
    given = zip(node.outputs, results, strict=False)
    pairs = [(old, op.Identity(new)) for old, new in given if old.name]
    old_values, new_values = [old for old, _ in pairs], [new for _, new in pairs]
    ir.convenience.replace_nodes_and_values(
        node.graph, node, [node], loose_nodes(new_values), old_values, new_values
    )


def taken_apart(graph: Any, arguments: Sequence[Value] = ()) -> list[Value]:
    """A graph's outputs for these inputs, with its nodes let loose for another graph to take."""
    results = [op.Identity(value) for value in graph.outputs]
    graph.outputs.clear()
    for value, argument in zip(graph.inputs, arguments, strict=True):
        value.replace_all_uses_with(argument)
    for value in graph.initializers.values():
        value.replace_all_uses_with(op.Constant(value=value.const_value))
    graph.remove(list(graph))
    return results


def alone(nodes: Sequence[Node], opsets: Mapping[str, int], results: Sequence[Value]) -> Any:
    """A ModelProto of these nodes, whose inputs are all that they take from elsewhere."""
    own = {value for node in nodes for value in node.outputs}
    inner = {graph for node in nodes for b in bodies(node) for graph in (b, *b.subgraphs())}
    needed = (value for node in nodes for value in needs(node))
    given = dict.fromkeys(v for v in needed if v not in own and v.graph not in inner)
    small = {v: constant(v) for v in given if constant(v) is not None and constant(v).size < 100}
    graph = onnx.helper.make_graph(
        [ir.to_proto(node) for node in nodes],
        "alone",
        [ir.to_proto(value) for value in given],
        [ir.to_proto(value) for value in results],
        [onnx.numpy_helper.from_array(array, value.name) for value, array in small.items()],
    )
    imports = [onnx.helper.make_opsetid(*entry) for entry in opsets.items()]
    version = onnx.helper.find_min_ir_version_for(imports, ignore_unknown=True)
    return onnx.helper.make_model(graph, opset_imports=imports, ir_version=max(version, 8))


def opsets(node: Node) -> dict[str, int]:
    """Those of the node's model, which `repairing` records on each graph."""
    return dict(node.graph.opset_imports)


def loose_nodes(results: Sequence[Value]) -> list[Node]:
    """The nodes behind these values that are in no graph yet, in the order to run them."""
    ordered: dict[Node, None] = {}
    pending = [(value.producer(), False) for value in results]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            ordered[node] = None
        elif node is not None and node.graph is None and node not in ordered:
            pending.append((node, True))
            pending += [(value.producer(), False) for value in needs(node)]
    return list(ordered)


def needs(node: Node) -> list[Value]:
    """A node's inputs, and those of the nodes in its bodies."""
    inner = (value for body in bodies(node) for part in body for value in needs(part))
    return [value for value in (*node.inputs, *inner) if value is not None]
