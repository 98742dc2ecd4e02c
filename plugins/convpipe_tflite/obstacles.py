"""Name the operators that stand in the way, and the cut that leaves them out."""

import shlex
from collections.abc import Collection

from convpipe_tflite.flatbuffer import ABSENT, Flatbuffer, Subgraph

_CONVERTIBLE = {"Convolution2DTransposeBias"}
_CUT_BY_HAND = "Cut that part off with --input or --output."


def of_custom_operators(file: Flatbuffer) -> str | None:
    if not (kinds := _custom(file)):
        return None
    return f"These custom operators do not convert: {_cut(file, kinds)}"


def of_interpreter(file: Flatbuffer, error: Exception) -> str:
    if not (is_about_an_operator(error) and (kinds := _custom(file))):
        return f"LiteRT cannot run the model: {gist(error)}\n{_CUT_BY_HAND}"
    return f"LiteRT cannot run the model without a library for these operators: {_cut(file, kinds)}"


def is_about_an_operator(error: Exception) -> bool:
    """Whether the interpreter lacks one, whatever the inputs are."""
    return "unresolved custom op" in str(error) or "Select TensorFlow" in str(error)


def gist(error: Exception) -> str:
    return " ".join(str(error).split())[:300]


def _custom(file: Flatbuffer) -> set[str]:
    kinds = {graph.kind(op) for graph in file.graphs for op in graph.ops if graph.is_custom(op)}
    return kinds - _CONVERTIBLE


def _cut(file: Flatbuffer, kinds: Collection[str]) -> str:
    graph = file.main
    if not (found := graph.having(*kinds)):
        return f"{', '.join(sorted(kinds))}, in a loop or a branch.\n{_CUT_BY_HAND}"
    first = {graph.kind(op): graph.name((op.outputs or op.inputs)[0]) for op in reversed(found)}
    named = ", ".join(f"{kind} (at '{name}')" for kind, name in sorted(first.items()))
    varying, behind = (
        _downstream(graph, graph.inputs),
        _downstream(graph, [i for op in found for i in op.outputs]),
    )
    if sum(behind.issuperset(op.outputs) for op in graph.ops) > len(graph.ops) / 2:
        # Most of the model follows them, so they prepare its input.
        ahead = _upstream(graph, [index for op in found for index in op.outputs])
        read = {i for op in graph.ops if ahead.isdisjoint(op.outputs) for i in op.inputs}
        flag, ends = "--input", sorted(ahead & read & varying)
    else:
        cut_off = (op for op in graph.ops if behind.intersection(op.outputs))
        read = {index for op in cut_off for index in op.inputs}
        flag, ends = "--output", sorted((read | set(graph.outputs)) & varying - behind)
    flags = " ".join(f"{flag} {shlex.quote(graph.name(index))}" for index in ends)
    return f"{named}.\nCut them off, and do that step in your own code: {flags}"


def _downstream(graph: Subgraph, tensors: Collection[int]) -> set[int]:
    found = set(tensors)
    for op in graph.ops:
        if found.intersection(op.inputs):
            found.update(op.outputs)
    return found


def _upstream(graph: Subgraph, tensors: Collection[int]) -> set[int]:
    found = set(tensors)
    for op in reversed(graph.ops):
        if found.intersection(op.outputs):
            found.update(op.inputs)
    return found - {ABSENT}
