"""From a graph and the user's hints to a TensorFlowGraph artifact."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tensorflow as tf

from convpipe import Context, InputError, Shape, Signature, TensorFlowGraph, TensorSpec, read_arrays
from convpipe_tensorflow.graph import arithmetic, cudnn, functions, tables
from convpipe_tensorflow.graph.graph import PLACEHOLDERS, Graph, node_of
from convpipe_tensorflow.interface import completion, cuts, features, signatures
from convpipe_tensorflow.load import graph_files, savers, trust


@dataclass(frozen=True)
class Hints:
    inputs: Mapping[str, Shape | None] = field(default_factory=dict)
    outputs: Sequence[str] = ()
    constants: Mapping[str, Any] = field(default_factory=dict)
    example: Path | None = None
    incomplete: bool = False


@dataclass(frozen=True)
class CutGraph:
    graph: Graph
    signature: Signature
    constants: dict[str, Any]
    rebatched: tuple[str, ...] = ()


def load_graph(ctx: Context, path: Path, hints: Hints) -> TensorFlowGraph:
    proto, restore = graph_files.read_graph(path)
    whole, recorded = graph_files.repaired(proto, path)
    tables.fill_from_initialisers(whole)
    cut = cut_graph(ctx, whole, recorded, hints, path.name, savers.unsaved(whole, restore))
    return store(ctx, cut, savers.checkpoint_names(whole, cut.graph))


def store(ctx: Context, cut: CutGraph, variables: dict[str, tuple[str, ...]]) -> TensorFlowGraph:
    proto = cut.graph.proto().SerializeToString(deterministic=True)
    (ctx.out / TensorFlowGraph.entry).write_bytes(proto)
    if note := cudnn.note(cut.graph):
        ctx.note(note)
    lowest = arithmetic.lowest(cut.graph)
    return TensorFlowGraph(
        ctx.out,
        signature=cut.signature,
        precision=lowest,
        arithmetic=lowest,
        feeds=cut.graph.feeds,
        fetches=cut.graph.fetches,
        constants=cut.constants,
        variables=variables,
        rebatched=cut.rebatched,
    )


def cut_graph(
    ctx: Context,
    whole: Graph,
    recorded: Mapping[str, Any],
    hints: Hints,
    file: str,
    unsaved: Collection[str] = (),
) -> CutGraph:
    """Cut at the interface. A signature in `whole.feeds` and `whole.fetches` lends its names."""
    examples = read_arrays(hints.example) if hints.example else {}
    whole = features.by_key(ctx, whole, [*hints.inputs, *hints.constants, *examples])
    flat = functions.inlined(whole)

    def tensor(name: str, keys: Mapping[str, str], role: str) -> str:
        return keys.get(name) or cuts.find_tensor(flat, name, role, keys)

    shapes = {tensor(name, whole.feeds, "an input"): shape for name, shape in hints.inputs.items()}
    given = completion.Interface(
        inputs=list(shapes),
        outputs=[
            tensor(name, whole.fetches, "an output") for name in hints.outputs or whole.fetches
        ],
    )
    for name, value in hints.constants.items():
        fixed = tensor(name, whole.feeds, "a constant")
        if fixed in shapes:
            raise InputError(f"'{name}' is given as an input and as a constant. Choose one.")
        given.constants[fixed] = cuts.constant_value(flat, fixed, value).tolist()
    if others := cuts.signature_inputs(flat, given):  # Then the hints give shapes, not an order.
        places = {tensor: index for index, tensor in enumerate(whole.feeds.values())}
        given.inputs = sorted([*given.inputs, *others], key=lambda t: places.get(t, len(places)))
    found = completion.complete(
        ctx, flat, given, lenient=hints.incomplete, offered=others, unsaved=unsaved
    )

    # The reference keeps its functions, unless the interface lies within one.
    named = map(node_of, (*found.inputs, *found.outputs, *found.constants))
    graph = (whole if all(name in whole.nodes for name in named) else flat).copy()
    keys = {tensor: key for key, tensor in whole.feeds.items()}
    names = [
        n if n in whole.fetches else t
        for n, t in zip(hints.outputs or whole.fetches, found.outputs, strict=False)
    ]
    graph.feeds, graph.fetches = {}, dict(zip(names or found.outputs, found.outputs, strict=True))
    constants = {cuts.fix_at(graph, t, value): value for t, value in found.constants.items()}
    origins = {keys.get(tensor, tensor): tensor for tensor in found.inputs}
    for name, origin in origins.items():
        if (shape := shapes.get(origin)) is None:
            shape = cuts.known_shape(flat, origin, recorded)
        graph.feeds[name] = cuts.cut_at(graph, origin, shape)
    graph.prune()
    cuts.allow_scalars(graph)
    trust.screen(graph, trusted=ctx.trust_code)

    open_to_guess = {name: origin for name, origin in origins.items() if shapes.get(origin) is None}
    try:
        signature = signatures.settle(ctx, graph, flat, open_to_guess, examples)
    except (ValueError, tf.errors.OpError) as error:
        cause = str(error).splitlines()[0][:400]
        raise InputError(f"{file} does not import with these inputs: {cause}") from error
    kept = {name: value for name, value in constants.items() if name in graph.nodes}
    return CutGraph(graph, signature, kept, _rebatched(ctx, flat, origins, shapes))


def _rebatched(
    ctx: Context, graph: Graph, origins: Mapping[str, str], shapes: Mapping[str, Shape | None]
) -> tuple[str, ...]:
    """The inputs whose fixed batch size a hint replaces. Other such sizes get a warning."""
    found = []
    for name, tensor in origins.items():
        if shapes.get(tensor) is None or graph[tensor].op not in PLACEHOLDERS:
            continue
        dtype = tf.as_dtype(graph.dtype(tensor)).name
        own = TensorSpec(name=name, dtype=dtype, shape=cuts.known_shape(graph, tensor, {}))
        axes = own.overridden_by(shapes[tensor])
        if 0 in axes:
            found.append(name)
        if any(axis > 0 for axis in axes):
            ctx.warn(f"The graph fixes {own}. No check can show that it is right at other sizes.")
    return tuple(found)
