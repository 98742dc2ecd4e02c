"""Load a SavedModel: as it is if converters can take it so, and otherwise as a graph."""

import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from convpipe import Context, InputError, Model, SavedModel, check_file
from convpipe_tensorflow import rewrites
from convpipe_tensorflow.graph import arithmetic, artifact_files, functions, tables
from convpipe_tensorflow.graph.analysis import as_shape, declared_shape
from convpipe_tensorflow.graph.graph import VARIABLES
from convpipe_tensorflow.load import graphs, saved_model_files, trust, variable_values
from convpipe_tensorflow.load.graphs import CutGraph, Hints
from convpipe_tensorflow.load.saved_model_files import ServedSignature

_NAMED_RIGHTLY = 10
"""OpenVINO sorts a function's results as text, and so gives any more the wrong names."""


def load(
    ctx: Context, folder: Path, tags: Sequence[str] | None, key: str | None, hints: Hints
) -> Model:
    for file in (folder / "variables").glob("variables.*"):
        if file.stat().st_size or file.suffix == ".index":
            check_file(file)
    served = saved_model_files.read(folder, tags, key)
    for choice in served.choices:
        ctx.note(choice)
    trust.screen_loading(served, trusted=ctx.trust_code)
    with variable_values.reader(served, folder) as read, ThreadPoolExecutor(1) as background:
        # Most such files are taken as they are, and copying overlaps with the analysis.
        copied = background.submit(_keep_parts, ctx, folder) if served.is_plain else None
        whole = tables.fill_by_running(served.graph, [*served.restore, *served.initialise])
        cut = graphs.cut_graph(ctx, whole, served.recorded, hints, folder.name)
        cut = _with_conditions(cut, folder)
        variables = [node.name for node in cut.graph.having(*VARIABLES)]
        if variables and not served.restore:
            raise InputError(
                f"{folder} has variables but no values. Copy its 'variables' folder too."
            )
        is_ready = _is_ready(served, cut, hints)
        is_ready = is_ready and (ctx.trust_code or trust.is_harmless_throughout(served))
        values, parts = read(variables), copied.result() if copied else []

    if is_ready:
        file = saved_model_files.proto_file(folder)
        if served.others:
            (ctx.out / file.name).write_bytes(saved_model_files.without(file, served.others))
        else:
            ctx.keep(file)
        lowest = arithmetic.lowest(cut.graph)
        return SavedModel(
            ctx.out,
            signature=cut.signature,
            precision=lowest,
            arithmetic=lowest,
            signature_key=served.key,
            tags=served.tags,
        )
    for part in filter(Path.exists, parts):
        shutil.rmtree(part)
    artifact_files.save_values(ctx.out, values)
    return graphs.store(ctx, cut, dict.fromkeys(variables, ()))


def _keep_parts(ctx: Context, folder: Path) -> list[Path]:
    parts = filter(Path.is_dir, (folder / "variables", folder / "assets"))
    return [ctx.keep(part, part.name) for part in parts]


def _with_conditions(cut: CutGraph, folder: Path) -> CutGraph:
    """An export of convpipe's own says for which sizes it holds."""
    inputs = {spec.name for spec in cut.signature.inputs}
    found = saved_model_files.read_conditions(folder)
    kept = tuple(c for c in found if inputs.issuperset(name for name, _ in c.axes))
    return replace(cut, signature=replace(cut.signature, conditions=kept))


def _is_ready(served: ServedSignature, cut: CutGraph, hints: Hints) -> bool:
    whole, graph = served.graph, cut.graph
    if not served.is_plain or (graph.feeds, graph.fetches) != (whole.feeds, whole.fetches):
        return False
    if served.others and served.key != SavedModel.signature_key:
        return False  # The chosen signature must become the default, for every kind of reader.
    if cut.signature.conditions:
        return False  # Exporting it again puts in their guard.
    if len(graph.fetches) > _NAMED_RIGHTLY:
        return False
    declared = [as_shape(declared_shape(whole[tensor])) for tensor in whole.feeds.values()]
    shapes = {spec.name: spec.shape for spec in cut.signature.inputs}
    if any(hints.inputs.values()) and [shapes[name] for name in whole.feeds] != declared:
        return False  # A converter that reads the file would give the file's shapes.
    return None not in declared and not rewrites.needed_by(functions.inlined(graph))
