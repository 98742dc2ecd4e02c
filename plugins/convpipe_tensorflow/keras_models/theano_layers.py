"""The layers that computed something else on Theano: it flips kernels, and pads in its own way."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf
from tf_keras import layers


class _Convolution:
    def __init__(self: Any, *args: Any, padding: str = "valid", **options: Any) -> None:
        known = "valid" if padding == "full" else padding
        super().__init__(*args, padding=known, **options)  # type: ignore[call-arg]
        self.padding = padding

    def convolution_op(self: Any, inputs: Any, kernel: Any) -> Any:
        sizes = zip(self.kernel_size, self.dilation_rate, strict=True)
        spans = [(size - 1) * rate + 1 for size, rate in sizes]
        if self.padding == "same":
            inputs = _padded(self, inputs, [(span // 2, (span - 1) // 2) for span in spans])
        elif self.padding == "full":
            inputs = _padded(self, inputs, [(span - 1, span - 1) for span in spans])
        return tf.nn.convolution(
            inputs,
            _flipped(kernel, range(self.rank)),
            strides=list(self.strides),
            dilations=list(self.dilation_rate),
            data_format=self._tf_data_format,
        )


class _Pooling:
    def call(self: Any, inputs: Any) -> Any:
        is_max = "Max" in type(self).__name__
        axes = "DHW"[-len(self.pool_size) :]
        layout = f"NC{axes}" if self.data_format == "channels_first" else f"N{axes}C"

        def pooled(values: Any) -> Any:
            pool = tf.nn.max_pool if is_max else tf.nn.avg_pool
            return pool(values, self.pool_size, self.strides, "VALID", data_format=layout)

        if self.padding == "valid":
            return pooled(inputs)
        starts = [size - 2 if size > 2 and size % 2 else size - 1 for size in self.pool_size]
        pads = [(n, size - 1 - n) for n, size in zip(starts, self.pool_size, strict=True)]
        if is_max:
            return pooled(_padded(self, inputs, pads, inputs.dtype.min))
        share_inside = pooled(_padded(self, tf.ones_like(inputs), pads))
        return pooled(_padded(self, inputs, pads)) / share_inside


class _PaddedAlike:
    """For a layer that is followed only where Theano and TensorFlow pad alike."""

    def build(self: Any, shape: Any) -> None:
        is_centred = max(self.strides) == 1 and all(size % 2 for size in self.kernel_size)
        if self.padding != "valid" and not is_centred:
            raise ValueError(f"Theano's padding of '{self.name}' is not known. {_BUILD_IT}")
        super().build(shape)  # type: ignore[misc]


class _Transposed(_PaddedAlike):
    def call(self: Any, inputs: Any) -> Any:
        """Flipping the kernel is flipping the image before and after."""
        axes = [2, 3] if self.data_format == "channels_first" else [1, 2]
        if any(size < step for size, step in zip(self.kernel_size, self.strides, strict=True)):
            raise ValueError(f"Theano's padding of '{self.name}' is not known. {_BUILD_IT}")
        return _flipped(super().call(_flipped(inputs, axes)), axes)  # type: ignore[misc]


class _Unknown:
    def build(self: Any, shape: Any) -> None:
        raise ValueError(f"What Theano computed for '{self.name}' is not known. {_BUILD_IT}")


def _flipped(tensor: Any, axes: Sequence[int]) -> Any:
    """One axis at a time, which is all that OpenVINO takes."""
    for axis in axes:
        tensor = tf.reverse(tensor, [axis])
    return tensor


def _padded(layer: Any, inputs: Any, pads: Sequence[tuple[int, int]], value: Any = 0) -> Any:
    if not any(map(any, pads)):
        return inputs
    is_first = layer.data_format == "channels_first"
    around = [(0, 0), (0, 0), *pads] if is_first else [(0, 0), *pads, (0, 0)]
    return tf.pad(inputs, around, constant_values=value)


_BUILD_IT = "Build the model with --model-class."
_MIXINS = {
    _Convolution: ("Conv1D", "Conv2D", "Conv3D"),
    _Pooling: [f"{kind}Pooling{rank}D" for kind in ("Max", "Average") for rank in (1, 2, 3)],
    _PaddedAlike: ("DepthwiseConv2D", "SeparableConv1D", "SeparableConv2D"),
    _Transposed: ("Conv2DTranspose",),
    _Unknown: ("Conv3DTranspose", "ConvLSTM2D", "LocallyConnected2D"),
}
CLASSES: dict[str, Any] = {
    name: type(name, (mixin, getattr(layers, name)), {})
    for mixin, names in _MIXINS.items()
    for name in names
}
"""By the names of the Keras 2 layers whose place they take."""
