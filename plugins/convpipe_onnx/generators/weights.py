"""A generator's weights as int8 or int4, in ONNX Runtime's MatMulNBits."""

import math
from functools import cache
from typing import Any, Literal

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common as passes
from onnxruntime.quantization import matmul_nbits_quantizer as nbits

from convpipe import Context, OnnxGenerator, UnsupportedError

_DOMAIN = "com.microsoft"
_SMALLEST_GROUP = 16
_INT8_GROUP = 32
"""Inputs are rounded in groups of the same size, where one large value spoils the rest."""
_INT8_PRODUCTS = 4
"""The `accuracy_level` at which the runtime does not turn the weights back into floats."""
_SMALL = 1024


def quantize(
    ctx: Context,
    model: OnnxGenerator,
    precision: Literal["int8", "int4"],
    group_size: int = _INT8_GROUP,
) -> OnnxGenerator:
    """The runtime's own pass would hold every weight in memory, and pass over each Gemm."""
    count, vocabulary = 0, model.decoding.vocabulary

    @cache
    def packed(weight: Any, is_turned: bool) -> tuple[list[Any], dict[str, int]]:
        matrix = weight.const_value.numpy()
        matrix = matrix.T if is_turned else matrix
        # The layer that gives the logits loses most in 4 bits.
        if precision == "int8" or matrix.shape[1] == vocabulary:
            return _packed(f"{weight.name}.{is_turned:d}", matrix, 8, _INT8_GROUP)
        return _packed(f"{weight.name}.{is_turned:d}", matrix, 4, group_size)

    for file in sorted(model.path.glob("*model.onnx")):
        network = ir.load(file)
        for node in list(network.graph):
            if found := _weight_of(node):
                _replace(node, *packed(*found))
                count += 1
        network.opset_imports[_DOMAIN] = 1
        passes.RemoveUnusedNodesPass()(network)
        passes.NameFixPass()(network)
        data = f"{file.name}.data"
        ir.save(network, ctx.out / file.name, external_data=data, size_threshold_bytes=_SMALL)
        packed.cache_clear()
    if not count:
        raise UnsupportedError("The generator has no matrix of float weights left to quantise.")
    ctx.result["quantized_tensors"] = count
    for name in OnnxGenerator.from_folder(model.path).companions:
        ctx.keep(model.path / name, name)
    return OnnxGenerator(ctx.out, signature=model.signature, precision=precision).recorded(
        model.decoding
    )


def _weight_of(node: Any) -> tuple[Any, bool] | None:
    """The stored matrix that a plain product reads, and whether it reads it transposed."""
    settings = {name: attribute.value for name, attribute in node.attributes.items()}
    is_scaled = settings.get("alpha", 1) != 1 or settings.get("beta", 1) != 1
    if node.op_type not in ("MatMul", "Gemm") or is_scaled or settings.get("transA"):
        return None
    weight, is_turned = node.inputs[1], bool(settings.get("transB"))
    while (maker := weight.producer()) and maker.op_type in ("Identity", "Transpose"):
        if maker.op_type == "Transpose" and maker.attributes.get_ints("perm", [1])[0]:
            is_turned = not is_turned
        weight = maker.inputs[0]
    stored = weight.const_value
    if stored is None or len(stored.shape) != 2 or stored.dtype != ir.DataType.FLOAT:
        return None
    return weight, is_turned


def _packed(name: str, matrix: Any, bits: int, group_size: int) -> tuple[list[Any], dict[str, int]]:
    """The inputs and the attributes of a MatMulNBits. A width that no group divides is padded."""
    rows, columns = matrix.shape
    group = max(math.gcd(rows, group_size), _SMALLEST_GROUP)
    config = nbits.DefaultWeightOnlyQuantConfig(block_size=group, bits=bits)
    parts = nbits.DefaultWeightOnlyQuantizer(config).qbits_block_quant(np.ascontiguousarray(matrix))
    values = [
        ir.val(f"{name}.{role}", const_value=ir.tensor(part))
        for role, part in zip(("levels", "scales", "zero_points"), parts, strict=True)
    ]
    return values, {"K": rows, "N": columns, "bits": bits, "block_size": group}


def _replace(node: Any, stored: list[Any], attributes: dict[str, int]) -> None:
    for value in stored:
        node.graph.initializers[value.name] = value
    attributes = {**attributes, "accuracy_level": _INT8_PRODUCTS}
    nodes = [ir.node("MatMulNBits", [node.inputs[0], *stored], attributes, domain=_DOMAIN)]
    for bias in filter(None, node.inputs[2:]):
        nodes.append(ir.node("Add", [nodes[0].outputs[0], bias]))
    ir.convenience.replace_nodes_and_values(
        node.graph, node, [node], nodes, node.outputs, nodes[-1].outputs
    )
