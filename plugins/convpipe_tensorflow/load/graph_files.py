"""Read a graph file of any form, and repair it just enough to import."""

import json
import re
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import message, text_format
from tensorflow.core.protobuf import saved_model_pb2

from convpipe import InputError, check_file, describe_file
from convpipe_tensorflow.graph.graph import Graph, GraphDef, Node, node_of, op_def

MetaGraphDef = tf.compat.v1.MetaGraphDef
SavedModelProto = saved_model_pb2.SavedModel
_TEXT_START = re.compile(r"\s*(#.*\s*)*[a-z_]+\s*[:{<]")


def read_graph(path: Path) -> tuple[Any, str]:
    """The GraphDef in a file, alone or within a MetaGraph. The content tells which.

    A MetaGraph also names the node that restores the checkpoint that was written with it.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the .pb, .pbtxt or .meta file in it.")
    check_file(path)
    data, failures = path.read_bytes(), []
    for kind in (MetaGraphDef, GraphDef, SavedModelProto):
        try:
            proto = _graph_in(parsed := parse(data, kind))
        except (message.DecodeError, text_format.ParseError) as error:
            failures.append(error)
            continue
        if proto and proto.node and all(_is_node(node) for node in proto.node):
            if kind is SavedModelProto:
                raise InputError(f"{path} is a SavedModel, not a graph. Use tf.load_saved_model.")
            return proto, parsed.saver_def.restore_op_name if kind is MetaGraphDef else ""
    raise InputError(f"{path} is not a TensorFlow graph: {_why_not(path, data, failures)}")


def parse(data: bytes, kind: Any) -> Any:
    if (text := _as_text(data)) is not None:
        return text_format.Parse(text, kind())
    return kind.FromString(data)


def repaired(proto: Any, path: Path) -> tuple[Graph, dict[str, Any]]:
    """The graph without what stops an import, and the shapes that its file recorded."""
    graph, recorded = Graph.of(proto), {}
    if len(graph.nodes) < len(proto.node):
        raise InputError(f"{path} is damaged: two of its nodes have the same name.")
    for node in graph.nodes.values():
        for name in node.input:
            if not re.fullmatch(r"\^?[^:]+(:\d+)?", name) or node_of(name) not in graph.nodes:
                cause = f"'{node.name}' takes '{name}', which is not in it"
                raise InputError(f"{path} is cut short or damaged: {cause}. Copy it again.")
        if "_output_shapes" in node.attr:
            shapes = node.attr["_output_shapes"].list.shape
            recorded[node.name] = [tf.TensorShape(shape) for shape in shapes]
        _repair(node, keep_shapes=False)
    for function in graph.functions.values():
        for node in function.node_def:
            _repair(node, keep_shapes=True)
    return graph, recorded


def _graph_in(parsed: Any) -> Any:
    if isinstance(parsed, SavedModelProto):
        return parsed.meta_graphs[0].graph_def if parsed.meta_graphs else None
    return parsed.graph_def if isinstance(parsed, MetaGraphDef) else parsed


def _repair(node: Node, *, keep_shapes: bool) -> None:
    node.ClearField("device")
    for key in ("_class",) if keep_shapes else ("_class", "_output_shapes"):
        if key in node.attr:
            del node.attr[key]
    for attribute in op_def(node.op).attr if op_def(node.op) else []:
        if attribute.name not in node.attr and attribute.HasField("default_value"):
            node.attr[attribute.name].CopyFrom(attribute.default_value)


def _is_node(node: Node) -> bool:
    return bool(node.name and re.fullmatch(r"[A-Za-z_][\w>.-]*", node.op))


def _as_text(data: bytes) -> str | None:
    encoding = json.detect_encoding(data)
    head = data[:4096].decode(encoding, errors="replace")
    if _TEXT_START.match(head) and not re.search(r"[\x00-\x08\x0e-\x1f]", head):
        return data.decode(encoding, errors="replace")
    return None


def _why_not(path: Path, data: bytes, failures: list[Exception]) -> str:
    text = _as_text(data)
    if text is not None and re.search(r"^\s*node\s*:?\s*[{<]", text, re.M):
        errors = [error for error in failures if isinstance(error, text_format.ParseError)]
        line = max((error.GetLine() or text.count("\n") + 1 for error in errors), default=1)
        return f"its text is cut short or damaged at line {line}. Copy it again."
    if data[:1] == b"\n" and text is None and len(failures) == 3:
        return "it starts like one, but is cut short or damaged. Copy it again."
    if len(failures) < 3 and data[:1] != b"\x08":
        return "it has no nodes."
    return f"it is {describe_file(path)}. Name a .pb, .pbtxt or .meta file."
