"""The node cases of `onnx.backend.test` that are inference on plain tensors."""

import random
import warnings
from collections import Counter
from dataclasses import dataclass

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

RANDOM = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform"}
RANDOM |= {"RandomUniformLike"}
SHAPES_AND_AXES = {
    *("axes", "axis", "block_shape", "count", "depth", "dft_length", "ends", "frame_length"),
    *("frame_step", "image_shape", "K", "num_mel_bins", "output_shape", "pads", "repeats", "roi"),
    *("scales", "shape", "size", "sizes", "split", "starts", "steps", "training_mode"),
    *("ConstantOfShape.input", "Range.start", "Range.limit", "Range.delta"),
}
"""The inputs that are made constant, as the operators' schemas name them."""


@dataclass(frozen=True)
class Case:
    name: str
    model: onnx.ModelProto
    inputs: dict[str, np.ndarray]
    answers: list[np.ndarray]
    rtol: float
    atol: float


def collect() -> tuple[list[Case], Counter[str]]:
    """The cases, and how many were left out for each reason."""
    np.random.seed(0)  # The suite draws its inputs as it is imported.
    with warnings.catch_warnings(action="ignore"):
        tests = {test.name: test for test in load_model_tests(kind="node")}
    cases, left_out = [], Counter()
    for name, test in sorted(tests.items()):
        # An expanded case holds the function body of another's operator.
        original = tests.get(name.partition("_expanded")[0], test)
        if reason := _reason_to_leave_out(original):
            left_out[reason] += 1
        else:
            cases.append(_case(test, _constant_inputs(original.model)))
    return cases, left_out


def sample(cases: list[Case], count: int, seed: int) -> list[Case]:
    return sorted(random.Random(seed).sample(cases, count), key=lambda case: case.name)


def _reason_to_leave_out(test) -> str | None:
    graph = test.model.graph
    types = [value.type for value in (*graph.input, *graph.output)]
    if not all(kind.HasField("tensor_type") for kind in types):
        return "sequences or optionals as inputs or outputs"
    dtypes = [onnx.helper.tensor_dtype_to_np_dtype(kind.tensor_type.elem_type) for kind in types]
    if any(dtype.kind == "O" for dtype in dtypes):
        return "strings"
    if any(dtype.type.__module__ != "numpy" for dtype in dtypes):
        return "types that NumPy lacks"
    if any(node.op_type in RANDOM for node in graph.node):
        return "random"
    fed = dict(zip((value.name for value in graph.input), test.data_sets[0][0], strict=True))
    return "training" if any(_trains(node, fed) for node in graph.node) else None


def _trains(node, fed) -> bool:
    if node.op_type == "Dropout":
        return len(node.input) > 2 and bool(fed[node.input[2]])
    has_switch = any(a.name == "training_mode" and a.i for a in node.attribute)
    return has_switch or node.domain.endswith(".training")


def _constant_inputs(model) -> set[str]:
    names = set()
    for node in model.graph.node:
        schema = onnx.defs.get_schema(node.op_type, domain=node.domain)
        for formal, name in zip(schema.inputs, node.input, strict=False):
            is_listed = {formal.name, f"{node.op_type}.{formal.name}"} & SHAPES_AND_AXES
            if is_listed and all("int" in t or formal.name != "K" for t in formal.types):
                names.add(name)  # Attention's K is no count.
    return names


def _case(test, constants: set[str]) -> Case:
    given, answers = ([_array(value) for value in side] for side in test.data_sets[0])
    model, inputs = onnx.ModelProto(), {}
    model.CopyFrom(test.model)
    for value, array in zip(list(model.graph.input), given, strict=True):
        if value.name in constants:
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, value.name))
            model.graph.input.remove(value)
        else:
            inputs[value.name] = array
    model.ir_version = max(model.ir_version, 4)  # Until then, each weight had to be an input too.
    return Case(test.name.removeprefix("test_"), model, inputs, answers, test.rtol, test.atol)


def _array(value) -> np.ndarray:
    is_proto = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_proto else np.asarray(value)
