"""Look inside an ONNX model, and cut a piece out of it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from convpipe import Context, OnnxModel, Step, Tensors, Trace
from convpipe_onnx import protos, runtime
from convpipe_onnx.weights import external_data

_SCRIPT = '''"""Run the cut model on its inputs, and compare it with the source's output."""
from pathlib import Path

import numpy as np
import onnxruntime as ort

here = Path(__file__).parent
session = ort.InferenceSession(here / "model.onnx", providers=["CPUExecutionProvider"])
actual = session.run(None, dict(np.load(here / "inputs.npz")))[0]
expected = np.load(here / "expected.npy")
print("ONNX Runtime", ort.__version__)
print("Largest difference:", np.abs(actual.astype(float) - expected).max())
print("Largest expected value:", np.abs(expected).max())
'''


def tap(ctx: Context, model: OnnxModel, inputs: Tensors) -> Trace:
    proto = protos.read(model.file)
    steps = list(_steps(proto.graph))
    inner = [step.key for step in steps if step.operation != "input"]
    present = {value.name for value in proto.graph.output}
    proto.graph.output.extend(onnx.ValueInfoProto(name=n) for n in inner if n not in present)
    predict = runtime.open_changed(model, proto, ctx.device, {name: name for name in inner})
    values = {**inputs, **predict(inputs)}
    return Trace.write(ctx.out, ((step, values[step.key]) for step in steps))


def cut(ctx: Context, model: OnnxModel, inputs: Mapping[str, Any], output: str) -> OnnxModel:
    proto = protos.read(model.file)
    needed, nodes = {output}, []
    for node in reversed(proto.graph.node):
        if needed.intersection(node.output).difference(inputs):
            nodes.append(node)
            needed.update(_taken_by(node))
    names = {key: f"input_{index}" for index, key in enumerate(inputs)}
    # Names of its own would clash with those that the graph has.
    links = [onnx.helper.make_node("Identity", [new], [f"cut/{old}"]) for old, new in names.items()]
    graph = onnx.helper.make_graph(
        nodes[::-1],
        "cut",
        [
            onnx.helper.make_tensor_value_info(
                names[key], onnx.helper.np_dtype_to_tensor_dtype(value.dtype), value.shape
            )
            for key, value in inputs.items()
        ],
        [onnx.ValueInfoProto(name=f"cut/{output}")],
        [tensor for tensor in proto.graph.initializer if tensor.name in needed],
    )
    for part in protos.graphs(graph):
        for item in (*part.initializer, *(() if part is graph else (*part.input, *part.output))):
            item.name = f"cut/{item.name}"
        for node in part.node:
            for side in (node.input, node.output):
                side[:] = [name and f"cut/{name}" for name in side]
    for link in links:
        graph.node.insert(0, link)
    piece = onnx.helper.make_model(
        graph,
        ir_version=max(proto.ir_version, 4),
        opset_imports=proto.opset_import,
        functions=proto.functions,
    )
    piece = onnx.shape_inference.infer_shapes(piece)
    protos.write(piece, ctx.out)
    (ctx.out / "reproduce.py").write_text(_SCRIPT)
    kind = piece.graph.output[0].type.tensor_type
    kind.elem_type = kind.elem_type or onnx.TensorProto.FLOAT
    return replace(model, path=ctx.out, signature=protos.signature_of(piece.graph))


def _steps(graph: Any) -> Iterator[Step]:
    varying = {value.name for value in protos.real_inputs(graph)}
    for value in protos.real_inputs(graph):
        yield Step(key=value.name, layer=value.name, operation="input", names=(value.name,))
    clipped = {tensor.name for tensor in graph.initializer if _at_the_limit_of_f16(tensor)}
    needed = {value.name for value in graph.output}
    for node in reversed(graph.node):
        needed.update(filter(None, _taken_by(node) if needed.intersection(node.output) else ()))
    for node in graph.node:
        taken, at_limit = _taken_by(node), not clipped.isdisjoint(node.input)
        sources = tuple(dict.fromkeys(name for name in taken if name in varying))
        (varying if sources else clipped if at_limit else set()).update(filter(None, node.output))
        trains = any(a.name == "training_mode" and a.i for a in node.attribute)
        for name in (name for name in node.output if sources and name in needed):
            yield Step(
                key=name,
                layer=node.name or name,
                operation=node.op_type,
                sources=sources,
                names=(name,),
                sign="clipped" if at_limit else "training" if trains else None,
            )


def _taken_by(node: Any) -> list[str]:
    """With what its branches and loop bodies take from outside."""
    bodies = (part for a in node.attribute if a.HasField("g") for part in protos.graphs(a.g))
    return [*node.input, *(name for body in bodies for inner in body.node for name in inner.input)]


def _at_the_limit_of_f16(tensor: Any) -> bool:
    if tensor.data_type != onnx.TensorProto.FLOAT16:
        return False
    values = external_data.array(tensor)
    return bool(max(values.max(initial=0), -values.min(initial=0)) >= np.finfo("f2").max)
