"""Simulated quantisation, in the steps of TensorFlow's own kernels, so that it rounds alike.

What ONNX's QuantizeLinear computes exactly is left to it, for runtimes to run in 8 bits.
"""

from typing import Any

import tensorflow as tf

from convpipe_tensorflow.rewrites.spellings.spelling import (
    Options,
    Spelling,
    constant,
    rank,
    require,
)


def _fits_quantize_linear(options: Options, low: Any, high: Any) -> bool:
    low, high = tf.get_static_value(low), tf.get_static_value(high)
    if options["num_bits"] != 8 or options["narrow_range"] or low is None or high is None:
        return False
    if low.ndim or not low <= 0 < high:
        return False
    zero_point = -low * 255 / (high - low)
    return bool(abs(zero_point % 1 - 0.5) > 1e-3)  # tf2onnx rounds a tie the other way.


def _fake_quant(options: Options, x: Any, low: Any, high: Any) -> list[Any]:
    require(not _fits_quantize_linear(options, low, high))
    first, last = float(options["narrow_range"]), 2.0 ** options["num_bits"] - 1
    is_open = high > low
    span = tf.where(is_open, high - low, 1.0)
    step, steps_per_unit = span / (last - first), (last - first) / span
    zero_point = tf.floor(tf.minimum(tf.maximum(first - low / step, first), last) + 0.5)
    low, high = (first - zero_point) * step, (last - zero_point) * step
    shifted = tf.maximum(tf.minimum(x, high), low) - low
    levels = tf.floor(shifted * steps_per_unit + (first - zero_point) + 0.5)
    return [levels * tf.where(is_open, step, 0.0)]


def _fake_quant_args(options: Options, x: Any) -> list[Any]:
    return _fake_quant(options, x, tf.constant(options["min"]), tf.constant(options["max"]))


def _quantize_and_dequantize(options: Options, x: Any, low: Any, high: Any) -> list[Any]:
    bits, axis, is_signed = options["num_bits"], options["axis"], options["signed_input"]
    rounds_up = options.get("round_mode") == "HALF_UP"
    is_plain = bits == 8 and is_signed and not options["narrow_range"] and not rounds_up
    is_fixed = options["range_given"] and all(
        tf.get_static_value(t) is not None for t in (low, high)
    )
    require(not (is_plain and is_fixed and axis == -1 and "round_mode" in options))
    if not options["range_given"]:
        others = None if axis == -1 else [other for other in range(rank(x)) if other != axis]
        low, high = (extreme(x, others, True) for extreme in (tf.reduce_min, tf.reduce_max))
    elif axis != -1:
        low, high = (tf.reshape(t, [-1] + [1] * (rank(x) - axis - 1)) for t in (low, high))
    first = -(2.0 ** (bits - 1)) + options["narrow_range"] if is_signed else 0.0
    last = 2.0 ** (bits - is_signed) - 1
    by_low = tf.where(first * low > 0, first / low, x.dtype.max)
    by_high = tf.where(high > 0, last / high, x.dtype.max)
    step = tf.where(by_low < by_high, low / (first or 1), high / last)
    if options["range_given"]:
        x = tf.maximum(tf.minimum(x, last * step), first * step)
    scaled = x * tf.minimum(by_low, by_high)
    return [(tf.floor(scaled + 0.5) if rounds_up else tf.round(scaled)) * step]


def _with_bits_as_input(options: Options, x: Any, low: Any, high: Any, bits: Any) -> list[Any]:
    return _quantize_and_dequantize(options | {"num_bits": int(constant(bits))}, x, low, high)


FOR_ONNX: dict[str, Spelling] = {
    "FakeQuantWithMinMaxArgs": _fake_quant_args,
    "FakeQuantWithMinMaxVars": _fake_quant,
    "FakeQuantWithMinMaxVarsPerChannel": _fake_quant,
    "QuantizeAndDequantizeV2": _quantize_and_dequantize,
    "QuantizeAndDequantizeV3": _with_bits_as_input,
    "QuantizeAndDequantizeV4": _quantize_and_dequantize,
}
