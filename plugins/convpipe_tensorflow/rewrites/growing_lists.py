"""Turn the TensorArrays that converters cannot follow into plain tensors.

Converters take a list of a fixed length that one loop fills. Any other becomes a tensor with a row
for each item and a spare row of zeros, so that it is never empty. A size of the items that only
the first write tells starts as 1, and is broadcast then.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import tensorflow as tf

from convpipe import Shape
from convpipe_tensorflow.graph.analysis import as_shape
from convpipe_tensorflow.graph.graph import Graph, Node, data_inputs, make_node, short
from convpipe_tensorflow.graph.nesting import BRANCHES, LOOPS, Nest, Place, hands_on
from convpipe_tensorflow.graph.replacement import replace_node
from convpipe_tensorflow.rewrites.notes import count


@dataclass(frozen=True)
class _Items:
    dtype: Any
    shape: Shape
    are_uneven: bool = False
    """Their lengths may differ. Each is then padded, and starts with a row of its length."""


def _empty(items: _Items, length: Any = 0) -> Any:
    sizes = [1 if size is None else size for size in items.shape]
    return tf.zeros([length + 1, *sizes], items.dtype)


def _from_tensor(items: _Items, tensor: Any) -> Any:
    return tf.pad(tensor, [[0, 1]] + [[0, 0]] * len(items.shape))


def _length(items: _Items, rows: Any) -> Any:
    return tf.shape(rows)[0] - 1


def _resized(items: _Items, rows: Any, length: Any) -> Any:
    places, old = tf.range(length + 1), _length(items, rows)
    return tf.gather(rows, tf.where(places < length, tf.minimum(places, old), old))


def _evened(items: _Items, rows: Any, item: Any) -> tuple[Any, Any]:
    inner, length = [[0, 0]] * (len(items.shape) - 1), tf.shape(item)[0]
    head = tf.fill(tf.concat([[1], tf.shape(item)[1:]], 0), tf.cast(length, items.dtype))
    spare = tf.shape(rows)[1] - 1 - length
    rows = tf.pad(rows, [[0, 0], [0, tf.maximum(-spare, 0)], *inner])
    return rows, tf.pad(tf.concat([head, item], 0), [[0, tf.maximum(spare, 0)], *inner])


def _written(items: _Items, rows: Any, index: Any, item: Any) -> Any:
    if items.are_uneven:
        rows, item = _evened(items, rows, item)
    length = tf.maximum(_length(items, rows), index + 1)
    is_new = tf.reshape(tf.equal(tf.range(length + 1), index), [-1] + [1] * len(items.shape))
    return tf.where(is_new, tf.expand_dims(item, 0), _resized(items, rows, length))


def _appended(items: _Items, rows: Any, item: Any) -> Any:
    return _written(items, rows, _length(items, rows), item)


def _read(items: _Items, rows: Any, index: Any) -> Any:
    return tf.gather(rows, index)


def _stacked(items: _Items, rows: Any) -> Any:
    return rows[:-1]


def _joined(items: _Items, rows: Any) -> Any:
    inner = [tf.shape(rows)[axis] for axis in range(2, len(items.shape) + 1)]
    if not items.are_uneven:
        return tf.reshape(rows[:-1], [-1, *inner])
    lengths = tf.cast(tf.reshape(rows, [tf.shape(rows)[0], -1])[:, :1], tf.int32)
    places = tf.range(tf.shape(rows)[1])
    is_own = tf.reshape(tf.logical_and(places > 0, places <= lengths), [-1])
    return tf.gather(tf.reshape(rows, [-1, *inner]), tf.where(is_own)[:, 0])


@dataclass(frozen=True)
class _Operation:
    spell: Callable[..., Any]
    inputs: tuple[int, ...]
    """The positions of the inputs that `spell` takes."""
    source: int | None = None
    """The position of the list that it takes."""
    result: int | None = None
    """The port of the list that it gives."""
    item: int | None = None


_OPERATIONS = {
    "EmptyTensorList": _Operation(lambda items, _: _empty(items), (1,), result=0),
    "TensorListReserve": _Operation(_empty, (1,), result=0),
    "TensorListFromTensor": _Operation(_from_tensor, (0,), result=0),
    "TensorListSetItem": _Operation(_written, (0, 1, 2), source=0, result=0, item=2),
    "TensorListPushBack": _Operation(_appended, (0, 1), source=0, result=0, item=1),
    "TensorListResize": _Operation(_resized, (0, 1), source=0, result=0),
    "TensorListLength": _Operation(_length, (0,), source=0),
    "TensorListGetItem": _Operation(_read, (0, 1), source=0),
    "TensorListGather": _Operation(_read, (0, 1), source=0),
    "TensorListStack": _Operation(_stacked, (0,), source=0),
    "TensorListConcatV2": _Operation(_joined, (0,), source=0),
    # In TensorFlow 1, loops carry an array's "flow", so that is what becomes the tensor.
    "TensorArrayV3": _Operation(_empty, (0,), result=1),
    "TensorArrayWriteV3": _Operation(_written, (3, 1, 2), source=3, result=0, item=2),
    "TensorArraySizeV3": _Operation(_length, (1,), source=1),
    "TensorArrayReadV3": _Operation(_read, (2, 1), source=2),
    "TensorArrayGatherV3": _Operation(_read, (2, 1), source=2),
    "TensorArrayConcatV3": _Operation(_joined, (1,), source=1),
}
_WHOLE = ("TensorListStack", "TensorArrayGatherV3")
"""They fail unless all items have one shape."""
_JOINS = ("TensorListConcatV2", "TensorArrayConcatV3")


def needed_by(graph: Graph) -> bool:
    """Whether any list may be one that converters cannot follow."""
    inner = [node for function in graph.used_functions() for node in function.node_def]
    is_nested = any(node.op in (*LOOPS, *BRANCHES) for node in inner) or graph.having(*BRANCHES)
    nodes = graph.all_nodes()
    writes = any(node.op == "TensorListSetItem" for node in nodes)
    return bool(is_nested and writes) or any(map(_is_beyond_converters, nodes))


def make_dense(graph: Graph) -> str | None:
    if not needed_by(graph):
        return None
    nest = Nest(graph)
    seen: set[Place] = set()
    plans = []
    for start in [
        _result(function, node)
        for function, body in nest.graphs.items()
        for node in body.having(*_OPERATIONS)
        if _OPERATIONS[node.op].source is None
    ]:
        if start not in seen:
            family, nodes = _follow(nest, start)
            seen |= family
            if _is_hard(nest, family, nodes) and (items := _items(nest, family, nodes)):
                plans.append((family, nodes, items))
    for family, _, items in plans:
        nest.retype(family, items.dtype.as_datatype_enum, (None, *items.shape))
    for _, nodes, items in plans:
        for function, name in sorted(nodes):
            _replace(nest.graphs[function], name, items)
    nest.close()
    arrays = count(len(plans), "TensorArray")
    return f"Turned {arrays} that converters cannot follow into tensors." if plans else None


def _is_beyond_converters(node: Node) -> bool:
    flags = ("resize_if_index_out_of_bounds", "dynamic_size")
    if node.op in ("TensorListPushBack", "TensorListResize", "TensorListConcatV2"):
        return True
    return node.op in _OPERATIONS and any(key in node.attr and node.attr[key].b for key in flags)


def _result(function: str, node: Node) -> Place:
    return Place(function, short(f"{node.name}:{_OPERATIONS[node.op].result}"))


def _node(nest: Nest, place: Place) -> Node:
    return nest.graphs[place.function][place.tensor]


def _follow(nest: Nest, start: Place) -> tuple[set[Place], set[Place]]:
    """Every tensor that holds a state of one list, and every node that works on it."""
    family: set[Place] = set()
    starts = {start}
    while not starts <= family:
        family = nest.family(*starts)
        nodes = {Place(function, node.name) for function, node, _ in nest.uses(family)}
        for place in family:
            node = _node(nest, place)
            if not hands_on(node) and node.name not in _arguments(nest, place.function):
                nodes.add(Place(place.function, node.name))
        for place in nodes:
            node = _node(nest, place)
            if (known := _OPERATIONS.get(node.op)) and known.result is not None:
                starts.add(_result(place.function, node))
            if known and known.source is not None:
                starts.add(Place(place.function, node.input[known.source]))
    return family, nodes


def _arguments(nest: Nest, function: str) -> list[str]:
    return list(nest.graphs[function].feeds.values()) if function else []


def _is_hard(nest: Nest, family: set[Place], nodes: set[Place]) -> bool:
    if any(_is_beyond_converters(_node(nest, place)) for place in nodes):
        return True
    carriers = {
        (place.function, node.name, node.op) for place in family for node in [_node(nest, place)]
    }
    loops = sum(op in LOOPS for *_, op in carriers)
    branches = any(op in BRANCHES for *_, op in carriers)
    is_written = any(_node(nest, place).op == "TensorListSetItem" for place in nodes)
    return is_written and (loops > 1 or branches)


def _items(nest: Nest, family: set[Place], nodes: set[Place]) -> _Items | None:
    """None unless all that is done with the list is known, and one tensor can hold its items."""
    ops = {_node(nest, place).op for place in nodes}
    if not ops <= _OPERATIONS.keys():
        return None
    shapes, dtype = [], 0
    for place in nodes:
        node = _node(nest, place)
        if (position := _OPERATIONS[node.op].item) is not None:
            shapes.append(tf.TensorShape(nest.shape(place.function, node.input[position])))
            dtype = nest.graphs[place.function].dtype(node.input[position])
        elif node.op in _WHOLE:
            shapes.append(tf.TensorShape(nest.shape(*place))[1:])
    ranked = [shape for shape in shapes if shape.rank is not None]
    if not dtype or not ranked or not all(map(ranked[0].is_compatible_with, ranked)):
        return None
    shape = as_shape(reduce(tf.TensorShape.merge_with, ranked)) or ()
    items = _Items(tf.as_dtype(dtype), shape)
    if ops.intersection(_WHOLE):
        return items
    own = [as_shape(one) or (None,) * len(shape) for one in shapes]
    if not ops.intersection(_JOINS):
        return None if any(None in one for one in own) else items
    if shape and not any(one[0] is None for one in own):
        return items
    is_only_joined = {_OPERATIONS[op].spell for op in ops}.isdisjoint({_read, _from_tensor})
    holds_lengths = items.dtype in (tf.float32, tf.float64, tf.int32, tf.int64)
    uneven = _Items(items.dtype, (None, *shape[1:]), are_uneven=True)
    return uneven if shape and is_only_joined and holds_lengths else None


def _replace(graph: Graph, name: str, items: _Items) -> None:
    node, kind = graph[name], items.dtype.as_datatype_enum
    operation = _OPERATIONS[node.op]
    inputs = [data_inputs(node)[position] for position in operation.inputs]
    result = tf.int32.as_datatype_enum if operation.spell is _length else kind
    graph.put(plain := make_node(name, "Identity", inputs, T=result))
    types = {0: kind} if operation.source is not None else {}
    replace_node(graph, plain, partial(_spelled, operation, items), dtypes=types)
    if operation.result:
        graph.redirect({f"{name}:{operation.result}": name})


def _spelled(operation: _Operation, items: _Items, *inputs: Any) -> list[Any]:
    return [operation.spell(items, *inputs)]
