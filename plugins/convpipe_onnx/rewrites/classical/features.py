"""The operators that prepare features."""

from typing import Any

import numpy as np
import onnx_ir as ir

from convpipe_onnx.rewrites.classical import scores
from convpipe_onnx.rewrites.editing import FLOAT, INT64, Node, Value, attribute, op, rank


def scaler(node: Node) -> Value:
    x, offset = op.Cast(node.inputs[0], to=FLOAT), scores.floats(node, "offset")
    # The choice keeps OpenVINO from multiplying first. That rounds otherwise, and a value that
    # lies on a tree's split, as whole numbers often do, would take the other branch.
    return op.Where(op.Equal(x, offset), 0.0, x - offset) * scores.floats(node, "scale")


def normalizer(node: Node) -> Value:
    x = op.Cast(node.inputs[0], to=FLOAT)
    reduce = {"MAX": op.ReduceMax, "L1": op.ReduceL1, "L2": op.ReduceL2}
    norm = reduce[attribute(node, "norm", "MAX")](x, [-1])
    return x / op.Where(op.Equal(norm, 0.0), 1.0, norm)


def imputer(node: Node) -> Value:
    x = node.inputs[0]
    kind = "float" if attribute(node, "imputed_value_floats") else "int64"
    missing = attribute(node, f"replaced_value_{kind}", 0)
    fills = op.CastLike(np.array(attribute(node, f"imputed_value_{kind}s")), x)
    return op.Where(op.IsNaN(x) if np.isnan(missing) else op.Equal(x, missing), fills, x)


def binarizer(node: Node) -> Value:
    x = node.inputs[0]
    return op.CastLike(op.Greater(op.Cast(x, to=FLOAT), attribute(node, "threshold", 0.0)), x)


def one_hot_encoder(node: Node) -> Value | None:
    if not (categories := attribute(node, "cats_int64s")):
        return None  # OpenVINO cannot compare strings.
    x = op.Unsqueeze(op.Cast(node.inputs[0], to=INT64), [-1])
    return op.Cast(op.Equal(x, np.array(categories)), to=FLOAT)


def label_encoder(node: Node) -> Value | None:
    keys, values = _listed(node, "keys"), _listed(node, "values")
    if keys is None or values is None or keys.dtype == object:
        return None
    x = op.Unsqueeze(node.inputs[0], [-1])
    matches = op.Equal(x, keys)
    if np.isnan(keys).any():
        matches = op.Or(matches, op.And(op.IsNaN(x), np.isnan(keys)))
    # The default takes place 0, which is left if nothing matches.
    places = op.Cast(matches, to=FLOAT) * np.arange(1, len(keys) + 1, dtype=np.float32)
    table = np.concatenate([_default(node, values.dtype), values])
    return scores.looked_up(table, op.Cast(op.ReduceMax(places, [-1], keepdims=0), to=INT64))


def array_feature_extractor(node: Node) -> Value:
    x, indices = node.inputs
    if rank(x) == 1:  # The indices take the shape, since OpenVINO does little with strings.
        return op.Gather(x, op.Reshape(indices, [1, -1]))
    return op.Gather(x, op.Reshape(indices, [-1]), axis=-1)


def feature_vectorizer(node: Node) -> Value:
    """Each input is cut, or filled up with zeros, to its stated width."""
    parts = [
        op.Slice(op.Pad(op.Flatten(scores.rows(x)), [0, 0, 0, width]), [0], [width], [1])
        for x, width in zip(node.inputs, attribute(node, "inputdimensions"), strict=True)
    ]
    return op.Concat(*parts, axis=1)


def _listed(node: Node, what: str) -> Any:
    if tensor := attribute(node, f"{what}_tensor"):
        return _array(tensor)
    if texts := attribute(node, f"{what}_strings"):
        return np.array([text.encode() for text in texts], object)
    for kind, dtype in (("int64s", np.int64), ("floats", np.float32)):
        if numbers := attribute(node, f"{what}_{kind}"):
            return np.array(numbers, dtype)
    return None


def _default(node: Node, dtype: Any) -> Any:
    if tensor := attribute(node, "default_tensor"):
        return _array(tensor).ravel()
    if dtype.kind == "O":
        return np.array([attribute(node, "default_string", "_Unused").encode()], object)
    name, usual = ("default_float", -0.0) if dtype.kind == "f" else ("default_int64", -1)
    return np.array([attribute(node, name, usual)], dtype)


def _array(tensor: Any) -> Any:
    is_text = tensor.dtype == ir.DataType.STRING
    return np.array(list(tensor.string_data()), object) if is_text else tensor.numpy()
