"""Read one signature of a SavedModel as a graph, with the steps that load its variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf import message, text_format
from tensorflow.core.protobuf.meta_graph_pb2 import AssetFileDef

from convpipe import InputError, SizeCondition, check_file, describe_file, suggest
from convpipe_tensorflow.graph.graph import Graph, node_of, short
from convpipe_tensorflow.graph.sessions import SessionRun
from convpipe_tensorflow.load import graph_files, tensor_order

_DEFAULT = "serving_default"
_INIT = "__saved_model_init_op"
_CONDITIONS = f"assets.extra/{SizeCondition.METADATA_KEY}.json"


@dataclass(frozen=True, kw_only=True)
class ServedSignature:
    graph: Graph
    """The whole graph, with the signature as its feeds and fetches."""
    recorded: dict[str, Any]
    restore: list[SessionRun]
    initialise: list[SessionRun]
    tags: tuple[str, ...]
    key: str
    choices: list[str]
    """What was chosen where there were several."""
    is_plain: bool
    """Whether the file holds one graph, in the binary form that TensorFlow 2 writes."""
    others: tuple[str, ...]
    """The graph's other signatures."""
    saver: tuple[str, ...]
    """The nodes that save and restore the variables."""
    object_functions: frozenset[str]
    """The functions that `tf.saved_model.load` attaches to objects, and may call."""


def proto_file(folder: Path) -> Path:
    binary = folder / "saved_model.pb"
    return binary if binary.exists() else folder / "saved_model.pbtxt"


def read(folder: Path, tags: Sequence[str] | None, key: str | None) -> ServedSignature:
    check_file(file := proto_file(folder))
    try:
        saved = graph_files.parse(file.read_bytes(), graph_files.SavedModelProto)
    except (message.DecodeError, text_format.ParseError) as error:
        raise InputError(f"{file} is cut short or damaged: it is {describe_file(file)}.") from error
    choices: list[str] = []
    metas = {",".join(sorted(meta.meta_info_def.tags)): meta for meta in saved.meta_graphs}
    if not any(meta.graph_def.node for meta in metas.values()):
        raise InputError(f"{file} holds no graph. Export the model again.")
    meta = metas[
        _choose(metas, ",".join(sorted(tags)) if tags else None, "serve", "--tags", choices)
    ]
    graph, recorded = graph_files.repaired(meta.graph_def, file)
    signatures = sorted(name for name in meta.signature_def if not name.startswith("__"))
    if signatures or key:
        key = _choose(signatures, key, _DEFAULT, "--signature", choices)
        graph.feeds = _tensors(graph, meta.signature_def[key].inputs, recorded)
        graph.fetches = _tensors(graph, meta.signature_def[key].outputs, recorded)
        tensor_order.restore(graph, meta, folder)
    elif meta.HasField("object_graph_def"):
        raise InputError(
            f"{folder} has no signature, so nothing says what it computes. "
            "Save it again with tf.saved_model.save(..., signatures=...)."
        )

    saver, prefix = meta.saver_def, folder / "variables" / "variables"
    has_values = saver.restore_op_name and Path(f"{prefix}.index").exists()
    restore = [([saver.restore_op_name], {saver.filename_tensor_name: prefix})]
    return ServedSignature(
        graph=graph,
        recorded=recorded,
        restore=restore if has_values else [],
        initialise=_initialisers(meta, folder),
        tags=tuple(meta.meta_info_def.tags),
        key=key or "",
        choices=choices,
        is_plain=len(metas) == 1 and file.suffix == ".pb" and meta.HasField("object_graph_def"),
        others=tuple(name for name in signatures if name != key),
        saver=(node_of(saver.save_tensor_name), node_of(saver.restore_op_name)),
        object_functions=frozenset(meta.object_graph_def.concrete_functions),
    )


def read_conditions(folder: Path) -> tuple[SizeCondition, ...]:
    file = folder / _CONDITIONS
    return SizeCondition.from_json(file.read_bytes()) if file.is_file() else ()


def write_conditions(folder: Path, conditions: Sequence[SizeCondition]) -> None:
    (folder / _CONDITIONS).parent.mkdir(exist_ok=True)
    (folder / _CONDITIONS).write_text(SizeCondition.to_json(conditions), encoding="utf-8")


def without(file: Path, signatures: Sequence[str]) -> bytes:
    """OpenVINO would merge the signatures that it finds."""
    saved = graph_files.SavedModelProto.FromString(file.read_bytes())
    for name in signatures:
        del saved.meta_graphs[0].signature_def[name]
    return bytes(saved.SerializeToString(deterministic=True))


def _choose(known: Any, asked: str | None, usual: str, flag: str, choices: list[str]) -> str:
    if asked is not None:
        if asked not in known:
            raise InputError(f"{flag}: the SavedModel has no '{asked}'. {suggest(asked, known)}")
        return asked
    if len(known) == 1:
        return str(next(iter(known)))
    if usual not in known:
        flags = "".join(f"\n  {flag} {name}" for name in known)
        raise InputError(f"The SavedModel offers {len(known)} choices. Take one:{flags}")
    others = ", ".join(name for name in known if name != usual)
    choices.append(f"Took '{usual}', the usual one. Override: {flag} with one of {others}")
    return usual


def _tensors(graph: Graph, infos: Any, recorded: dict[str, Any]) -> dict[str, str]:
    tensors = {}
    for key, info in infos.items():
        if node_of(info.name) not in graph.nodes:
            raise InputError(
                f"'{key}' is sparse or ragged. Name dense tensors with --input and --output."
            )
        tensors[key] = short(info.name)
        if ":" not in tensors[key] and info.tensor_shape.dim:
            recorded.setdefault(tensors[key], [tf.TensorShape(info.tensor_shape)])
    return tensors


def _initialisers(meta: Any, folder: Path) -> list[SessionRun]:
    collections = meta.collection_def
    if _INIT in meta.signature_def:
        targets = [meta.signature_def[_INIT].outputs[_INIT].name]
    else:
        keys = (key for key in ("saved_model_main_op", "legacy_init_op") if key in collections)
        targets = [name for key in keys for name in collections[key].node_list.value]
    assets = list(meta.asset_file_def)
    if not assets and "saved_model_assets" in collections:
        assets = [
            AssetFileDef.FromString(a.value)
            for a in collections["saved_model_assets"].any_list.value
        ]
    feed = {a.tensor_info.name: str(folder / "assets" / Path(a.filename).name) for a in assets}
    return [(targets, feed)] if targets else []
