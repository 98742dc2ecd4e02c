"""Move a model to another opset."""

from typing import Any

import onnx

from convpipe import InputError, UnsupportedError


def at_opset(proto: Any, opset: int) -> Any:
    if opset > (highest := onnx.defs.onnx_opset_version()):
        raise InputError(f"The highest opset that this onnx knows is {highest}, not {opset}.")
    try:
        converted = onnx.version_converter.convert_version(proto, opset)
    except Exception as error:
        cause = str(error).rpartition("failed: ")[2]
        raise UnsupportedError(f"The model cannot be moved to opset {opset}: {cause}") from error
    needed = onnx.helper.find_min_ir_version_for(converted.opset_import, ignore_unknown=True)
    converted.ir_version = max(converted.ir_version, needed)
    return converted
