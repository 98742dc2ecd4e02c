"""Colour spaces, morphology, and the resizing of TensorFlow 2 that antialiases."""

import itertools
import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import tensorflow as tf

from convpipe_tensorflow.rewrites.spellings.spelling import Options, Spelling, require, size


def _to_hsv(_: Options, image: Any) -> list[Any]:
    red, green, blue = (image[..., channel] for channel in range(3))
    value = tf.reduce_max(image, -1)
    spread = value - tf.reduce_min(image, -1)
    sixth = 1 / (6 * spread)
    hue = tf.where(
        tf.equal(green, value), sixth * (blue - red) + 2 / 6, sixth * (red - green) + 4 / 6
    )
    hue = tf.where(spread > 0, tf.where(tf.equal(red, value), sixth * (green - blue), hue), 0)
    saturation = tf.where(value > 0, spread / value, 0)
    return [tf.stack([tf.where(hue < 0, hue + 1, hue), saturation, value], -1)]


def _to_rgb(_: Options, image: Any) -> list[Any]:
    hue, saturation, value = (image[..., channel : channel + 1] for channel in range(3))
    ramps = tf.abs(hue * 6 - [3, 2, 4]) * [1, -1, -1] + [-1, 2, 2]
    return [(1 - saturation + saturation * tf.minimum(tf.maximum(ramps, 0), 1)) * value]


def _dilation(options: Options, image: Any, kernel: Any) -> list[Any]:
    require(kernel.shape.is_fully_defined())
    strides, rates, pads, reaches = options["strides"], options["rates"], [[0, 0]], []
    for axis in (1, 2):
        reaches.append(reach := (kernel.shape[axis - 1] - 1) * rates[axis])
        missing = tf.maximum(reach - (size(image, axis) - 1) % strides[axis], 0)
        pads.append([missing // 2, missing - missing // 2])
    if options["padding"] == "SAME":
        image = tf.pad(image, [*pads, [0, 0]], constant_values=image.dtype.min)

    def shifted(axis: int, tap: int) -> slice:
        start = tap * rates[axis]
        return slice(start, start - reaches[axis - 1] or None, strides[axis])

    taps = itertools.product(*map(range, kernel.shape[:2]))
    sums = (image[:, shifted(1, y), shifted(2, x)] + kernel[y, x] for y, x in taps)
    return [reduce(tf.maximum, sums)]


def _lanczos(radius: int) -> Callable[[Any], Any]:
    def weight(x: Any) -> Any:
        angle = math.pi * x
        return tf.where(x <= 1e-3, 1.0, radius * tf.sin(angle) * tf.sin(angle / radius) / angle**2)

    return weight


def _keys_cubic(x: Any) -> Any:
    return tf.where(x >= 1, ((2.5 - 0.5 * x) * x - 4) * x + 2, (1.5 * x - 2.5) * x * x + 1)


def _mitchell_cubic(x: Any) -> Any:
    far = ((2 - 7 / 18 * x) * x - 10 / 3) * x + 16 / 9
    return tf.where(x >= 1, far, (7 / 6 * x - 2) * x * x + 8 / 9)


_KERNELS: dict[str, tuple[float, Callable[[Any], Any]]] = {
    "triangle": (1, lambda x: 1 - x),
    "keyscubic": (2, _keys_cubic),
    "mitchellcubic": (2, _mitchell_cubic),
    "gaussian": (1.5, lambda x: tf.where(x < 1.5, tf.exp(-2 * x * x), 0.0)),
    "box": (0.5, lambda x: tf.where(x < 0.5, 1.0, 0.5)),
    **{f"lanczos{radius}": (radius, _lanczos(radius)) for radius in (1, 3, 5)},
}
"""The radius of each, and its weight at a distance within that."""


def _scale_and_translate(options: Options, image: Any, *geometry: Any) -> list[Any]:
    """A matrix for each axis, which the graph computes from the sizes."""
    sizes, scales, shifts = geometry
    radius, weigh = _KERNELS[options["kernel_type"].lower()]
    image = tf.cast(image, tf.float32)
    for axis in (0, 1):
        old, step = size(image, 1), 1 / scales[axis]
        sources, targets = (tf.cast(tf.range(n), tf.float32) + 0.5 for n in (old, sizes[axis]))
        centres = targets * step - shifts[axis] * step
        width = tf.maximum(step, 1) if options["antialias"] else 1
        distances = tf.abs(sources[:, None] - centres) * (1 / width)
        is_inside = tf.logical_and(centres >= 0, centres <= tf.cast(old, tf.float32))
        weights = tf.where(tf.logical_and(distances <= radius, is_inside), weigh(distances), 0.0)
        totals = tf.reduce_sum(weights, 0)
        weights /= tf.where(tf.equal(totals, 0), 1.0, totals)
        image = tf.matmul(tf.transpose(image, [0, 2, 3, 1]), weights)
    return [tf.transpose(image, [0, 2, 3, 1])]


COMMON: dict[str, Spelling] = {"Dilation2D": _dilation, "ScaleAndTranslate": _scale_and_translate}
FOR_ONNX: dict[str, Spelling] = {"RGBToHSV": _to_hsv, "HSVToRGB": _to_rgb}
