"""A generator's weights as int8 or int4, with NNCF."""

from typing import Any, Literal

import nncf
import openvino as ov
from nncf.quantization.advanced_parameters import (
    AdvancedCompressionParameters,
    GroupSizeFallbackMode,
)

from convpipe import Context, OpenVINOGenerator, UnsupportedError
from convpipe_openvino import runtime
from convpipe_openvino.generators import files

_SMALLEST_GROUP = 16
_TYPES = {"int8": ov.Type.u8, "int4": ov.Type.u4}


def quantize(
    ctx: Context,
    model: OpenVINOGenerator,
    precision: Literal["int8", "int4"],
    round_inputs: bool,
    group_size: int = -1,
) -> OpenVINOGenerator:
    if model.precision in _TYPES:
        raise UnsupportedError(f"Its weights are {model.precision} already. Start from the source.")
    count = 0
    settings = files.PINNED | (files.INTEGER_PRODUCTS if round_inputs else {})
    for name in files.graphs_of(model):
        network = _compressed(runtime.read(model.path / name), precision, group_size)
        constants = (node for node in network.get_ops() if node.get_type_name() == "Constant")
        count += sum(node.get_element_type() == _TYPES[precision] for node in constants)
        for option in files.IN_THE_IR:
            network.set_rt_info(settings[option], ["runtime_options", option])
        ov.save_model(network, ctx.out / name, compress_to_fp16=False)
    if not count:
        raise UnsupportedError(f"NNCF found no weights that it can store as {precision}.")
    ctx.result["quantized_tensors"] = count
    for name in OpenVINOGenerator.from_folder(model.path).companions:
        ctx.keep(model.path / name, name)
    made = OpenVINOGenerator(
        ctx.out, signature=model.signature, precision=precision, settings=settings
    )
    return made.recorded(model.decoding)


def _compressed(network: Any, precision: str, group_size: int) -> Any:
    if precision == "int8":
        return nncf.compress_weights(network, mode=nncf.CompressWeightsMode.INT8_ASYM)
    dividing = AdvancedCompressionParameters(
        group_size_fallback_mode=GroupSizeFallbackMode.ADJUST,
        min_adjusted_group_size=_SMALLEST_GROUP,
    )
    return nncf.compress_weights(
        network,
        mode=nncf.CompressWeightsMode.INT4_ASYM,
        group_size=group_size,
        advanced_parameters=dividing,
    )
