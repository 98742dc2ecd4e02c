"""Run a .tflite file in LiteRT's interpreter."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from convpipe import InputError, Predict, Signature, Tensors, TensorSpec
from convpipe_litert import flatbuffer

Details = dict[str, dict[str, Any]]


def signature_keys(file: Path) -> list[str]:
    try:
        return list(Interpreter(model_path=str(file)).get_signature_list())
    except Exception as error:
        raise _damaged(file, error) from error


def examine(file: Path, key: str | None) -> tuple[Signature, Literal["f32", "f16", "int8"]]:
    try:
        inputs, outputs = _interface(Interpreter(model_path=str(file)), key)
        content = flatbuffer.read(file)
        graph = content.subgraphs[flatbuffer.subgraph_of(content, key)]
        signature = Signature(
            inputs=_specs(inputs, graph.inputs), outputs=_specs(outputs, graph.outputs)
        )
        stored = flatbuffer.weights(content)
    except Exception as error:
        raise _damaged(file, error) from error
    if flatbuffer.is_quantised(content):
        return signature, "int8"
    return signature, "f16" if "FLOAT16" in stored else "f32"


def open_model(file: Path, key: str | None, settings: dict[str, Any]) -> Predict:
    """The settings are the interpreter's arguments, such as num_threads."""
    own = {"num_threads" if name == "threads" else name: value for name, value in settings.items()}
    return _caller(Interpreter(model_path=str(file), **own), key)


def open_scores(file: Path, key: str | None) -> Predict:
    interpreter = Interpreter(model_path=str(file), experimental_preserve_all_tensors=True)
    content = flatbuffer.read(file)
    subgraph = flatbuffer.subgraph_of(content, key)
    scores = flatbuffer.scores(content, subgraph, _indices(_interface(interpreter, key)[1]))
    run = _caller(interpreter, key)

    def predict(tensors: Tensors) -> Tensors:
        run(tensors)
        return {name: interpreter.get_tensor(index, subgraph) for name, index in scores.items()}

    return predict


def _caller(interpreter: Any, key: str | None) -> Predict:
    inputs, outputs = map(_indices, _interface(interpreter, key))
    if key is not None:  # The interpreter's own methods reach the first subgraph alone.
        runner = interpreter.get_signature_runner(key)
        return lambda tensors: dict(runner(**{name: tensors[name] for name in inputs}))

    def predict(tensors: Tensors) -> Tensors:
        for name, index in inputs.items():
            interpreter.resize_tensor_input(index, tensors[name].shape)
        interpreter.allocate_tensors()
        for name, index in inputs.items():
            interpreter.set_tensor(index, tensors[name])
        interpreter.invoke()
        return {name: interpreter.get_tensor(index) for name, index in outputs.items()}

    return predict


def _interface(interpreter: Any, key: str | None) -> tuple[Details, Details]:
    """Tensors go by the keys of the signature. An old file has none, so by their names."""
    if key is not None:
        runner = interpreter.get_signature_runner(key)
        return runner.get_input_details(), runner.get_output_details()
    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    return {d["name"]: d for d in inputs}, {d["name"]: d for d in outputs}


def _indices(details: Details) -> dict[str, int]:
    return {name: detail["index"] for name, detail in details.items()}


def _damaged(file: Path, error: Exception) -> InputError:
    return InputError(f"{file} is cut short or damaged ({error}). Copy it again.")


def _specs(details: Details, order: Any) -> tuple[TensorSpec, ...]:
    names = sorted(details, key=lambda name: list(order).index(details[name]["index"]))
    return tuple(
        TensorSpec(
            name=name,
            dtype="string"
            if details[name]["dtype"] is np.bytes_
            else np.dtype(details[name]["dtype"]).name,
            shape=tuple(
                None if size < 0 else int(size) for size in details[name]["shape_signature"]
            ),
        )
        for name in names
    )
