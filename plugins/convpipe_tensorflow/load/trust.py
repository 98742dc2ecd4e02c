"""Let a graph run only if each of its operations is known to be harmless, or it is trusted."""

from collections.abc import Collection, Iterable

from convpipe import InputError, UnsupportedError
from convpipe_tensorflow.graph import functions, sessions
from convpipe_tensorflow.graph.graph import (
    VARIABLES,
    Graph,
    Node,
    functions_named_by,
    make_node,
    node_of,
    op_def,
    port_of,
)
from convpipe_tensorflow.graph.harmless_ops import HARMLESS, is_harmless
from convpipe_tensorflow.load.saved_model_files import ServedSignature

_PATH_POSITIONS = {
    **dict.fromkeys(("Restore", "RestoreSlice", "RestoreV2"), 0),
    **dict.fromkeys(("InitializeTableFromTextFile", "InitializeTableFromTextFileV2"), 1),
}
"""The operations that load a SavedModel, and which of their inputs is the path that they read."""
_SAVING = ("SaveV2", "MergeV2Checkpoints")
_TRUST = "pass --trust-code if you trust the model."


def screen(graph: Graph, *, trusted: bool) -> None:
    """Check a graph that is cut down to what would run."""
    _require_known(graph)
    if not trusted and (found := _doubtful(graph, graph.all_nodes())):
        raise InputError(
            f"The graph has {_listed(found)} Cut that off with other inputs or outputs, or {_TRUST}"
        )


def screen_loading(served: ServedSignature, *, trusted: bool) -> None:
    """Check the steps that load a SavedModel. They may read its own files, and no others."""
    steps = [*served.restore, *served.initialise]
    variables = (node.name for node in served.graph.having(*VARIABLES))
    graph = served.graph.only([*sessions.nodes_of(steps), *variables])
    _require_known(graph)
    if trusted:
        return
    graph = functions.inlined(graph)
    own_paths = {node_of(tensor) for _, feed in steps for tensor in feed}
    reading_own = {
        id(node)
        for node in graph.having(*_PATH_POSITIONS)
        if _is_one_of(graph, node.input[_PATH_POSITIONS[node.op]], own_paths)
    }
    nodes = (node for node in graph.all_nodes() if id(node) not in reading_own)
    if found := _doubtful(graph, nodes):
        raise InputError(f"Loading the SavedModel would run {_listed(found)} To go on, {_TRUST}")


def is_harmless_throughout(served: ServedSignature) -> bool:
    """Whether a converter may read the file itself, and so run more of it than the signature."""
    graph = served.graph.copy()
    saver = graph.only(name for name in served.saver if name in graph.nodes)
    for name in served.saver:
        graph.nodes.pop(name, None)
    savers_own = {function.signature.name for function in saver.used_functions()}
    for name in graph.functions.keys() - (savers_own - served.object_functions):
        graph.put(make_node(graph.fresh_name(name), name))
    rest = [node for node in saver.all_nodes() if node.op not in (*_SAVING, "RestoreV2")]
    return not _doubtful(graph, [*graph.all_nodes(), *rest])


def _require_known(graph: Graph) -> None:
    ops = {node.op for node in graph.all_nodes()}
    if unknown := sorted(op for op in ops if not op_def(op) and op not in graph.functions):
        raise UnsupportedError(
            f"This TensorFlow lacks these operations: {', '.join(unknown)}. "
            "Cut them off with other inputs or outputs (--input, --output)."
        )


def _doubtful(graph: Graph, nodes: Iterable[Node]) -> dict[str, str]:
    """Each operation that is not known to be harmless, with the name of a node that runs it."""
    found: dict[str, str] = {}
    for node in nodes:
        own, *called = functions_named_by(node)  # An attribute can name an operation too.
        ops = [op for op in called if op not in HARMLESS] + ([] if is_harmless(node) else [own])
        for op in ops:
            if op_def(op) or (op == own and op not in graph.functions):
                found.setdefault(op, node.name)
    return found


def _listed(found: dict[str, str]) -> str:
    shown = [f"{op} ('{name}')" for op, name in found.items()]
    more = f" and {len(shown) - 8} more" if shown[8:] else ""
    return (
        f"operations that are not known to be harmless: {', '.join(shown[:8])}{more}. "
        "They may call Python, touch files or open connections."
    )


def _is_one_of(graph: Graph, tensor: str, fed: Collection[str]) -> bool:
    """Whether a tensor is fed. TensorFlow 2 passes an asset's path on through a variable."""
    source = _origin(graph, tensor, fed)
    if source in fed or graph[source].op != "ReadVariableOp":
        return source in fed
    handle = _origin(graph, graph[source].input[0], fed)
    writes = [
        node
        for node in graph.nodes.values()
        if node.op not in ("ReadVariableOp", "VarIsInitializedOp", "Identity", "IdentityN")
        and any(name[0] != "^" and _origin(graph, name, fed) == handle for name in node.input)
    ]
    return bool(writes) and all(
        node.op == "AssignVariableOp" and _origin(graph, node.input[1], fed) in fed
        for node in writes
    )


def _origin(graph: Graph, tensor: str, fed: Collection[str]) -> str:
    seen: set[str] = set()
    while tensor not in (*fed, *seen) and graph[tensor].op in ("Identity", "IdentityN"):
        seen.add(tensor)
        tensor = graph[tensor].input[port_of(tensor)]
    return tensor
