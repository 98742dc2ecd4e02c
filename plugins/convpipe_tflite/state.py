"""Find the state that a .tflite file keeps: in variables, and in its recurrent operators."""

from dataclasses import dataclass

from convpipe import TensorSpec
from convpipe_tflite.cuts import variable_names
from convpipe_tflite.flatbuffer import Subgraph


@dataclass(frozen=True)
class Variable:
    spec: TensorSpec
    """A quantised one is given as floats, so that its zeros are real zeros."""
    tensor: int
    """Its first read, or the tensor that a recurrent operator changes in place."""
    shared_name: str | None = None


def find(graph: Subgraph) -> list[Variable]:
    handles = variable_names(graph)
    written = {handles.get(op.inputs[0]) for op in graph.having("ASSIGN_VARIABLE")} - {None}
    reads = {handles.get(op.inputs[0]): op.outputs[0] for op in graph.having("READ_VARIABLE")[::-1]}
    kept = [(index, name) for name, index in reversed(reads.items()) if name in written]
    kept += [(index, None) for index, tensor in enumerate(graph.tensors) if tensor.isVariable]
    taken = {graph.name(index) for index in (*graph.inputs, *graph.outputs)}
    found = []
    for place, (index, shared_name) in enumerate(kept):
        # The converter names the state of a fused layer after some constant that it came from.
        name = (shared_name or f"state_{place}").replace(":", "_")
        while not taken.isdisjoint((name, f"{name}_next")):
            name += "_state"
        taken.update((name, f"{name}_next"))
        dtype = "float32" if graph.steps(index) else graph.dtype(index)
        spec = TensorSpec(name=name, dtype=dtype, shape=tuple(graph.tensors[index].shape or ()))
        found.append(Variable(spec, index, shared_name))
    return found
