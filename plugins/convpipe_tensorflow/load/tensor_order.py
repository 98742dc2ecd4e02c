"""Recover the model's own order of inputs and outputs, which a SavedModel's signature lacks."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from google.protobuf import empty_pb2, message, unknown_fields

from convpipe_tensorflow.graph.graph import Graph, Node, node_of, port_of

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_NODE_PATH, _METADATA = 3, 5
"""Fields of a node in keras_metadata.pb. Its own class would cost the import of Keras 2."""


def restore(graph: Graph, meta: Any, folder: Path) -> None:
    """Put the graph's feeds and fetches in order. Each step knows better than the one before."""
    places = {name: index for index, name in enumerate(graph.nodes)}

    def as_in_graph(tensors: Mapping[str, str]) -> list[str]:
        return sorted(tensors, key=lambda k: (places[node_of(tensors[k])], port_of(tensors[k]), k))

    inputs, outputs = as_in_graph(graph.feeds), as_in_graph(graph.fetches)
    inputs, outputs = _as_in_function(graph, inputs, outputs)
    if all(re.fullmatch(r"output_\d+", key) for key in outputs):
        outputs.sort(key=lambda key: int(key.removeprefix("output_")))
    config = _keras_config(meta, folder)
    if isinstance(config.get("input_layers"), dict):  # A list shows in the function's arguments.
        inputs = _as_in_keras(config["input_layers"], inputs)
    outputs = _as_in_keras(config.get("output_layers"), outputs)
    if not config:
        outputs = _as_the_model_returns(graph, outputs)
    graph.feeds = {key: graph.feeds[key] for key in inputs}
    graph.fetches = {key: graph.fetches[key] for key in outputs}


def _as_in_function(
    graph: Graph, inputs: list[str], outputs: list[str]
) -> tuple[list[str], list[str]]:
    """TensorFlow 2 serves a wrapper that sorts by key, around a call of the user's function."""
    callers = {node_of(tensor) for tensor in graph.fetches.values()}
    outer = graph[callers.pop()] if len(callers) == 1 else None
    if outer is None or outer.op not in _CALLS:
        return inputs, outputs
    wrapper = graph.functions.get(outer.attr["f"].func.name)
    if wrapper is None or "signature_wrapper" not in wrapper.signature.name:
        return inputs, outputs
    body = {node.name: node for node in wrapper.node_def}
    calls = [node for node in body.values() if node.op in _CALLS]
    if len(calls) != 1:
        return inputs, outputs

    names = (argument.name for argument in wrapper.signature.input_arg)
    fed = dict(zip(names, outer.input, strict=False))
    taken = [fed.get(_behind_identities(body, name)) for name in calls[0].input]
    if all(graph.feeds[key] in taken for key in inputs):
        inputs = sorted(inputs, key=lambda key: taken.index(graph.feeds[key]))

    results = [_behind_identities(body, wrapper.ret[a.name]) for a in wrapper.signature.output_arg]
    if all(node_of(result) == calls[0].name for result in results):
        ports = [int(result.rpartition(":")[2]) for result in results]
        outputs = sorted(outputs, key=lambda key: ports[port_of(graph.fetches[key])])
    return inputs, outputs


def _as_the_model_returns(graph: Graph, outputs: list[str]) -> list[str]:
    """`tf.saved_model.save` keeps no config of a Keras 2 model, but does keep its traced call."""
    for name, function in graph.functions.items():
        if "layer_call_and_return_conditional_losses" in name:
            body = {node.name: node for node in function.node_def}
            results = (function.ret[result.name] for result in function.signature.output_arg)
            layers = [_behind_identities(body, result).partition("/")[0] for result in results]
            if sorted(layers[: len(outputs)]) == sorted(outputs):
                return layers[: len(outputs)]
    return outputs


def _behind_identities(body: Mapping[str, Node], reference: str) -> str:
    for _ in body:
        node = body.get(node_of(reference))
        if node is None or node.op != "Identity":
            break
        reference = node.input[0]
    return reference


def _keras_config(meta: Any, folder: Path) -> dict[str, Any]:
    """That of a Keras 2 model. Before TensorFlow 2.5 it lay in the SavedModel's own file."""
    texts = [node.user_object.metadata for node in meta.object_graph_def.nodes[:1]]
    try:
        if (file := folder / "keras_metadata.pb").is_file():
            nodes = (dict(_fields(node)) for _, node in _fields(file.read_bytes()))
            texts += [node[_METADATA] for node in nodes if node.get(_NODE_PATH) == b"root"]
        config = json.loads(texts[-1])["config"]
    except (message.DecodeError, ValueError, LookupError, TypeError):
        return {}
    return config if isinstance(config, dict) else {}


def _fields(data: bytes) -> list[tuple[int, Any]]:
    parsed = empty_pb2.Empty.FromString(data)
    return [(field.field_number, field.data) for field in unknown_fields.UnknownFieldSet(parsed)]


def _as_in_keras(structure: Any, keys: Sequence[str]) -> list[str]:
    """The keys as Keras lists their layers, if they are the names that Keras gives."""
    is_dict = isinstance(structure, dict) and "class_name" not in structure
    parts = structure if is_dict else {"": structure}
    names: dict[str, list[str]] = {key: [] for key in parts}
    taken: set[str] = set()
    for key in sorted(parts):  # Keras numbers a layer's further outputs in this order.
        for layer in _layer_names(parts[key]):
            name, number = layer, 0
            while name in taken:
                name = f"{layer}_{(number := number + 1)}"
            taken.add(name)
            names[key].append(name)
    return [name for part in names.values() for name in part] if taken == {*keys} else [*keys]


def _layer_names(structure: Any) -> list[str]:
    if isinstance(structure, dict):
        structure = [structure[key] for key in sorted(structure)]
    if not isinstance(structure, list):
        return []
    if len(structure) > 1 and isinstance(structure[0], str) and isinstance(structure[1], int):
        return [structure[0]]
    return [name for part in structure for name in _layer_names(part)]
