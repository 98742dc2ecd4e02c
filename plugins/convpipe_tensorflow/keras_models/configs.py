"""Read a Keras file's architecture, and look it over before Keras does."""

import json
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import h5py
import tensorflow as tf
from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from convpipe import InputError, check_file, describe_file, read_text
from convpipe_tensorflow.keras_models import detection, op_layers
from convpipe_tensorflow.keras_models.keras1 import keras0

_RUNS_CODE = ("Lambda", "__lambda__", "TFSMLayer", "TorchModuleWrapper", "JaxLayer", "FlaxLayer")
_OWN_MODULES = re.compile(
    r"(tf_keras|keras|tensorflow\.python\.keras)(\.(?!.*utils)[\w.]+)?$|builtins$"
)


def read(file: Path) -> tuple[dict[str, Any], int]:
    """The architecture, and the generation of Keras that wrote it."""
    check_file(file)
    try:
        if detection.is_archive(file):
            with zipfile.ZipFile(file) as archive:
                if damaged := archive.testzip():
                    raise ValueError(f"{damaged} fails its checksum")
                config = json.loads(archive.read("config.json"))
                version = json.loads(archive.read("metadata.json"))["keras_version"]
        elif detection.is_hdf5(file):
            with h5py.File(file, "r", locking=False) as content:
                config = json.loads(content.attrs["model_config"])
                version = content.attrs.get("keras_version", "")
        elif detection.is_architecture(file):
            config = _parsed(read_text(file))
            version = config.get("keras_version", "3" if "module" in config else "")
            config = config if "class_name" in config else keras0.respelled(config)
        else:
            raise InputError(f"{file} is not a Keras model: it is {describe_file(file)}.")
    except (OSError, ValueError, KeyError, zipfile.BadZipFile, zlib.error, YAMLError) as error:
        raise InputError(
            f"{file} is cut short or damaged ({str(error)[:150]}). Copy it again."
        ) from error
    text = tf.compat.as_str_any(version)
    if text.startswith(("0.", "1.")) or (not text and any(map(_is_keras1, objects(config)))):
        return config | {"keras_version": text}, 1
    if text[:2] in ("2.", "2", ""):
        return config | {"keras_version": text}, 2
    return config, 3


def _parsed(text: str) -> Any:
    if text.lstrip().startswith('"'):
        text = json.loads(text)
    if text.lstrip().startswith("{"):
        return json.loads(text)
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _PlainPythonTypes
    # Through JSON, so that parts which the file shares by an anchor can be edited apart.
    return json.loads(json.dumps(reader.load(text), default=str))


class _PlainPythonTypes(SafeConstructor):
    """Reads the tags that `to_yaml` wrote for tuples, text and numbers, and no others."""


for _tag, _construct in {
    "tuple": SafeConstructor.construct_yaml_seq,
    "unicode": SafeConstructor.construct_yaml_str,
    "str": SafeConstructor.construct_yaml_str,
    "long": SafeConstructor.construct_yaml_int,
}.items():
    _PlainPythonTypes.add_constructor(f"tag:yaml.org,2002:python/{_tag}", _construct)


def _is_keras1(layer: dict[str, Any]) -> bool:
    """Keras 2 renamed these arguments."""
    options = layer.get("config")
    is_built_in = re.fullmatch(
        r"\w*Dense|Convolution\dD|Embedding|LSTM|GRU|SimpleRNN", layer["class_name"]
    )
    return bool(is_built_in) and isinstance(options, dict) and "init" in options


def code_in(config: Any, supplied: Collection[str]) -> list[str]:
    """The parts that would run code of the file's own, or code that it merely names."""
    found = []
    for part in objects(config):
        kind, settings = part["class_name"], part.get("config")
        options = settings if isinstance(settings, dict) else {}
        named = settings if kind == "function" else kind
        is_supplied = str(named) in supplied or str(part.get("registered_name")) in supplied
        function = options.get("function")
        if (
            kind == "Lambda"
            and isinstance(function, str)
            and function in supplied
            and options.get("output_shape_type", "raw") == "raw"
        ):
            continue
        if kind in _RUNS_CODE or (
            not is_supplied and not _OWN_MODULES.match(part.get("module") or "keras")
        ):
            found.append(f"{named} '{options['name']}'" if "name" in options else str(named))
        elif doubtful := op_layers.doubtful_part(kind, options):
            found.append(f"{doubtful} in '{options.get('name', kind)}'")
    return list(dict.fromkeys(found))


def without_gpu_wrapper(config: dict[str, Any]) -> str | None:
    """Make `multi_gpu_model`'s slicing layers harmless, and return the name of the model within."""
    layers = config["config"].get("layers", []) if isinstance(config["config"], dict) else []
    slices = [
        layer
        for layer in layers
        if isinstance(layer["config"], dict)
        and set(layer["config"].get("arguments") or ()) == {"i", "parts"}
    ]
    rest = [
        layer for layer in layers if layer not in slices and layer["class_name"] != "InputLayer"
    ]
    inner = [layer for layer in rest if layer["class_name"] != "Concatenate"]
    models = ("Model", "Functional", "Sequential")
    if not slices or len(inner) != 1 or inner[0]["class_name"] not in models:
        return None
    for layer in slices:
        layer["class_name"] = "Activation"
        layer["config"] = {"name": layer["config"]["name"], "activation": "linear"}
    return str(inner[0]["name"])


def objects(config: Any) -> Iterator[dict[str, Any]]:
    if isinstance(config, dict) and isinstance(config.get("class_name"), str):
        yield config
    for part in (
        config.values() if isinstance(config, dict) else config if isinstance(config, list) else ()
    ):
        yield from objects(part)
