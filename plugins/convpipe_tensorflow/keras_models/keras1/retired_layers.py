"""Keras 1 layers that have no equal in Keras 2. Their weights are in Keras 1.2's order."""

from typing import Any

import tensorflow as tf
import tf_keras


class Highway(tf_keras.layers.Layer):  # type: ignore[misc]
    """A dense layer, with a gate that mixes its input into its output."""

    def __init__(self, *, name: str, activation: str, use_bias: bool) -> None:
        super().__init__(name=name)
        self.activation, self.use_bias = tf_keras.activations.get(activation), use_bias

    def build(self, shape: Any) -> None:
        size = shape[-1]
        self.kernels = [self.add_weight(name, (size, size)) for name in ("W", "W_carry")]
        biases = ("b", "b_carry") if self.use_bias else ()
        self.biases = [self.add_weight(name, (size,)) for name in biases]

    def call(self, inputs: Any) -> Any:
        pairs = zip(self.kernels, self.biases or (0.0, 0.0), strict=True)
        changed, gate = (inputs @ kernel + bias for kernel, bias in pairs)
        gate = tf.sigmoid(gate)
        return self.activation(changed) * gate + inputs * (1 - gate)


class MaxoutDense(tf_keras.layers.Layer):  # type: ignore[misc]
    """The maximum of several dense layers."""

    def __init__(self, count: int, units: int, *, name: str, use_bias: bool) -> None:
        super().__init__(name=name)
        self.count, self.units, self.use_bias = count, units, use_bias

    def build(self, shape: Any) -> None:
        self.kernel = self.add_weight("W", (self.count, shape[-1], self.units))
        self.bias = self.add_weight("b", (self.count, self.units)) if self.use_bias else 0.0

    def call(self, inputs: Any) -> Any:
        return tf.reduce_max(tf.tensordot(inputs, self.kernel, [[1], [1]]) + self.bias, 1)


class TimeDistributed(tf_keras.layers.TimeDistributed):  # type: ignore[misc]
    """A mask passes it by. The wrapped layer neither sees one, nor makes one."""

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Any:
        return super().call(inputs, training)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return mask
