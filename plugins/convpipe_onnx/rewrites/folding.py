"""Fold constants, constant branches and batch norm."""

from pathlib import Path
from typing import Any

import onnxruntime as ort

from convpipe_onnx import protos, runtime

_WEIGHTS_FILE = "session.optimized_model_external_initializers_file_name"


def folded(proto: Any, scratch: Path) -> Any:
    """ONNX Runtime's basic level uses standard operations only, so any runtime reads the result.

    Its weights lie in `scratch`.
    """
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.add_session_config_entry("session.disable_prepacking", "1")  # It copies the weights.
    options.add_session_config_entry(_WEIGHTS_FILE, "data")
    options.optimized_model_filepath = str(file := scratch / "folded.onnx")
    runtime.session(str(protos.write(proto, scratch)), options)
    result = protos.read(file)
    del result.opset_import[:]  # It lists every domain that it knows.
    result.opset_import.extend(proto.opset_import)
    return result
