"""Load a SavedModel: as it is if converters can take it so, and otherwise as a graph."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from convpipe import Context, InputError, Model, SavedModel, check_file
from convpipe_tensorflow import functions, loading, rewrites, saved_models, sessions, stored, trust
from convpipe_tensorflow.analysis import as_shape, declared_shape
from convpipe_tensorflow.graph import VARIABLES, make_node
from convpipe_tensorflow.loading import Cut, Hints
from convpipe_tensorflow.saved_models import Served

_NAMED_RIGHTLY = 10
"""OpenVINO sorts a function's results as text, and so gives any more the wrong names."""


def load(
    ctx: Context, folder: Path, tags: Sequence[str] | None, key: str | None, hints: Hints
) -> Model:
    for file in (folder / "variables").glob("variables.*"):
        if file.stat().st_size or file.suffix == ".index":
            check_file(file)
    served = saved_models.read(folder, tags, key)
    for choice in served.choices:
        ctx.note(choice)
    cut = loading.cut_graph(ctx, served.graph, served.recorded, hints, folder.name)
    steps = [*served.restore, *served.initialise]
    trust.screen(served.graph.only(sessions.nodes_of(steps)), trusted=ctx.trust_code, loading=True)
    variables = [node.name for node in cut.graph.having(*VARIABLES)]
    if variables and not served.restore:
        raise InputError(f"{folder} has variables but no values. Copy its 'variables' folder too.")
    values = read_variables(served, variables, folder)

    if _is_ready(served, cut):
        for part in filter(Path.exists, (folder / "variables", folder / "assets")):
            ctx.keep(part, part.name)
        file = saved_models.proto_file(folder)
        if served.others:
            (ctx.out / file.name).write_bytes(saved_models.without(file, served.others))
        else:
            ctx.keep(file)
        return SavedModel(
            ctx.out, signature=cut.signature, signature_key=served.key, tags=served.tags
        )
    stored.save_values(ctx.out, values)
    return loading.store(ctx, cut, dict.fromkeys(variables, ()))


def read_variables(served: Served, variables: list[str], folder: Path) -> list[Any]:
    """TensorFlow checks the checksums as it restores, which OpenVINO does not."""
    if not variables:
        return []
    graph, reads = served.graph.copy(), []
    for name in variables:
        kind = graph[name].attr["dtype"].type
        read = make_node(graph.fresh_name(f"{name}/value"), "ReadVariableOp", [name], dtype=kind)
        reads.append(graph.put(read) if graph[name].op == "VarHandleOp" else name)
    try:
        with sessions.start(graph, reads, [*served.restore, *served.initialise]) as session:
            return list(session.run([f"{name}:0" for name in reads]))
    except tf.errors.OpError as error:
        cause = sessions.gist(error)
        raise InputError(f"The variables of {folder} are cut short or damaged: {cause}") from error


def _is_ready(served: Served, cut: Cut) -> bool:
    whole, graph = served.graph, cut.graph
    if not served.is_plain or (graph.feeds, graph.fetches) != (whole.feeds, whole.fetches):
        return False
    if len(graph.fetches) > _NAMED_RIGHTLY:
        return False
    declared = [as_shape(declared_shape(whole[tensor])) for tensor in whole.feeds.values()]
    return None not in declared and not rewrites.needed_by(functions.inlined(graph))
