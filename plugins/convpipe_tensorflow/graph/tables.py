"""Put the contents of lookup tables into a graph, so that it needs no step to fill them.

A filled table is still TensorFlow's own: its handle waits for the import of two constants.
"""

import contextlib
import hashlib
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from convpipe_tensorflow.graph import functions, sessions
from convpipe_tensorflow.graph.analysis import constant_values
from convpipe_tensorflow.graph.graph import (
    Graph,
    Node,
    control_inputs,
    full,
    make_constant,
    make_node,
)

FIND, SIZE, IMPORT = "LookupTableFindV2", "LookupTableSizeV2", "LookupTableImportV2"
_TABLES = ("HashTableV2", "MutableHashTableV2")
_CHANGES = ("LookupTableInsertV2", "LookupTableRemoveV2")
_RESOURCE = tf.resource.as_datatype_enum
_TYPES = (tf.int64, tf.string, tf.int32, tf.float32, tf.float64, tf.bool)


class Contents(NamedTuple):
    keys: Any
    values: Any


def put_filled(graph: Graph, name: str, contents: Contents) -> None:
    """Make the node `name` the handle of a table with these contents."""
    keys, values = (
        make_constant(graph.fresh_name(f"{name}/{part}"), array, _kind(array))
        for part, array in _in_order(*contents)._asdict().items()
    )
    key, value = _kind(contents.keys), _kind(contents.values)
    table = make_node(
        graph.fresh_name(f"{name}/table"), "HashTableV2", key_dtype=key, value_dtype=value
    )
    # Tables of one name are one table within a process.
    stored = b"".join(node.attr["value"].SerializeToString() for node in (keys, values))
    table.attr["shared_name"].s = hashlib.sha256(stored).hexdigest().encode()
    inputs = [graph.put(node) for node in (table, keys, values)]
    fill = make_node(graph.fresh_name(f"{name}/fill"), IMPORT, inputs, Tin=key, Tout=value)
    graph.put(make_node(name, "Identity", [table.name, f"^{graph.put(fill)}"], T=_RESOURCE))


def filled(graph: Graph) -> dict[str, Contents]:
    """The handles that `put_filled` made, each with its contents, sorted by key."""
    return {
        node.name: Contents(
            *(tf.make_ndarray(graph[t].attr["value"].tensor) for t in fill.input[1:])
        )
        for node in graph.having("Identity")
        for fill in map(graph.__getitem__, control_inputs(node))
        if _fills(graph, fill, node.input[0])
    }


def fill_by_running(graph: Graph, steps: list[sessions.SessionRun]) -> Graph:
    """A copy whose tables hold what they do after the steps that load a SavedModel."""
    tables, result = _tables(graph), graph.copy()
    if not tables or not steps or are_changed(graph.only(graph.fetches.values())):
        return result
    trial, exports = graph.copy(), {}
    for handle, table in tables.items():
        types = {"Tkeys": table.attr["key_dtype"].type, "Tvalues": table.attr["value_dtype"].type}
        name = trial.fresh_name(f"{handle}/export")
        exports[handle] = trial.put(make_node(name, "LookupTableExportV2", [handle], **types))
    with sessions.start(trial, list(exports.values()), steps) as session:
        for name, export in exports.items():
            # No step fills a table that only training used.
            with contextlib.suppress(tf.errors.FailedPreconditionError, tf.errors.AbortedError):
                put_filled(result, name, Contents(*session.run([full(export), f"{export}:1"])))
    return result


def fill_from_initialisers(graph: Graph) -> None:
    """A graph file holds the steps that fill its tables, but no output needs them."""
    steps = [
        node
        for node in graph.having(IMPORT, "InitializeTableV2")
        if graph[node.input[0]].op == "HashTableV2"
    ]
    done = {graph[name].input[0] for name in filled(graph)}
    known = constant_values(graph, (tensor for node in steps for tensor in node.input[1:3]))
    for table, keys, values in (node.input[:3] for node in steps):
        if table not in done and keys in known and values in known:
            put_filled(graph, table, Contents(known[keys], known[values]))


def exported(handle: Any) -> Contents | None:
    """What an eager table holds, or None if this is another resource. A handle tells no types."""
    for key, value in ((key, value) for key in _TYPES[:3] for value in _TYPES):
        with contextlib.suppress(tf.errors.OpError):
            # With the wrong types a lookup raises an error, but an export ends the process.
            probe = {"keys": tf.zeros(1, key), "default_value": tf.zeros((), value)}
            tf.raw_ops.LookupTableFindV2(table_handle=handle, **probe)
            parts = tf.raw_ops.LookupTableExportV2(table_handle=handle, Tkeys=key, Tvalues=value)
            keys, values = (part.numpy() for part in parts)
            return _in_order(keys, values) if keys.ndim == values.ndim == 1 else None
    return None


def are_changed(graph: Graph) -> bool:
    return any(node.op in _CHANGES for node in graph.all_nodes())


def _tables(graph: Graph) -> dict[str, Node]:
    """The table behind each handle. In a model that was loaded and saved again, calls make them."""
    found = {node.name: node for node in graph.having(*_TABLES)}
    for call in graph.having("StatefulPartitionedCall"):
        if not call.input and list(call.attr["Tout"].list.type) == [_RESOURCE]:
            flat = functions.inlined(graph.only([call.name]))
            if (source := flat[flat.behind(call.name, "Identity", "IdentityN")]).op in _TABLES:
                found[call.name] = source
    return found


def _in_order(keys: Any, values: Any) -> Contents:
    order = np.argsort(np.ravel(keys), kind="stable")
    return Contents(np.ravel(keys)[order], np.ravel(values)[order])


def _fills(graph: Graph, node: Node, table: str) -> bool:
    if node.op != IMPORT or node.input[0] != table:
        return False
    return all(graph[tensor].op == "Const" for tensor in node.input[1:])


def _kind(array: Any) -> int:
    return int(tf.as_dtype(np.asarray(array).dtype).as_datatype_enum)
