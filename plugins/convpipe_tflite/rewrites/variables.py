"""Make a model's state explicit: an input NAME and an output NAME_next."""

from typing import Any

from ai_edge_litert import schema_py_generated as schema

from convpipe_tflite import state
from convpipe_tflite.cuts import variable_names
from convpipe_tflite.flatbuffer import Flatbuffer, Operator, Subgraph
from convpipe_tflite.rewrites import lstms


def make_explicit(file: Flatbuffer) -> str | None:
    """Zeros stand for each variable's start. One that is never written becomes a constant."""
    graph = file.main
    if any(variable_names(body) for body in file.graphs[1:] if not _is_initialiser(file, body)):
        return None  # A loop or a branch has variables. The refusal names their operators.
    found, starts = state.find(graph), _starts(file)
    following = lstms.unfuse(graph)
    values = {name: graph.add_constant(start) for name, start in starts.items()}
    for variable in found:
        graph.inputs.append(fed := _add_port(graph, variable, variable.spec.name))
        if (name := variable.shared_name) is None:
            graph.redirect(variable.tensor, fed)
            following.setdefault(variable.tensor, fed)
        else:
            values[name] = graph.add_like(fed)
            graph.ops.insert(0, _shifted(graph, fed, starts.get(name), values[name], "ADD"))
    _pass_values_on(graph, values)
    for variable in found:
        name = variable.shared_name
        last = following[variable.tensor] if name is None else values[name]
        graph.outputs.append(result := _add_port(graph, variable, f"{variable.spec.name}_next"))
        graph.ops.append(_shifted(graph, last, starts.get(name or ""), result, "SUB"))
    names = ", ".join(variable.spec.name for variable in found)
    return f"Made the state explicit: {names}." if found else None


def _add_port(graph: Subgraph, variable: state.Variable, name: str) -> int:
    return graph.add_tensor(name, variable.spec.shape or (), variable.spec.dtype)


def _pass_values_on(graph: Subgraph, values: dict[str, int]) -> None:
    """Give each read the value of the last write. `values` ends with the very last ones."""
    handles = variable_names(graph)
    for op in graph.having("READ_VARIABLE", "ASSIGN_VARIABLE"):
        if (name := handles.get(op.inputs[0], "")) not in values:
            continue
        if graph.kind(op) == "ASSIGN_VARIABLE":
            values[name] = op.inputs[1]
            graph.replace(op)
        else:
            graph.replace(op, graph.make("Identity", [values[name]], op.outputs))
    used = {index for op in graph.ops for index in op.inputs}
    for op in graph.having("CALL_ONCE", "VAR_HANDLE"):
        if used.isdisjoint(op.outputs):
            graph.replace(op)


def _is_initialiser(file: Flatbuffer, body: Subgraph) -> bool:
    called = (op.builtinOptions.initSubgraphIndex for op in file.main.having("CALL_ONCE"))
    return any(file.content.subgraphs[index] is body.table for index in called)


def _starts(file: Flatbuffer) -> dict[str, Any]:
    found = {}
    for body in (body for body in file.graphs if _is_initialiser(file, body)):
        handles = variable_names(body)
        sources = {op.outputs[0]: op.inputs[0] for op in body.having("QUANTIZE")}
        for op in body.having("ASSIGN_VARIABLE"):
            if body.is_constant(index := sources.get(op.inputs[1], op.inputs[1])):
                start = body.real(index) if body.steps(index) else body.stored(index)
                found[handles[op.inputs[0]]] = start
    return found


def _shifted(graph: Subgraph, value: int, start: Any, result: int, kind: str) -> Operator:
    if start is None or not start.any():
        return graph.make("Identity", [value], [result])
    options = schema.AddOptionsT() if kind == "ADD" else schema.SubOptionsT()
    return graph.make(kind, [value, graph.add_constant(start)], [result], options)
