"""Stands in for Triton's onnxruntime and openvino backends, which its wheel lacks.

Like them, it goes by the config's names, joins the requests that Triton hands it on the first
axis, and splits the answers.
"""

import json
import time
from pathlib import Path

import numpy as np
import triton_python_backend_utils as backend


def in_onnx_runtime(folder, outputs):
    import onnxruntime

    session = onnxruntime.InferenceSession(folder / "model.onnx")
    return lambda inputs: session.run(outputs, inputs)


def in_openvino(folder, outputs):
    import openvino

    compiled = openvino.compile_model(
        folder / "model.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
    )

    def run(inputs):
        answers = compiled(inputs)
        return [answers[name] for name in outputs]

    return run


class TritonPythonModel:
    def initialize(self, arguments):
        config = json.loads(arguments["model_config"])
        self.inputs = [tensor["name"] for tensor in config["input"]]
        self.outputs = [tensor["name"] for tensor in config["output"]]
        self.joins = config["max_batch_size"] > 0
        folder = Path(arguments["model_repository"], arguments["model_version"])
        runtime = {"onnxruntime": in_onnx_runtime, "openvino": in_openvino}[config["backend"]]
        self.run = runtime(folder, self.outputs)

    def execute(self, requests):
        time.sleep(0.05)  # As a larger model would take, so that requests wait and are joined.
        given = [
            {name: backend.get_input_tensor_by_name(one, name).as_numpy() for name in self.inputs}
            for one in requests
        ]
        answers = self.run_joined(given) if self.joins else map(self.run, given)
        return [
            backend.InferenceResponse(list(map(backend.Tensor, self.outputs, answer)))
            for answer in answers
        ]

    def run_joined(self, given):
        whole = self.run({name: np.concatenate([x[name] for x in given]) for name in self.inputs})
        ends = np.cumsum([len(x[self.inputs[0]]) for x in given])[:-1]
        return zip(*(np.split(y, ends) for y in whole), strict=True)
