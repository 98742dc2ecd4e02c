"""A DFT from or to real numbers, through the plain one from complex to complex."""

from convpipe_onnx.rewrites.editing import (
    INT64,
    Node,
    Value,
    attribute,
    constant,
    inputs,
    op,
    opsets,
    scalar,
    size,
)

_AXIS_IS_AN_INPUT_FROM = 20


def as_complex(node: Node) -> Value | None:
    signal, length = inputs(node, 2)
    is_onesided = attribute(node, "onesided")
    if signal.shape is None or (axis := _axis(node)) is None:
        return None
    if signal.shape[-1] != 1 and not is_onesided:
        return None
    axis %= len(signal.shape)
    if length is not None:
        length = op.Reshape(op.Cast(length, to=INT64), [1])
    if is_onesided and attribute(node, "inverse"):
        return _to_real(node, axis, length or (size(signal, axis) - 1) * 2)
    length = length or size(signal, axis)
    with_zeros = op.Concat(signal, op.Expand(op.CastLike(0, signal), op.Shape(signal)), axis=-1)
    spectrum = _transformed(node, _with_length(with_zeros, axis, length), axis)
    return op.Slice(spectrum, [0], length / 2 + 1, [axis]) if is_onesided else spectrum


def _to_real(node: Node, axis: int, length: Value) -> Value:
    """The missing half of the spectrum is the conjugate of the given one, mirrored."""
    half = _with_length(node.inputs[0], axis, length / 2 + 1)
    mirrored = op.Gather(half, op.Range(scalar((length - 1) / 2), 0, -1), axis=axis)
    spectrum = op.Concat(half, mirrored * [1, -1], axis=axis)
    return op.Slice(_transformed(node, spectrum, axis), [0], [1], [-1])


def _axis(node: Node) -> int | None:
    if opsets(node)[""] < _AXIS_IS_AN_INPUT_FROM:
        return int(attribute(node, "axis", 1))
    if (given := inputs(node, 3)[2]) is None:
        return -2
    return None if constant(given) is None else int(constant(given).item())


def _transformed(node: Node, signal: Value, axis: int) -> Value:
    inverse = attribute(node, "inverse", 0)
    signal = op.Gather(signal, [0, 1], axis=-1)  # OpenVINO takes it for real unless it sees the 2.
    if opsets(node)[""] < _AXIS_IS_AN_INPUT_FROM:
        return op.DFT(signal, axis=axis, inverse=inverse)
    return op.DFT(signal, None, axis, inverse=inverse)


def _with_length(signal: Value, axis: int, length: Value) -> Value:
    cut = op.Slice(signal, [0], length, [axis])
    return op.Pad(cut, op.Concat([0], length - size(cut, axis), axis=0), None, [axis])
