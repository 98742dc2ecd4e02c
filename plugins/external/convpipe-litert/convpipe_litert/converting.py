"""Run TensorFlow's LiteRT converter."""

import contextlib
import re

import tensorflow as tf

from convpipe import SavedModel, UnsupportedError


def to_flatbuffer(model: SavedModel, precision: str) -> bytes:
    with contextlib.chdir(model.path):  # TensorFlow takes brackets in a path for a pattern.
        return _converted(model, precision)


def _converted(model: SavedModel, precision: str) -> bytes:
    converter = tf.lite.TFLiteConverter.from_saved_model(
        ".", signature_keys=[model.signature_key], tags=set(model.tags)
    )
    if precision == "f16":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.target_spec.supported_types = [tf.float16]
    try:
        return bytes(converter.convert())
    except Exception as error:
        raise UnsupportedError(_explained(str(error))) from error


def _explained(message: str) -> str:
    lacking = sorted(set(re.findall(r"'tf\.(\w+)' op (?:is neither|requires)", message)))
    if not lacking:
        return f"LiteRT's converter refuses the model: {message.strip().splitlines()[0][:300]}"
    advice = "Cut them off with --input or --output."
    if any(name.startswith("TensorList") for name in lacking):
        advice = "A loop needs fixed sizes: give the input's whole shape with --input."
    return f"LiteRT has no built-in form of these operations: {', '.join(lacking)}. {advice}"
