"""Read the variables of a SavedModel. TensorFlow checks their checksums, and OpenVINO does not."""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import tensorflow as tf

from convpipe import InputError
from convpipe_tensorflow.graph import functions, sessions
from convpipe_tensorflow.graph.graph import Graph, full, make_node
from convpipe_tensorflow.load.saved_model_files import ServedSignature

_ONLY_COPYING = {
    *("AssignVariableOp", "Const", "Identity", "IdentityN", "NoOp"),
    *("Placeholder", "RestoreV2", "VarHandleOp"),
}


@contextlib.contextmanager
def reader(served: ServedSignature, folder: Path) -> Iterator[Callable[[list[str]], list[Any]]]:
    """Read the checkpoint in the background, and give a function that gives variables' values."""

    def read(variables: list[str]) -> list[Any]:
        try:
            if not variables:
                return []
            if (copies := copied.result()).keys() >= set(variables):
                return [copies.pop(name) for name in variables]
            copies.clear()
            return _restored(served, variables)
        except tf.errors.OpError as error:
            cause = sessions.gist(error)
            raise InputError(
                f"The variables of {folder} are cut short or damaged: {cause}"
            ) from error

    with ThreadPoolExecutor(1) as pool:
        copied = pool.submit(_from_the_checkpoint, served)
        yield read


def _from_the_checkpoint(served: ServedSignature) -> dict[str, Any]:
    """Where loading only copies tensors, they are the values, and no variable need be built."""
    if not served.restore:
        return {}
    ((targets, feed),) = served.restore
    graph = served.graph.only(sessions.nodes_of([*served.restore, *served.initialise]))
    graph = functions.inlined(graph)
    if not (sources := _copies(graph, targets)):
        return {}
    needed = graph.only([*sources.values(), *feed], control=False)
    with sessions.start(needed, [*sources.values(), *feed], []) as session:
        values = sessions.run(session, [full(source) for source in sources.values()], feed)
    return dict(zip(sources, values, strict=True))


def _copies(graph: Graph, restore: list[str]) -> dict[str, str]:
    """The checkpoint's tensor for each variable. Nothing, if loading does anything besides."""
    if any(node.op not in _ONLY_COPYING for node in graph.nodes.values()):
        return {}
    restoring, sources, places = graph.upstream(restore), {}, set()
    for write in graph.having("AssignVariableOp"):
        handle, source = graph[write.input[0]], graph.behind(write.input[1], "Identity")
        is_copy = (handle.op, graph[source].op) == ("VarHandleOp", "RestoreV2")
        if not is_copy or graph.dtype(source) != graph.value_dtype(handle.name):
            return {}
        place = handle.attr["shared_name"].s or handle.name  # Handles of one name are one variable.
        if place in places or write.name not in restoring:
            return {}
        places.add(place)
        sources[handle.name] = source
    return sources


def _restored(served: ServedSignature, variables: list[str]) -> list[Any]:
    graph, reads = served.graph.copy(), []
    for name in variables:
        kind = graph[name].attr["dtype"].type
        value = make_node(graph.fresh_name(f"{name}/value"), "ReadVariableOp", [name], dtype=kind)
        reads.append(graph.put(value) if graph[name].op == "VarHandleOp" else name)
    with sessions.start(graph, reads, [*served.restore, *served.initialise]) as session:
        return list(session.run([full(name) for name in reads]))
