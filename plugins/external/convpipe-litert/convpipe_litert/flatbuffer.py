"""Read the structure of a .tflite file."""

import math
from collections import Counter, deque
from pathlib import Path
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from convpipe import Signature

_TYPES = {number: name for name, number in vars(schema.TensorType).items() if name.isupper()}
_OPS = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}


def read(file: Path) -> Any:
    return schema.ModelT.InitFromPackedBuf(file.read_bytes())


def subgraph_of(content: Any, key: str | None) -> int:
    """The subgraph that a signature runs. A file without signatures runs its first."""
    served = {entry.signatureKey.decode(): entry for entry in content.signatureDefs or []}
    return 0 if key is None else int(served[key].subgraphIndex)


def in_order(data: bytes, signature: Signature) -> bytes:
    """The converter shuffles inputs and outputs, and many programs bind them by position."""
    buffer = bytearray(data)
    model = schema.Model.GetRootAs(buffer)
    served = schema.SignatureDefT.InitFromObj(model.SignatureDefs(0))
    graph = model.Subgraphs(served.subgraphIndex)
    for view, named, specs in (
        (graph.InputsAsNumpy(), served.inputs, signature.inputs),
        (graph.OutputsAsNumpy(), served.outputs, signature.outputs),
    ):
        indices = {entry.name.decode(): entry.tensorIndex for entry in named or []}
        ordered = [indices.get(spec.name, -1) for spec in specs]
        if ordered and sorted(ordered) == sorted(view):
            view[:] = ordered
    return bytes(buffer)


def operations(content: Any) -> Counter[str]:
    return Counter(
        _name(content, op) for graph in content.subgraphs for op in graph.operators or []
    )


def weights(content: Any) -> Counter[str]:
    """How many stored values there are of each type. Shapes and axes do not count."""
    counts: Counter[str] = Counter()
    for tensor in (tensor for graph in content.subgraphs for tensor in graph.tensors):
        buffer, kind = content.buffers[tensor.buffer], _TYPES[tensor.type]
        if (buffer.data is not None or buffer.size) and kind not in ("INT32", "INT64", "BOOL"):
            counts[kind] += math.prod(map(int, tensor.shape if tensor.shape is not None else ()))
    return counts


def is_quantised(content: Any) -> bool:
    """Integers without a scale, such as a table of labels, are exact."""
    found = (tensor.quantization for graph in content.subgraphs for tensor in graph.tensors)
    return any(one is not None and one.scale is not None and len(one.scale) for one in found)


def scores(content: Any, subgraph: int, outputs: dict[str, int]) -> dict[str, int]:
    """For each discrete output, the nearest float tensor before it that depends on the inputs."""
    graph = content.subgraphs[subgraph]
    varying, sources = set(graph.inputs), {}
    for op in graph.operators or []:
        if _name(content, op) != "SHAPE" and varying.intersection(op.inputs):
            varying.update(op.outputs)
            sources.update(dict.fromkeys(op.outputs, op.inputs))
    floats = {index for index in varying if "FLOAT" in _TYPES[graph.tensors[index].type]}
    found = {}
    for name, output in outputs.items():
        pending = deque([] if output in floats else [output])
        while pending and name not in found:
            if (index := pending.popleft()) in floats:
                found[name] = int(index)
            pending.extend(sources.get(index, ()))
    return found


def _name(content: Any, op: Any) -> str:
    code = content.operatorCodes[op.opcodeIndex]
    builtin = _OPS[max(code.builtinCode, code.deprecatedBuiltinCode)]
    return str(code.customCode.decode()) if code.customCode else builtin
