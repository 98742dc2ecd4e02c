"""Take in an IR that was made elsewhere, and describe one."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from convpipe import Context, Description, InputError, OpenVINOModel, Shape, check_file
from convpipe_openvino import conversion, runtime

_SMALL = 16


def read_ir(
    ctx: Context, xml: Path, weights: Path, shapes: Mapping[str, Shape | None]
) -> OpenVINOModel:
    check_file(xml)
    # OpenVINO will run an IR whose .bin is something else altogether.
    spans = re.findall(rb'offset="(\d+)"\s+size="(\d+)"', xml.read_bytes())
    if needed := max((int(offset) + int(size) for offset, size in spans), default=0):
        if not weights.exists():
            raise InputError(f"{xml.name} needs its weights, {weights}. Pass them with --weights.")
        check_file(weights)
        if (size := weights.stat().st_size) < needed:
            raise InputError(
                f"{weights} is cut short or belongs to another model: it has {size:,} bytes, "
                f"and {xml.name} needs {needed:,}."
            )
    if weights.is_file():
        ctx.keep(weights, "model.bin")
    try:
        network = runtime.read(ctx.keep(xml, OpenVINOModel.entry))
    except RuntimeError as error:
        raise InputError(f"{xml} cannot be read as an IR: {runtime.gist(error)}") from error
    signature = runtime.signature_of(network)
    if not signature.outputs:
        raise InputError(f"{xml} has no outputs. Convert its source again, with a signature.")
    inputs = conversion.with_shapes(signature.inputs, shapes)
    precision = _precision(network)
    return OpenVINOModel(ctx.out, signature=replace(signature, inputs=inputs), precision=precision)


def describe(ctx: Context, model: OpenVINOModel) -> Description:
    network = runtime.read(model.file)
    kinds = Counter(node.get_type_name() for node in network.get_ops())
    for plumbing in ("Constant", "Parameter", "Result"):
        del kinds[plumbing]
    return Description(ctx.out, parameters=sum(_weights(network).values()), operations=kinds)


def _weights(network: Any, *, tables: bool = True) -> Counter[str]:
    """How many stored values there are of each type. Shapes and axes do not count.

    `tables` are small integers that are used as they are, and not turned into floats.
    """
    counts: Counter[str] = Counter()
    for node in network.get_ops():
        if node.get_type_name() == "Constant":
            kind, size = node.get_element_type(), math.prod(node.get_output_shape(0))
            small = kind.bitwidth <= 8 and size > _SMALL
            if kind.is_real() or (small and (tables or _is_scaled(node))):
                counts[kind.get_type_name()] += size
    return counts


def _is_scaled(constant: Any) -> bool:
    """Whether it is made into floats and then shifted or scaled, as quantised weights are."""

    def users(node: Any) -> list[Any]:
        return [target.get_node() for target in node.output(0).get_target_inputs()]

    return any(
        user.get_type_name() in ("Multiply", "Subtract")
        for cast in users(constant)
        if cast.get_type_name() == "Convert" and cast.get_output_element_type(0).is_real()
        for user in users(cast)
    )


def _precision(network: Any) -> Literal["f32", "bf16", "f16", "int8"]:
    counts = _weights(network, tables=False)
    commonest = max(counts, key=counts.__getitem__, default="f32")
    if commonest[0] in "iu" or any(n.get_type_name() == "FakeQuantize" for n in network.get_ops()):
        return "int8"
    return "bf16" if counts["bf16"] else "f16" if counts["f16"] else "f32"
