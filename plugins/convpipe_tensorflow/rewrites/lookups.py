"""Turn lookups in tables of numbers into searches in constants."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from convpipe_tensorflow.graph import tables
from convpipe_tensorflow.graph.graph import Graph, Node, control_inputs, make_constant, make_node
from convpipe_tensorflow.graph.nesting import TOP, Nest, Place
from convpipe_tensorflow.graph.replacement import replace_node
from convpipe_tensorflow.rewrites.notes import count
from convpipe_tensorflow.rewrites.spellings import searches

_FEW_KEYS = 128
"""Up to here, comparing with every key is as fast as a search, and shows the check the keys."""
_INTEGER = tf.int32.as_datatype_enum


def is_numeric(node: Node) -> bool:
    if node.op != tables.FIND:
        return False
    return tf.string.as_datatype_enum not in (node.attr["Tin"].type, node.attr["Tout"].type)


def replace_lookups(graph: Graph) -> str | None:
    if not (filled := tables.filled(graph)):
        return None
    nest, done = Nest(graph), 0
    for handle, contents in filled.items():
        family = nest.family(Place(TOP, handle))
        if any(Place(TOP, other) in family for other in filled.keys() - {handle}):
            continue  # One function serves several tables.
        uses = [use for use in nest.uses(family) if use.node.op != tables.IMPORT]
        for function, node, _ in (use for use in uses if use.node.op == tables.SIZE):
            size = np.int64(len(contents.keys))
            replace_node(nest.graphs[function], node, partial(_constant, size))
        finds = [use for use in uses if use.node.op != tables.SIZE]
        if not all(is_numeric(use.node) for use in finds):
            continue
        for function, node, _ in finds:
            body = nest.graphs[function]
            kind = body.dtype(node.name)
            body.put(plain := make_node(node.name, "AddV2", [*node.input[1:3]], T=kind))
            plain.input.extend(control_inputs(node))
            replace_node(body, plain, partial(_looked_up, contents))
        nest.retype(family, _INTEGER, ())  # Loops and branches still hand something on.
        graph.put(make_constant(handle, 0, _INTEGER))
        done += bool(finds)
    nest.close()
    return f"Turned {count(done, 'lookup table')} into searches in constants." if done else None


def _constant(value: Any, _: Any) -> list[Any]:
    return [tf.constant(value)]


def _looked_up(contents: tables.Contents, wanted: Any, default: Any) -> list[Any]:
    keys, values = contents
    if not len(keys):
        return [tf.fill(tf.shape(wanted), default)]
    if len(keys) <= _FEW_KEYS:
        hits = tf.cast(tf.equal(tf.expand_dims(wanted, -1), keys), tf.int32)
        place = tf.reduce_sum(hits * np.arange(len(keys), dtype="int32"), -1)
    else:
        place = searches.count_before(keys[:-1], wanted, tf.less)
    return [tf.where(tf.equal(tf.gather(keys, place), wanted), tf.gather(values, place), default)]
