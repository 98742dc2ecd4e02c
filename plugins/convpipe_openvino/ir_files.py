"""Take in an IR that was made elsewhere, and describe one."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from convpipe import Context, Description, InputError, OpenVINOModel, Shape, check_file
from convpipe_openvino import conversion, precision, runtime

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
    _keep_extensions(ctx, xml)
    try:
        network = runtime.read(ctx.keep(xml, OpenVINOModel.entry))
    except RuntimeError as error:
        raise InputError(f"{xml} cannot be read as an IR: {runtime.gist(error)}") from error
    signature = runtime.signature_of(network)
    if not signature.outputs:
        raise InputError(f"{xml} has no outputs. Convert its source again, with a signature.")
    inputs = conversion.with_shapes(signature.inputs, shapes)
    lowest, arithmetic = precision.of(network)
    return OpenVINOModel(
        ctx.out,
        signature=replace(signature, inputs=inputs),
        precision=lowest,
        arithmetic=arithmetic,
    )


def _keep_extensions(ctx: Context, xml: Path) -> None:
    """An IR with operations outside the opsets needs the libraries that were published with it."""
    libraries = runtime.libraries_in(xml.parent)
    if not libraries or not re.search(
        rb'<layer [^>]*version="(?!opset|ie_internal)', xml.read_bytes()
    ):
        return
    if not ctx.trust_code:
        names = ", ".join(library.name for library in libraries)
        raise InputError(
            f"{xml.name} has custom operations, whose code is in {names}. "
            "If you trust that, pass --trust-code."
        )
    for library in libraries:
        ctx.depends_on(library)
        ctx.keep(library)


def describe(ctx: Context, model: OpenVINOModel) -> Description:
    network = runtime.read(model.file)
    kinds = Counter(node.get_type_name() for node in network.get_ops())
    for plumbing in ("Constant", "Parameter", "Result"):
        del kinds[plumbing]
    return Description(ctx.out, parameters=_parameters(network), operations=kinds)


def _parameters(network: Any) -> int:
    """Shapes and axes do not count."""
    constants = (node for node in network.get_ops() if node.get_type_name() == "Constant")
    sizes = ((node.get_element_type(), math.prod(node.get_output_shape(0))) for node in constants)
    return sum(n for kind, n in sizes if kind.is_real() or (kind.bitwidth <= 8 and n > _SMALL))
