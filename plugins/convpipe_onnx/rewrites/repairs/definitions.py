"""Replace an operator with the function that the standard defines it by."""

from typing import Any

import onnx
import onnx.inliner
import onnx_ir as ir

from convpipe_onnx import runtime
from convpipe_onnx.rewrites import editing
from convpipe_onnx.rewrites.editing import Node, Value

_SETTLED_OPSET = 22
"""OpenVINO lacks many later operators, and ignores the attributes that older ones gained."""
_SCHEMAS = [
    schema
    for schema in onnx.defs.get_all_schemas()
    if (schema.has_function or schema.has_context_dependent_function)
    and schema.name not in ("CastLike", "Range")  # Every runtime has them, and repairs use them.
]
_OWN_DOMAIN = "convpipe"


def _troubles_openvino(schema: Any) -> bool:
    is_recent = schema.since_version > _SETTLED_OPSET or schema.domain
    return bool(is_recent or schema.name == "SequenceMap")


OPERATORS = tuple(schema.name for schema in _SCHEMAS)
RECENT_OPERATORS = tuple(schema.name for schema in _SCHEMAS if _troubles_openvino(schema))


def for_openvino(node: Node) -> list[Value] | None:
    schema = _schema(node)
    return _inlined(node, schema) if schema and _troubles_openvino(schema) else None


def for_onnx_runtime(node: Node) -> list[Value] | None:
    if (schema := _schema(node)) is None or any(v.type is None for v in editing.needs(node)):
        return None
    opsets = editing.opsets(node)
    opsets[""] = max(min(opsets[""], runtime.newest_opset()), schema.since_version)
    proto = editing.alone([node], opsets, [value for value in node.outputs if value.name])
    return None if runtime.loads(proto) else _inlined(node, schema)


def _schema(node: Node) -> Any:
    version = editing.opsets(node).get(node.domain, 0)
    if not onnx.defs.has(node.op_type, version, node.domain):
        return None
    return onnx.defs.get_schema(node.op_type, version, node.domain)


def _inlined(node: Node, schema: Any) -> list[Value] | None:
    opsets = editing.opsets(node)
    if (function := _function(node, schema, opsets[node.domain])) is None:
        return None
    proto = editing.alone([node], opsets, [value for value in node.outputs if value.name])
    call = proto.graph.node[0]
    defaults = (a.default_value for n, a in schema.attributes.items() if n not in node.attributes)
    call.attribute.extend(default for default in defaults if default.type)
    call.domain = function.domain = _OWN_DOMAIN
    del function.opset_import[:], proto.graph.initializer[:]
    function.opset_import.extend(proto.opset_import)
    proto.opset_import.add(domain=_OWN_DOMAIN, version=1)
    proto.functions.append(function)
    graph = ir.from_proto(onnx.inliner.inline_local_functions(proto)).graph
    given = {value.name: value for value in editing.needs(node)}
    results = iter(editing.taken_apart(graph, [given[value.name] for value in graph.inputs]))
    return [next(results) if value.name else None for value in node.outputs]


def _function(node: Node, schema: Any, opset: int) -> Any:
    fixed = [version for version in schema.function_opset_versions if version <= opset]
    built = [v for v in schema.context_dependent_function_opset_versions if v <= opset]
    if fixed:
        text = schema.get_function_with_opset_version(max(fixed))
    elif built:
        types = [ir.to_proto(v).type if v else onnx.TypeProto() for v in node.inputs]
        text = schema.get_context_dependent_function_with_opset_version(
            max(built),
            ir.to_proto(node).SerializeToString(),
            [t.SerializeToString() for t in types],
        )
    else:
        return None
    function = onnx.FunctionProto.FromString(text)
    return function if function.node else None
