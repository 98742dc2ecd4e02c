"""Write an ONNX graph node by node, and fit its layers to training data on the way."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

Tensors = dict[str, np.ndarray]


@dataclass(frozen=True)
class Subject:
    """A reference model, with the inputs that it is meant for."""

    model: onnx.ModelProto
    draw: Callable[[np.random.Generator, int], Tensors]
    """That many plausible rows, padded to the longest."""
    decide: Callable[[Tensors], np.ndarray]
    """What a user takes from the outputs: a class or the like, for each row."""
    batch: int = 32
    """Rows in a call. With 1, the outputs have no batch axis."""


def session(model: bytes | str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model, options)


def tensor(value, name: str) -> onnx.TensorProto:
    array = np.asarray(value)
    return numpy_helper.from_array(array.astype("f4") if array.dtype == "f8" else array, name)


class Graph:
    """A graph in the making. A node and its output share a name, by which a fault finds them."""

    def __init__(self, rng: np.random.Generator, training: Tensors, **shapes: list):
        self.rng, self.training = rng, training
        self.nodes, self.constants = [], []
        self.inputs = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(training[name].dtype), shape
            )
            for name, shape in shapes.items()
        ]

    def add(self, name: str, operator: str, *inputs, outputs=None, **attributes) -> str:
        """Add a node. An input is a tensor's name, or else the value of a constant."""
        names = [x if isinstance(x, str) else f"{name}.{at}" for at, x in enumerate(inputs)]
        self.constants += [
            tensor(x, n) for x, n in zip(inputs, names, strict=True) if not isinstance(x, str)
        ]
        self.nodes.append(helper.make_node(operator, names, outputs or [name], name, **attributes))
        return name

    def random(self, *shape: int, fan_in: int = 1) -> np.ndarray:
        return self.rng.normal(size=shape) / np.sqrt(fan_in)

    def gains_and_shifts(self, width: int) -> tuple[np.ndarray, np.ndarray]:
        return 1 + 0.15 * self.random(width), 0.2 * self.random(width)

    def dense(self, name: str, x: str, ins: int, outs: int, gain: float = 1.0) -> str:
        kernel = gain * self.random(ins, outs, fan_in=ins)
        return self.linear(name, x, kernel, 0.2 * self.random(outs))

    def linear(self, name: str, x: str, kernel: np.ndarray, bias: np.ndarray) -> str:
        return self.add(f"{name}_bias", "Add", self.add(name, "MatMul", x, kernel), bias)

    def convolve(self, name: str, x: str, ins: int, outs: int, size=3, stride=1, group=1) -> str:
        """A convolution, and a batch norm with the statistics of the training data."""
        kernel = self.random(outs, ins // group, size, size, fan_in=4 * size * size * ins // group)
        x = self.add(
            name, "Conv", x, kernel, pads=[size // 2] * 4, strides=[stride] * 2, group=group
        )
        seen = self.values(x)
        statistics = seen.mean((0, 2, 3)), seen.var((0, 2, 3))
        inputs = *self.gains_and_shifts(outs), *statistics
        return self.add(f"{name}_norm", "BatchNormalization", x, *inputs, epsilon=1e-5)

    def classify(self, name: str, x: str, labels: np.ndarray, gain: float = 1.0) -> str:
        kernel, bias = fit_classes(self.values(x), labels)
        return self.linear(name, x, gain * kernel, gain * bias)

    def values(self, name: str) -> np.ndarray:
        """What a tensor holds on the training data."""
        inputs = [
            helper.make_tensor_value_info(x.name, x.type.tensor_type.elem_type, None)
            for x in self.inputs
        ]
        model = self._model(inputs, [onnx.ValueInfoProto(name=name)])
        return session(model.SerializeToString()).run(None, self.training)[0]

    def finish(self, **outputs: tuple[str, list]) -> onnx.ModelProto:
        """Each output is given as its NumPy type and its shape."""
        described = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(t)), shape)
            for name, (t, shape) in outputs.items()
        ]
        return self._model(self.inputs, described)

    def _model(self, inputs: list, outputs: list) -> onnx.ModelProto:
        graph = helper.make_graph(self.nodes, "model", inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def fit_values(features: np.ndarray, targets: np.ndarray, decay: float = 0.05):
    """The kernel and bias of a ridge regression. Decay keeps the weights small."""
    mean = features.mean(0, dtype="f8")
    centred = features - mean
    covariance = centred.T @ centred / len(centred)
    covariance += decay * covariance.diagonal().mean() * np.eye(len(mean))
    kernel = np.linalg.solve(covariance, centred.T @ targets / len(centred))
    return kernel, targets.mean(0) - mean @ kernel


def fit_classes(features: np.ndarray, labels: np.ndarray):
    """The kernel and bias of a linear classifier, whose logits differ by about 6."""
    return fit_values(features, 6 * np.eye(labels.max() + 1)[labels] - 1)


def lengths_of(rng: np.random.Generator, rows: int, median: int, longest: int) -> np.ndarray:
    """Mostly short, with a long tail."""
    return np.clip(rng.lognormal(np.log(median), 0.7, rows), 3, longest).astype("i8")
