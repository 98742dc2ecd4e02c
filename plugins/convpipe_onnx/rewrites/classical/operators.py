"""Which rewrite each operator takes."""

from collections.abc import Callable

from convpipe_onnx.rewrites.classical import features, linear, support_vectors, trees
from convpipe_onnx.rewrites.editing import Node, Value

REWRITES: dict[str, Callable[[Node], Value | list[Value] | None]] = {
    "ArrayFeatureExtractor": features.array_feature_extractor,
    "Binarizer": features.binarizer,
    "FeatureVectorizer": features.feature_vectorizer,
    "Imputer": features.imputer,
    "LabelEncoder": features.label_encoder,
    "LinearClassifier": linear.classifier,
    "LinearRegressor": linear.regressor,
    "Normalizer": features.normalizer,
    "OneHotEncoder": features.one_hot_encoder,
    "Scaler": features.scaler,
    "SVMClassifier": support_vectors.classifier,
    "SVMRegressor": support_vectors.regressor,
    "TreeEnsemble": trees.ensemble,
    "TreeEnsembleClassifier": trees.classifier,
    "TreeEnsembleRegressor": trees.regressor,
}


def as_tensor_operations(node: Node) -> Value | list[Value] | None:
    return REWRITES[node.op_type](node) if node.domain == "ai.onnx.ml" else None
