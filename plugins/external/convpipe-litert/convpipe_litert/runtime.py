"""Run a .tflite file in LiteRT's interpreter."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from convpipe import InputError, Predict, Signature, Tensors, TensorSpec
from convpipe_litert import flatbuffer

Details = dict[str, dict[str, Any]]


def examine(file: Path) -> tuple[Signature, Literal["f32", "f16", "int8"]]:
    try:
        inputs, outputs = _interface(Interpreter(model_path=str(file)))
        stored = flatbuffer.weights(flatbuffer.read(file))
    except Exception as error:
        raise InputError(f"{file} is cut short or damaged ({error}). Copy it again.") from error
    signature = Signature(inputs=_specs(inputs), outputs=_specs(outputs))
    if any("INT" in kind for kind in stored):
        return signature, "int8"
    return signature, "f16" if "FLOAT16" in stored else "f32"


def open_model(file: Path, settings: dict[str, Any]) -> Predict:
    """The settings are the interpreter's arguments, such as num_threads."""
    interpreter = Interpreter(model_path=str(file), **settings)
    outputs = {name: detail["index"] for name, detail in _interface(interpreter)[1].items()}
    return _caller(interpreter, outputs)


def open_scores(file: Path) -> Predict:
    interpreter = Interpreter(model_path=str(file), experimental_preserve_all_tensors=True)
    outputs = {name: detail["index"] for name, detail in _interface(interpreter)[1].items()}
    return _caller(interpreter, flatbuffer.scores(flatbuffer.read(file), outputs))


def _caller(interpreter: Any, outputs: dict[str, int]) -> Predict:
    inputs = {name: detail["index"] for name, detail in _interface(interpreter)[0].items()}
    allocated: list[Any] = []

    def predict(tensors: Tensors) -> Tensors:
        if allocated != (shapes := [tensors[name].shape for name in inputs]):
            allocated.clear()
            for index, shape in zip(inputs.values(), shapes, strict=True):
                interpreter.resize_tensor_input(index, shape)
            interpreter.allocate_tensors()
            allocated.extend(shapes)
        for name, index in inputs.items():
            interpreter.set_tensor(index, tensors[name])
        interpreter.invoke()
        return {name: interpreter.get_tensor(index) for name, index in outputs.items()}

    return predict


def _interface(interpreter: Any) -> tuple[Details, Details]:
    """Tensors go by the keys of the first signature. An old file has none, so by their names."""
    if keys := list(interpreter.get_signature_list()):
        runner = interpreter.get_signature_runner(keys[0])
        return runner.get_input_details(), runner.get_output_details()
    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    return {d["name"]: d for d in inputs}, {d["name"]: d for d in outputs}


def _specs(details: Details) -> tuple[TensorSpec, ...]:
    return tuple(
        TensorSpec(
            name=name,
            dtype="string" if detail["dtype"] is np.bytes_ else np.dtype(detail["dtype"]).name,
            shape=tuple(None if size < 0 else int(size) for size in detail["shape_signature"]),
        )
        for name, detail in sorted(details.items(), key=lambda item: item[1]["index"])
    )
