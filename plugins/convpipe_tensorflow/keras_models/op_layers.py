"""Screen the Keras layers whose config names an operation, a TensorFlow function or a file.

That cannot wait for the traced graph: while Keras loads a model, it runs any layer whose
arguments are all constants.
"""

import re
from collections.abc import Mapping
from functools import reduce
from typing import Any

import tensorflow as tf
import tf_keras
from google.protobuf import json_format, message

from convpipe_tensorflow.graph.graph import NodeDef, functions_named_by
from convpipe_tensorflow.graph.harmless_ops import HARMLESS, is_harmless

_COMPUTING_MODULES = re.compile(
    r"tensorflow\.python\.ops\.("
    r"(array|bincount|check|clip|ctc|embedding|histogram|linalg|manip|math|nn|random|sort|sparse"
    r"|special_math|stateless_random|string)_ops"
    r"|array_ops_stack|confusion_matrix|(image_ops|nn|sets|linalg\.linalg)_impl|numerics"
    r"|random_crop_ops|tensor_getitem_override|tensor_math_operator_overrides|(ragged|signal)\.\w+"
    r")|tensorflow\.python\.framework\.(tensor_conversion|sparse_tensor)"
    r"|tf_keras\.src\.(activations|backend|losses|metrics\.\w+)"
)
"""Their public functions make harmless operations only."""
_HARMLESS_WRAPPERS = {op.lower() for op in HARMLESS if op != "PrintV2"}
_VOCABULARY_LAYERS = ("IndexLookup", "IntegerLookup", "StringLookup", "TextVectorization")


def doubtful_part(kind: str, options: Mapping[str, Any]) -> str | None:
    """What a layer of this class would run or read that is not known to be harmless."""
    if kind == "TensorFlowOpLayer":
        return _doubtful_node(options.get("node_def"))
    if kind in ("TFOpLambda", "SlicingOpLambda", "ClassMethod"):
        symbol = str(options.get("cls_symbol" if kind == "ClassMethod" else "function"))
        if not only_computes(symbol):
            return f"tf.{symbol}"
    member = str(options.get("method_name") or options.get("attr_name"))
    if kind in ("ClassMethod", "InstanceMethod", "InstanceProperty") and member.startswith("_"):
        return member
    if kind in _VOCABULARY_LAYERS and isinstance(options.get("vocabulary"), str):
        return f"the file {options['vocabulary']}"
    return None


def _doubtful_node(stored: Any) -> str | None:
    try:
        if isinstance(stored, dict):
            node = json_format.ParseDict(stored, NodeDef())
        else:
            node = NodeDef.FromString(str(stored).encode())
    except (json_format.ParseError, message.DecodeError):
        return "an unreadable operation"
    own, *called = functions_named_by(node)
    return next(iter(called), None) if is_harmless(node) else own


def only_computes(symbol: str) -> bool:
    root, path = (tf_keras, symbol[6:]) if symbol.startswith("keras.") else (tf, symbol)
    found: Any = reduce(lambda parent, name: getattr(parent, name, None), path.split("."), root)
    module = str(getattr(found, "__module__", ""))
    if module.startswith("tensorflow.python.ops.gen_"):  # Each wraps the operation of its name.
        return found.__name__.replace("_", "").lower() in _HARMLESS_WRAPPERS
    return bool(_COMPUTING_MODULES.fullmatch(module))
