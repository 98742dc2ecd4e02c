"""A generator's files, and the settings under which it is checked."""

from convpipe import OpenVINOGenerator

CAUSAL = "openvino_model.xml"
ENCODER = "openvino_encoder_model.xml"
DECODER = "openvino_decoder_model.xml"
PINNED = {
    "INFERENCE_PRECISION_HINT": "f32",
    "KV_CACHE_PRECISION": "f32",
    "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
}
"""Left alone, OpenVINO keeps the cache in 8 bits, and rounds what quantised weights multiply."""
IN_THE_IR = ("KV_CACHE_PRECISION", "DYNAMIC_QUANTIZATION_GROUP_SIZE")
"""The settings that an IR can hold itself."""
INTEGER_PRODUCTS = {"DYNAMIC_QUANTIZATION_GROUP_SIZE": "32"}
"""What quantised weights multiply is rounded to int8 too."""


def graphs_of(model: OpenVINOGenerator) -> tuple[str, ...]:
    """The decoder comes last."""
    return (ENCODER, DECODER) if model.decoding.has_encoder else (CAUSAL,)
