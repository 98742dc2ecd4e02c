"""Give each Lambda layer of another Python a function that this one can call."""

import base64
import binascii
from collections.abc import Callable, Mapping
from typing import Any

from convpipe import InputError
from convpipe_tensorflow.keras_models import configs
from convpipe_tensorflow.keras_models.lambdas import bytecode, marshal_format
from convpipe_tensorflow.keras_models.lambdas.marshal_format import Code


def replace_in(config: dict[str, Any], supplied: Mapping[str, Any]) -> dict[str, Any]:
    """Make such layers in a Keras 2 `config` name their functions, and return those by name."""
    functions: dict[str, Any] = {}
    for layer in configs.objects(config):
        options = layer.get("config")
        if layer["class_name"] != "Lambda" or not isinstance(options, dict):
            continue
        has_mask = options.get("mask") is not None
        if options.get("function_type") != "lambda" or not _code(options["function"]) or has_mask:
            continue
        key = f"{options['name']} ({len(functions)})"  # Nested models may repeat a name.
        functions[key] = function_of(
            options["name"], options["function"], options, supplied, config.get("keras_version", "")
        )
        # TensorFlow works the output's shape out.
        options.update(function=key, function_type="function", module=None, arguments={})
        options.update(output_shape=None, output_shape_type="raw", output_shape_module=None)
    return functions


def function_of(
    layer: str, stored: Any, options: Mapping[str, Any], supplied: Mapping[str, Any], version: str
) -> Callable[[Any], Any]:
    """The user's function of the layer's name, or else the `stored` one, rebuilt."""
    arguments = _plain(options.get("arguments") or {})
    own = supplied.get(layer) or (supplied.get(stored) if isinstance(stored, str) else None)
    if callable(own):
        return lambda inputs: own(inputs, **arguments)
    constants = {name: value for name, value in supplied.items() if not callable(value)}
    try:
        if not (code := _code(stored)):
            raise bytecode.NotRebuilt("cannot be read")
        _, defaults, closure = _parts(stored)
        names = code.variables[: code.argument_count]
        given = dict(zip(reversed(names), reversed(defaults or ()), strict=False))
        given |= dict(zip(code.enclosed, closure or (), strict=False))
        return bytecode.rebuilt(code, given | arguments, constants, version)
    except (bytecode.NotRebuilt, LookupError, TypeError) as error:
        reason = error if isinstance(error, bytecode.NotRebuilt) else "is damaged"
        raise InputError(
            f"The layer '{layer}' holds a function of another Python, which {reason}.\n"
            "Write the function in a file, with the line "
            f"custom_objects = {{'{layer}': FUNCTION}}, and pass --custom-objects FILE.py."
        ) from error


def _parts(stored: Any) -> list[Any]:
    """The code, the defaults and the closure. Keras 1.0 kept the code alone."""
    stored = _plain(stored)
    return list(stored) if isinstance(stored, list | tuple) else [stored, None, None]


def _code(stored: Any) -> Code | None:
    text = next(iter(_parts(stored)), None)
    if not isinstance(text, str):
        return None
    try:
        data = base64.b64decode("".join(text.split()), validate=True)
    except (binascii.Error, ValueError):  # Keras took to base64 in 2.1.
        data = text.encode("raw_unicode_escape")
    return marshal_format.read(data)


def _plain(value: Any) -> Any:
    """Undo the ways in which Keras writes tuples and arrays as JSON."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("class_name") == "__tuple__" and "items" in value:
        return tuple(_plain(value["items"]))
    if value.get("type") == "ndarray":
        return value["value"]
    return {key: _plain(item) for key, item in value.items()}
