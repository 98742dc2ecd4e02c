import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from onnx_repairs import assert_repaired, normal

ROUND = np.float32([[0, 1, 2], [1, 1, 0], [2, 0, 1], [0.5, -1, 1]])
X = np.concatenate([normal(30, 3), ROUND])
GAPS = np.concatenate([X, np.where(np.eye(3), np.nan, 1).astype("float32")])
MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]


def model(kind, outputs=1, version=3, **attributes):
    names = ["y", "z"][:outputs]
    node = helper.make_node(kind, ["x"], names, domain="ai.onnx.ml", **attributes)
    x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [None, 3])
    graph = helper.make_graph([node], "g", [x], [onnx.ValueInfoProto(name=n) for n in names])
    opsets = [helper.make_opsetid("ai.onnx.ml", version), helper.make_opsetid("", 13)]
    return onnx.shape_inference.infer_shapes(
        helper.make_model(graph, opset_imports=opsets, ir_version=9)
    )


def trees(prefix, targets, modes=("LEQ", "LEQ"), weigh=np.asarray):
    """For each mode a tree whose root leads to a leaf, and to a branch with two more."""
    count = len(modes)
    votes = [(tree, leaf, to) for tree in range(count) for leaf in (1, 3, 4) for to in targets]
    return {
        "nodes_treeids": np.repeat(range(count), 5).tolist(),
        "nodes_nodeids": [0, 1, 2, 3, 4] * count,
        "nodes_modes": [m for k in modes for m in (f"BRANCH_{k}", "LEAF") * 2 + ("LEAF",)],
        "nodes_featureids": [index % 3 for index in range(5 * count)],
        "nodes_values": [1.0, 0.0, 0.0, 0.0, 0.0] * count,
        "nodes_truenodeids": [1, 0, 3, 0, 0] * count,
        "nodes_falsenodeids": [2, 0, 4, 0, 0] * count,
        "nodes_missing_value_tracks_true": [0, 0, 1, 0, 0] * count,
        **{
            f"{prefix}_{name}": column.tolist()
            for name, column in zip(("treeids", "nodeids", "ids"), np.transpose(votes), strict=True)
        },
        f"{prefix}_weights": weigh(normal(len(votes)) / 3).tolist(),
    }


@pytest.mark.parametrize("aggregate", ["AVERAGE", "MIN"])
def test_trees_take_every_kind_of_branch_and_missing_values(aggregate):
    options = {"n_targets": 2, "aggregate_function": aggregate, "base_values": [1.0, 2.0]}
    proto = model("TreeEnsembleRegressor", **trees("target", [0, 1], MODES), **options)
    assert_repaired(proto, {"x": GAPS})


@pytest.mark.parametrize("transform", ["NONE", "SOFTMAX", "SOFTMAX_ZERO"])
def test_a_forest_gives_labels_and_transformed_scores(transform):
    options = {"classlabels_int64s": [3, 5, 4], "post_transform": transform}
    proto = model("TreeEnsembleClassifier", 2, **trees("class", [0, 1, 2]), **options)
    assert_repaired(proto, {"x": X})


@pytest.mark.parametrize("weigh", [np.abs, np.asarray], ids=["votes", "margins"])
@pytest.mark.parametrize("options", [{}, {"base_values": [0.1], "post_transform": "LOGISTIC"}])
def test_a_binary_classifier_makes_two_scores_of_one(weigh, options):
    forest = trees("class", [0], weigh=weigh)
    proto = model("TreeEnsembleClassifier", 2, classlabels_int64s=[5, 7], **forest, **options)
    assert_repaired(proto, {"x": X})


def test_the_newer_ensemble_tests_for_membership():
    def tensor(values, dtype="float32"):
        return numpy_helper.from_array(np.array(values, dtype))

    branches = {"nodes_featureids": [0, 1], "nodes_splits": tensor([0, 0.5]), "tree_roots": [0]}
    branches |= {"nodes_modes": tensor([6, 1], "uint8")}
    branches |= {"nodes_truenodeids": [0, 1], "nodes_trueleafs": [1, 1]}
    branches |= {"nodes_falsenodeids": [1, 2], "nodes_falseleafs": [0, 1]}
    leaves = {"leaf_targetids": [0, 1, 0], "leaf_weights": tensor([1, 2, 3]), "n_targets": 2}
    members = tensor([2, 0.5, 1, np.nan])
    proto = model("TreeEnsemble", version=5, membership_values=members, **branches, **leaves)
    assert_repaired(proto, {"x": X})


def machine(classes, **options):
    pairs = classes * (classes - 1) // 2
    return {
        "classlabels_ints": list(range(classes)),
        "vectors_per_class": [2] * classes,
        "support_vectors": normal(6 * classes).tolist(),
        "coefficients": normal((classes - 1) * 2 * classes).tolist(),
        "rho": normal(pairs).tolist(),
        "kernel_params": [0.5, 1.0, 2.0],
        **options,
    }


ODDS = {"prob_a": [-2.0, -1.0, -3.0], "prob_b": [0.1, 0.0, -0.2]}
SUPPORTS = {"n_supports": 2, "support_vectors": normal(6).tolist(), "coefficients": [1.0, -2.0]}
SUPPORTS |= {"rho": [0.1], "kernel_params": [0.5, 1.0, 2.0]}
PLANES = {"coefficients": normal(6).tolist(), "intercepts": [0.1, 0.2]}
CASES = [
    ("SVMClassifier", machine(2, kernel_type="POLY")),
    ("SVMClassifier", machine(3, kernel_type="RBF", **ODDS)),
    ("SVMRegressor", {"kernel_type": "SIGMOID", **SUPPORTS}),
    ("LinearClassifier", {"classlabels_ints": [3, 4], "post_transform": "LOGISTIC", **PLANES}),
    ("LinearRegressor", {"targets": 2, **PLANES}),
    ("Scaler", {"offset": [1.0, 2.0, 3.0], "scale": [2.0, 0.5, 1.0]}),
    ("Normalizer", {"norm": "L2"}),
    ("Imputer", {"imputed_value_floats": [7.0, 8.0, 9.0], "replaced_value_float": np.nan}),
    ("Binarizer", {"threshold": 1.0}),
    ("OneHotEncoder", {"cats_int64s": [0, 2]}),
    ("LabelEncoder", {"keys_floats": [2.0, 1.0], "values_int64s": [5, 6]}),
    ("FeatureVectorizer", {"inputdimensions": [4]}),
]


@pytest.mark.parametrize(("kind", "options"), CASES, ids=[kind for kind, _ in CASES])
def test_each_other_operator_gives_what_onnx_runtime_does(kind, options):
    proto = model(kind, 2 if kind.endswith("Classifier") else 1, **options)
    assert_repaired(proto, {"x": GAPS if kind == "Imputer" else X})


def test_a_scaler_rounds_as_onnx_runtime_does_since_trees_split_on_the_last_digit():
    offset, scale = np.float32([1984.3, 98101.7, -122.1]), np.float32([0.049, 0.017, 2.03])
    proto = model("Scaler", offset=offset.tolist(), scale=scale.tolist())
    assert_repaired(proto, {"x": offset + np.float32(0.1) * X})
