"""Feed the features of a tf.Example by their keys, in place of parsing it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import tensorflow as tf

from convpipe import Context, Shape
from convpipe_tensorflow.graph.analysis import as_shape
from convpipe_tensorflow.graph.graph import (
    PLACEHOLDERS,
    Graph,
    Node,
    make_constant,
    make_node,
    make_placeholder,
    node_of,
    short,
)

_BOOL, _INT32, _INT64 = (kind.as_datatype_enum for kind in (tf.bool, tf.int32, tf.int64))


@dataclass(frozen=True)
class _Feature:
    key: str
    shape: Shape | None
    values: str
    indices_and_shape: tuple[str, ...] = ()
    """The two other tensors of a sparse feature."""

    @property
    def tensors(self) -> set[str]:
        return {self.values, *self.indices_and_shape}


def by_key(ctx: Context, whole: Graph, named: Collection[str]) -> Graph:
    """A copy with an input for each feature, if one is sparse or if `named` holds a key.

    Where `named` holds a parser's own tensors, the user cuts the graph there.
    """
    graph = whole.copy()
    served = whole.upstream(whole.fetches.values()) if whole.fetches else whole.nodes
    taken = {tensor for name in served for tensor in whole[name].input} | {*whole.fetches.values()}
    for parser in whole.having("ParseExample", "ParseExampleV2"):
        records = whole.behind(parser.input[0], "Identity", "Reshape", "ExpandDims")
        if whole[records].op not in PLACEHOLDERS or parser.name in map(node_of, named):
            continue
        features = [feature for feature in _features(whole, parser) if feature.tensors & taken]
        if not any(feature.indices_and_shape or feature.key in named for feature in features):
            continue
        feeds = {feature.key: _feed(graph, feature) for feature in features}
        if whole.fetches:
            graph.feeds = {k: t for k, t in graph.feeds.items() if t != records} | feeds
        ctx.warn(_explained(parser, features))
    return graph


def _features(graph: Graph, parser: Node) -> Iterator[_Feature]:
    sparse, shapes = len(parser.attr["sparse_types"].list.type), parser.attr["dense_shapes"]
    lists = parser.input[2 : 4 if parser.op.endswith("V2") else 2 + sparse + len(shapes.list.shape)]
    if any(graph[tensor].op != "Const" for tensor in lists):
        return
    arrays = (tf.make_ndarray(graph[tensor].attr["value"].tensor) for tensor in lists)
    keys = [key.decode() for array in arrays for key in array.ravel()]

    def port(number: int) -> str:
        return short(f"{parser.name}:{number}")

    for at, key in enumerate(keys[:sparse]):
        yield _Feature(key, (None, 1), port(sparse + at), (port(at), port(2 * sparse + at)))
    for at, (key, shape) in enumerate(zip(keys[sparse:], shapes.list.shape, strict=True)):
        yield _Feature(
            key, as_shape(tf.TensorShape([None]).concatenate(shape)), port(3 * sparse + at)
        )


def _feed(graph: Graph, feature: _Feature) -> str:
    kind = graph.dtype(feature.values)
    fed = graph.put(make_placeholder(graph.fresh_name(feature.key), kind, feature.shape))
    if not feature.indices_and_shape:
        graph.redirect({feature.values: fed})
        return fed

    def add(op: str, inputs: list[str], **types: int) -> str:
        return graph.put(make_node(graph.fresh_name(f"{fed}/{op}"), op, inputs, **types))

    yes = graph.put(make_constant(graph.fresh_name(f"{fed}/present"), True, _BOOL))
    flat = graph.put(make_constant(graph.fresh_name(f"{fed}/flat"), [-1], _INT32))
    shape = add("Shape", [fed], T=kind, out_type=_INT64)
    indices = add("Where", [add("Fill", [shape, yes], T=_BOOL, index_type=_INT64)], T=_BOOL)
    moves = dict(zip(feature.indices_and_shape, (indices, shape), strict=True))
    graph.redirect(moves | {feature.values: add("Reshape", [fed, flat], T=kind, Tshape=_INT32)})
    return fed


def _explained(parser: Node, features: list[_Feature]) -> str:
    text = f"The converted model starts behind {parser.op}, which no target has. "
    text += "It takes each feature by its key, and none may be missing."
    if key := next((feature.key for feature in features if feature.indices_and_shape), None):
        return f"{text} A sparse one takes one value a row. Override: --input '{key}[?,COUNT]'"
    return f"{text} Override: --input NAME"
