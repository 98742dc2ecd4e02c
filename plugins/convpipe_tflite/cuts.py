"""Choose a signature, and cut its graph at the inputs and outputs that the user names."""

from collections.abc import Collection, Sequence
from typing import Any

from convpipe import Context, InputError, suggest
from convpipe_tflite.flatbuffer import ABSENT, Flatbuffer, Subgraph

_DEFAULT = "serving_default"


def choose_signature(ctx: Context, file: Flatbuffer, key: str | None) -> dict[str, str]:
    """Make its subgraph the main one, with its names. Returns the file's own name for each."""
    offered = {one.signatureKey.decode(): one for one in file.content.signatureDefs or []}
    if not offered and not key:
        file.keep_only(0)
        file.main.name_apart(set())
        return {}
    key = key or (next(iter(offered)) if len(offered) == 1 else _DEFAULT)
    if key not in offered:
        choices = "".join(f"\n  --signature {name}" for name in offered)
        advice = f"Choose one:{choices}" if offered else "Leave --signature out."
        raise InputError(f"The model has no signature '{key}'. {advice}")
    if len(offered) > 1:
        ctx.note(f"Took the signature '{key}', of {len(offered)}. Override: --signature KEY")
        if any(graph.having("ASSIGN_VARIABLE") for graph in file.graphs):
            ctx.note("What the other signatures do to the model's variables is left out.")
    served = offered[key]
    graph, own_names = file.graphs[served.subgraphIndex], {}
    inputs, outputs = _at_the_edges(graph, served)
    if not {*inputs.values()} <= {*graph.inputs} or not {*outputs.values()} <= {*graph.outputs}:
        ctx.note(f"The signature '{key}' does not fit its graph, so tensors keep their own names.")
        inputs, outputs = {}, {graph.name(index): index for index in graph.outputs}
    for name, index in inputs.items():
        own_names[name], graph.tensors[index].name = graph.name(index), name.encode()
    order, graph.outputs[:] = list(graph.outputs), []
    for name, index in sorted(outputs.items(), key=lambda output: order.index(output[1])):
        name = f"{name}_out" if name in inputs else name
        if index in (*graph.inputs, *graph.outputs):  # A tensor has one name.
            graph.ops.append(graph.make("CAST", [index], [index := graph.add_like(index)]))
        own_names[name], graph.tensors[index].name = graph.name(index), name.encode()
        graph.outputs.append(index)
    file.keep_only(served.subgraphIndex)
    file.main.name_apart(set())
    return own_names


def _at_the_edges(graph: Subgraph, served: Any) -> tuple[dict[str, int], dict[str, int]]:
    """A signature's inputs and outputs, by name.

    Older converters put quantisers around a graph, and left its signature on the tensors within.
    """
    steps = [(op.inputs[0], op.outputs[0]) for op in graph.having("QUANTIZE", "DEQUANTIZE")]
    before = {b: a for a, b in steps if a in graph.inputs and b not in graph.inputs}
    behind = {a: b for a, b in steps if b in graph.outputs and a not in graph.outputs}

    def named(tensors: Any, moved: dict[int, int]) -> dict[str, int]:
        return {t.name.decode(): moved.get(t.tensorIndex, t.tensorIndex) for t in tensors or []}

    return named(served.inputs, before), named(served.outputs, behind)


def cut(file: Flatbuffer, inputs: Collection[str], outputs: Sequence[str]) -> None:
    graph = file.main
    indices = {graph.name(index): index for index in range(len(graph.tensors))}
    for name in (name for name in (*inputs, *outputs) if name not in indices):
        raise InputError(f"The model has no tensor '{name}'. {suggest(name, indices)}")
    fed = [indices[name] for name in inputs]
    for name in (name for name in inputs if graph.is_constant(indices[name])):
        raise InputError(f"'{name}' is a constant, so it cannot be an input. Name another tensor.")
    if not outputs and set(fed) <= set(graph.inputs):
        return
    graph.outputs[:] = [indices[name] for name in outputs] or graph.outputs
    for op in graph.ops:  # Another of its results may still be needed.
        op.outputs = [graph.add_like(index) if index in fed else index for index in op.outputs]
    needed = prune(graph)
    graph.inputs[:] = [i for i in dict.fromkeys([*graph.inputs, *fed]) if i in needed or i in fed]
    file.keep_only(0)


def prune(graph: Subgraph) -> set[int]:
    """Drop the operators that no output needs, now or on a later call. Returns what is read."""
    needed, kept = set(graph.outputs), set[int]()
    variables = variable_names(graph)
    while True:
        count = len(kept)
        for op in reversed(graph.ops):
            kind = graph.kind(op)
            read = {variables[index] for index in needed.intersection(variables)}
            is_write = kind == "ASSIGN_VARIABLE" and variables.get(op.inputs[0]) in read
            if is_write or kind == "CALL_ONCE" or needed.intersection(op.outputs):
                kept.add(id(op))
                needed.update(op.inputs)
        if len(kept) == count:
            graph.ops[:] = [op for op in graph.ops if id(op) in kept]
            return needed - {ABSENT}


def variable_names(graph: Subgraph) -> dict[int, str]:
    """By the tensor that is each one's handle."""
    return {
        op.outputs[0]: op.builtinOptions.sharedName.decode() for op in graph.having("VAR_HANDLE")
    }
