"""LinearClassifier and LinearRegressor."""

from convpipe_onnx.rewrites.classical import scores
from convpipe_onnx.rewrites.editing import Node, Value, attribute, op


def regressor(node: Node) -> Value | None:
    targets, transform = attribute(node, "targets", 1), attribute(node, "post_transform", "NONE")
    if targets == 1 and transform not in ("NONE", "PROBIT"):
        return None
    return scores.transformed(_affine(node, targets), transform)


def classifier(node: Node) -> list[Value] | None:
    labels, transform = scores.class_labels(node), attribute(node, "post_transform", "NONE")
    count = scores.floats(node, "intercepts").size or len(labels)
    total = _affine(node, count)
    if count > 1:
        return [scores.best_label(labels, total), scores.transformed(total, transform)]
    if len(labels) != 2 or transform not in ("NONE", "LOGISTIC"):
        return None
    both = scores.for_both_classes(total, transform, is_probability=True)
    return [scores.label_by_sign(labels, total), both]


def _affine(node: Node, count: int) -> Value:
    matrix = scores.floats(node, "coefficients").reshape(count, -1).T.copy()
    product = op.MatMul(scores.rows(node.inputs[0]), matrix)
    intercepts = scores.floats(node, "intercepts")
    return product + intercepts if intercepts.size == count else product
