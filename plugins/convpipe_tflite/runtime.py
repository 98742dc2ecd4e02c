"""Run a .tflite file in LiteRT's interpreter."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from convpipe import Nudge, Predict, Tensors, TFLiteModel
from convpipe_tflite.flatbuffer import Flatbuffer, Subgraph

_KEEPS_VALUES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS")


def open_model(model: TFLiteModel, settings: Mapping[str, Any]) -> Predict:
    if "nudge" in settings:
        return start(Flatbuffer.read(model.file), settings)
    return _caller(Interpreter(model_path=str(model.file), num_threads=settings.get("threads")))


def open_scores(model: TFLiteModel, settings: Mapping[str, Any]) -> Predict:
    file = Flatbuffer.read(model.file)
    return _open_inner(file, _scores(file.main), settings)


def open_logits(model: TFLiteModel, settings: Mapping[str, Any]) -> Predict:
    file = Flatbuffer.read(model.file)
    return _open_inner(file, _logits(file.main), settings)


def start(file: Flatbuffer, settings: Mapping[str, Any]) -> Predict:
    for graph in file.graphs if "nudge" in settings else ():
        _move_weights(graph, settings["nudge"])
    return _caller(Interpreter(model_content=file.to_bytes()))


def run_once(file: Flatbuffer) -> Tensors:
    """A model of constants, which the default delegate refuses."""
    return _caller(_without_delegates(file))({})


def _without_delegates(file: Flatbuffer) -> Any:
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return Interpreter(model_content=file.to_bytes(), experimental_op_resolver_type=plain)


def shapes_of_tensors(file: Flatbuffer, inputs: Tensors) -> list[tuple[int, ...]]:
    """On one call. A delegate would leave the sizes of the tensors within it as they were."""
    interpreter = _without_delegates(file)
    _caller(interpreter)(inputs)
    found = {
        one["index"]: tuple(map(int, one["shape"])) for one in interpreter.get_tensor_details()
    }
    return [found.get(index, ()) for index in range(len(file.main.tensors))]


def _caller(interpreter: Any) -> Predict:
    inputs = {one["name"]: one["index"] for one in interpreter.get_input_details()}
    outputs = {one["name"]: one["index"] for one in interpreter.get_output_details()}
    allocated: list[tuple[int, ...]] | None = None

    def predict(tensors: Tensors) -> Tensors:
        nonlocal allocated
        if (shapes := [tensors[name].shape for name in inputs]) != allocated:
            allocated = None  # LiteRT may refuse these sizes.
            for index, shape in zip(inputs.values(), shapes, strict=True):
                interpreter.resize_tensor_input(index, shape)
            interpreter.allocate_tensors()
            allocated = shapes
        for name, index in inputs.items():
            interpreter.set_tensor(index, tensors[name])
        interpreter.invoke()
        return {name: interpreter.get_tensor(index) for name, index in outputs.items()}

    return predict


def _open_inner(file: Flatbuffer, inner: dict[str, int], settings: Mapping[str, Any]) -> Predict:
    graph = file.main
    graph.outputs[:] = dict.fromkeys([*graph.outputs, *inner.values()])
    run = start(file, settings)

    def predict(tensors: Tensors) -> Tensors:
        answers = run(tensors)
        steps = {index: graph.steps(index) or (1, 0) for index in inner.values()}
        return {
            name: (answers[graph.name(i)].astype(np.float32) - steps[i][1]) * steps[i][0]
            for name, i in inner.items()
        }

    return predict


def _scores(graph: Subgraph) -> dict[str, int]:
    """For each discrete output, the nearest tensor of real numbers that depends on the inputs."""
    varying, sources = set(graph.inputs), {}
    for op in graph.ops:
        if graph.kind(op) != "SHAPE" and varying.intersection(op.inputs):
            varying.update(op.outputs)
            sources.update(dict.fromkeys(op.outputs, op.inputs))
    real = {index for index in varying if "float" in graph.dtype(index) or graph.steps(index)}
    found = {}
    for output in (index for index in graph.outputs if index not in real):
        pending, seen = deque([output]), {output}
        while pending and (index := pending.popleft()) not in real:
            pending.extend(fresh := [i for i in sources.get(index, ()) if i not in seen])
            seen.update(fresh)
        if index in real:
            found[graph.name(output)] = index
    return found


def _logits(graph: Subgraph) -> dict[str, int]:
    makers = {index: op for op in graph.ops for index in op.outputs}
    found = {}
    for output in graph.outputs:
        op = makers.get(output)
        while op and graph.kind(op) in _KEEPS_VALUES:
            op = makers.get(op.inputs[0])
        if op and graph.kind(op) in ("SOFTMAX", "LOGISTIC") and not graph.steps(op.inputs[0]):
            found[graph.name(output)] = op.inputs[0]
    return found


def _move_weights(graph: Subgraph, nudge: Nudge) -> None:
    for index in filter(graph.is_constant, range(len(graph.tensors))):
        if graph.tensors[index].sparsity:
            continue
        dtype, steps = graph.dtype(index), graph.steps(index)
        if dtype in ("float16", "float32"):  # What is stored as f16 is computed in f32.
            graph.store(index, nudge.weight(graph.real(index)).astype(dtype))
        elif steps and dtype in ("int8", "uint8"):
            levels = np.round(nudge.weight(graph.real(index)) / steps[0]) + steps[1]
            ends = np.iinfo(dtype)
            graph.store(index, levels.clip(ends.min + (dtype == "int8"), ends.max).astype(dtype))
