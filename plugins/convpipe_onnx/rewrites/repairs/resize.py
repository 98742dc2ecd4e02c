"""Resize as a matrix product or a gather for each axis, which the graph derives from the sizes."""

import numpy as np

from convpipe_onnx.rewrites.editing import (
    FLOAT,
    INT64,
    Node,
    Value,
    attribute,
    constant,
    inputs,
    moved,
    op,
    rank,
    scalar,
    size,
)


def as_products(node: Node) -> Value | None:
    image, _, scales, _ = inputs(node, 4)
    axes = rank(image)
    if axes is None or image.dtype is None or not _is_beyond_openvino(node):
        return None
    listed = [axis % axes for axis in attribute(node, "axes", range(axes))]
    old = op.Cast(op.Gather(op.Shape(image), listed), to=FLOAT)
    factors, new = _factors_and_sizes(node, old)
    fixed_factors, result = constant(scales), op.Cast(image, to=FLOAT)
    for place, axis in reversed(list(enumerate(listed))):
        is_one = fixed_factors is not None and fixed_factors.size and fixed_factors[place] == 1
        if _crops(node) or not (is_one or _keeps_its_size(node, axis)):
            factor, before, after = (op.Gather(values, place) for values in (factors, old, new))
            centres = _centres(node, place, factor, before, after)
            rows = moved(result, axes, axis, -1)
            if attribute(node, "mode", "nearest") == "nearest":
                rows = _nearest(node, rows, centres)
            else:
                rows = _resampled(node, rows, centres, factor)
            if _crops(node):
                is_inside = op.Equal(op.Clip(centres, 0, before - 1), centres)
                rows = op.Where(is_inside, rows, attribute(node, "extrapolation_value", 0.0))
            result = moved(rows, axes, -1, axis)
    if image.dtype.is_integer():
        limits = np.iinfo(image.dtype.numpy())
        result = op.Clip(op.Round(result), limits.min, limits.max)
    return op.CastLike(result, image)


def _is_beyond_openvino(node: Node) -> bool:
    return bool(
        attribute(node, "antialias")
        or (attribute(node, "exclude_outside") and attribute(node, "mode") == "cubic")
        or attribute(node, "keep_aspect_ratio_policy", "stretch") != "stretch"
        or attribute(node, "coordinate_transformation_mode") == "half_pixel_symmetric"
        or _crops(node)
    )


def _crops(node: Node) -> bool:
    return bool(attribute(node, "coordinate_transformation_mode") == "tf_crop_and_resize")


def _keeps_its_size(node: Node, axis: int) -> bool:
    before, after = node.inputs[0].shape, node.outputs[0].shape
    is_by_sizes = inputs(node, 4)[3] is not None
    if not is_by_sizes or after is None or before.is_unknown_dim(axis):
        return False
    return bool(before[axis] == after[axis])


def _factors_and_sizes(node: Node, old: Value) -> tuple[Value, Value]:
    _, _, scales, sizes = inputs(node, 4)
    if sizes is None:
        return scales, op.Floor(old * scales)
    new = op.Cast(sizes, to=FLOAT)
    policy = attribute(node, "keep_aspect_ratio_policy", "stretch")
    if policy == "stretch":
        return new / old, new
    factor = (op.ReduceMin if policy == "not_larger" else op.ReduceMax)(new / old)
    return op.Expand(factor, op.Shape(old)), op.Floor(old * factor + 0.5)


def _centres(node: Node, place: int, factor: Value, old: Value, new: Value) -> Value:
    """Where each new pixel lies among the old ones."""
    steps = op.Cast(op.Range(0, op.Cast(new, to=INT64), 1), to=FLOAT)
    half_pixel = (steps + 0.5) / factor - 0.5
    match attribute(node, "coordinate_transformation_mode"):
        case "asymmetric":
            return steps / factor
        case "align_corners":
            return steps * (old - 1) / op.Max(new - 1, 1)
        case "pytorch_half_pixel":
            return op.Where(op.Greater(new, 1), half_pixel, 0)
        case "half_pixel_symmetric":
            return half_pixel + (old - new / factor) / 2
        case "tf_crop_and_resize":
            box = op.Reshape(op.Cast(node.inputs[1], to=FLOAT), [2, -1])
            start, end = (op.GatherND(box, [side, place]) * (old - 1) for side in (0, 1))
            spread = start + steps * (end - start) / op.Max(new - 1, 1)
            return op.Where(op.Greater(new, 1), spread, (start + end) / 2)
    return half_pixel


def _nearest(node: Node, rows: Value, centres: Value) -> Value:
    taps = {
        "floor": op.Floor(centres),
        "ceil": op.Ceil(centres),
        "round_prefer_floor": op.Ceil(centres - 0.5),
        "round_prefer_ceil": op.Floor(centres + 0.5),
    }[attribute(node, "nearest_mode", "round_prefer_floor")]
    return op.Gather(rows, op.Clip(op.Cast(taps, to=INT64), 0, scalar(size(rows, -1)) - 1), axis=-1)


def _resampled(node: Node, rows: Value, centres: Value, factor: Value) -> Value:
    """Along the last axis. Beyond its ends the edge is repeated, unless that is excluded."""
    length = scalar(size(rows, -1))
    narrowing = op.Min(factor, 1) if attribute(node, "antialias") else op.Identity(1.0)
    if attribute(node, "exclude_outside"):
        taps = op.Range(0, length, 1)
    else:
        reach = op.Cast(op.Ceil(2 / narrowing), to=INT64) + 1
        taps = op.Range(-reach, length + reach, 1)
        rows = op.Gather(rows, op.Clip(taps, 0, length - 1), axis=-1)
    distance = op.Abs(op.Unsqueeze(op.Cast(taps, to=FLOAT), [1]) - centres) * narrowing
    if attribute(node, "mode") == "cubic":
        weights = _cubic(distance, attribute(node, "cubic_coeff_a", -0.75))
    else:
        weights = op.Relu(1 - distance)
    return op.MatMul(rows, weights / op.ReduceSum(weights, [0]))


def _cubic(distance: Value, a: float) -> Value:
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = a * (distance - 1) * (distance - 2) * (distance - 2)
    return op.Where(op.Less(distance, 1), near, op.Where(op.Less(distance, 2), far, 0))
