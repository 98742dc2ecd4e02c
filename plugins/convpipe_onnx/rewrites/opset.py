"""Move a model to another opset."""

from typing import Any

import onnx

from convpipe import InputError, UnsupportedError
from convpipe_onnx import protos, runtime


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


def within_reach_of_onnx_runtime(proto: Any) -> tuple[Any, list[str]]:
    """At an opset and a file version that ONNX Runtime reads, with a note if they were newer."""
    notes, newest = [], runtime.newest_opset()
    if (opset := protos.opset_of(proto)) > newest:
        proto = at_opset(proto, newest)
        notes.append(f"Moved from opset {opset} to {newest}, the newest that ONNX Runtime reads.")
    if (version := proto.ir_version) > runtime.newest_ir_version():
        proto.ir_version = runtime.newest_ir_version()
        notes.append(f"Lowered the file's IR version from {version}, which ONNX Runtime refuses.")
    return proto, notes
