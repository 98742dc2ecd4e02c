"""Padding and pooling, where OpenVINO treats a border otherwise than ONNX does."""

from convpipe_onnx.rewrites.editing import (
    Node,
    Value,
    attribute,
    constant,
    inputs,
    op,
    rank,
    scalar,
    size,
)


def gathered_padding(node: Node) -> Value | None:
    """OpenVINO lacks the mode `wrap`, and ignores a fill value that is computed."""
    padded, pads, fill, listed = inputs(node, 4)
    mode, axes = attribute(node, "mode", "constant"), rank(padded)
    has_computed_fill = mode == "constant" and fill is not None and constant(fill) is None
    if axes is None or not (mode == "wrap" or has_computed_fill):
        return None
    if (chosen := range(axes) if listed is None else constant(listed)) is None:
        return None
    for place, axis in enumerate(int(axis) % axes for axis in chosen):
        ends = [place, place + len(chosen)]
        if constant(pads) is not None and not constant(pads)[ends].any():
            continue
        before, after = (op.Gather(pads, end) for end in ends)
        length = scalar(size(padded, axis))
        steps = op.Range(-before, length + after, 1)
        if mode == "wrap":  # Negative padding crops first.
            first, stop = op.Max(-before, 0), length + op.Min(after, 0)
            padded = op.Gather(padded, op.Mod(steps - first, stop - first) + first, axis=axis)
        else:
            nearest = op.Clip(steps, 0, length - 1)
            is_inside = op.Reshape(op.Equal(nearest, steps), [-1] + [1] * (axes - 1 - axis))
            padded = op.Where(is_inside, op.Gather(padded, nearest, axis=axis), fill)
    return padded


def floored_pooling(node: Node) -> list[Value] | None:
    """With `ceil_mode`, OpenVINO keeps a last window that starts in the padding. ONNX drops it."""
    if not attribute(node, "ceil_mode") or attribute(node, "count_include_pad"):
        return None
    kernel = attribute(node, "kernel_shape")
    strides, dilations = (attribute(node, n, [1] * len(kernel)) for n in ("strides", "dilations"))
    pads = attribute(node, "pads", [0] * 2 * len(kernel))
    reaches = [(length - 1) * dilation for length, dilation in zip(kernel, dilations, strict=True)]
    rounding_up = [
        pad + stride - 1 for pad, stride in zip(pads[len(kernel) :], strides, strict=True)
    ]
    ends = list(map(min, rounding_up, reaches))
    if ends == rounding_up or attribute(node, "auto_pad", "NOTSET") != "NOTSET":
        return None
    settings = {name: a.value for name, a in node.attributes.items()}
    settings |= {"ceil_mode": 0, "pads": [*pads[: len(kernel)], *ends]}
    return list(getattr(op, node.op_type)(*node.inputs, outputs=len(node.outputs), **settings))
