"""Any DFT through the one that OpenVINO gets right: from complex to complex, along axis 1."""

from convpipe_onnx.rewrites.editing import (
    INT64,
    Node,
    Value,
    attribute,
    constant,
    inputs,
    moved,
    op,
    opsets,
    scalar,
    size,
)

_AXIS_IS_AN_INPUT_FROM = 20


def as_complex(node: Node) -> Value | None:
    signal, length = inputs(node, 2)
    if signal.shape is None or (axis := _axis(node)) is None:
        return None
    axes, is_real = len(signal.shape), signal.shape[-1] == 1
    is_onesided = attribute(node, "onesided")
    if axis % axes == 1 and not is_real and not is_onesided:
        return None
    signal = moved(signal, axes, axis, 1)
    if length is not None:
        length = op.Reshape(op.Cast(length, to=INT64), [1])
    if is_onesided and attribute(node, "inverse"):
        return moved(_to_real(node, signal, length or (size(signal, 1) - 1) * 2), axes, 1, axis)
    length = length or size(signal, 1)
    # A complex signal keeps its own imaginary part, since only the first two columns are read.
    with_zeros = op.Concat(signal, op.Expand(op.CastLike(0, signal), op.Shape(signal)), axis=-1)
    spectrum = _transformed(node, _with_length(with_zeros, length))
    kept = op.Slice(spectrum, [0], length / 2 + 1, [1]) if is_onesided else spectrum
    return moved(kept, axes, 1, axis)


def _to_real(node: Node, spectrum: Value, length: Value) -> Value:
    """The missing half of the spectrum is the conjugate of the given one, mirrored."""
    half = _with_length(spectrum, length / 2 + 1)
    mirrored = op.Gather(half, op.Range(scalar((length - 1) / 2), 0, -1), axis=1)
    whole = op.Concat(half, mirrored * [1, -1], axis=1)
    return op.Slice(_transformed(node, whole), [0], [1], [-1])


def _axis(node: Node) -> int | None:
    if opsets(node)[""] < _AXIS_IS_AN_INPUT_FROM:
        return int(attribute(node, "axis", 1))
    if (given := inputs(node, 3)[2]) is None:
        return -2
    return None if constant(given) is None else int(constant(given).item())


def _transformed(node: Node, signal: Value) -> Value:
    signal = op.Gather(signal, [0, 1], axis=-1)  # OpenVINO takes it for real unless it sees the 2.
    axis = [] if opsets(node)[""] < _AXIS_IS_AN_INPUT_FROM else [None, 1]
    return op.DFT(signal, *axis, inverse=attribute(node, "inverse", 0))


def _with_length(signal: Value, length: Value) -> Value:
    cut = op.Slice(signal, [0], length, [1])
    return op.Pad(cut, op.Concat([0], length - size(cut, 1), axis=0), None, [1])
