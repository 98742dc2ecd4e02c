"""Connect the translated layers of a Keras 1 model, and give them their weights."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf
import tf_keras

from convpipe import InputError
from convpipe_tensorflow.keras_models.keras1 import architecture, layers, retired_layers, weights
from convpipe_tensorflow.keras_models.keras1.architecture import MODELS, OldLayer
from convpipe_tensorflow.keras_models.origin import Origin


def build(
    config: Mapping[str, Any], file: Path, origin: Origin, supplied: Mapping[str, Any]
) -> Any:
    """The model, with the weights in `file`."""
    if config["class_name"] not in MODELS:
        raise InputError(
            f"The model is a {config['class_name']} of Keras 0, which convpipe does not read.\n"
            "Write it for today's Keras, and pass it with --model-class FILE.py:NAME."
        )
    old = architecture.parse(config)
    try:
        weights.assign(old, file)
    except (ValueError, KeyError, OSError) as error:
        raise InputError(
            f"The weights do not fit this Keras 1 model: {error}.\nPass its own with --weights."
        ) from error
    orderings = frozenset(filter(None, (leaf.options.get("dim_ordering") for leaf in old.leaves())))
    assembly = _Assembly(layers.Setting(origin, orderings, supplied))
    with tf_keras.utils.custom_object_scope(dict(supplied)):  # For activations.
        model = assembly.layer(old)
    for part, arrays in assembly.weights.items():
        layer = assembly.made[part]
        if (given := [a.shape for a in arrays]) != (own := [tuple(w.shape) for w in layer.weights]):
            raise InputError(
                f"The weights do not fit the Keras 1 layer '{part.name}': it takes {own}, and "
                f"the file has {given}.\nPass the model's own with --weights."
            )
        layer.set_weights(arrays)
    return model


class _Assembly:
    """The layers that are made so far, so that a shared one is made once."""

    def __init__(self, setting: layers.Setting) -> None:
        self.setting = setting
        self.made: dict[OldLayer, Any] = {}
        self.weights: dict[OldLayer, list[Any]] = {}
        self.inputs: dict[OldLayer, Any] = {}

    def layer(self, old: OldLayer) -> Any:
        if old in self.made:
            return self.made[old]
        name = layers.name_of(old)
        if old.kind in MODELS:
            inputs, outputs = self._ends(old)
            self.made[old] = tf_keras.Model(inputs, outputs, name=name)
        elif old.kind == "TimeDistributed":
            self.made[old] = retired_layers.TimeDistributed(self.layer(old.parts[0]), name=name)
        else:
            try:
                self.made[old], self.weights[old] = layers.translate(old, self.setting)
            except KeyError as error:
                raise layers.refusal(old, f"lacks the setting {error}") from error
        return self.made[old]

    def _ends(self, model: OldLayer) -> tuple[list[Any], list[Any]]:
        if model.kind == "Model":
            return self._graph_ends(model)
        first, *rest = model.parts
        if first.kind == "Merge":
            branches = [self._ends(branch) for branch in first.parts]
            inputs = list({id(x): x for starts, _ in branches for x in starts}.values())
            tensors = self._call(first, [end for _, ends in branches for end in ends])
        elif first.kind == "InputLayer":
            inputs = tensors = [self._input(first, layers.name_of(first))]
        elif first.kind in MODELS:
            inner = self.layer(first).inputs
            inputs = [
                tf_keras.Input(batch_shape=x.shape, dtype=x.dtype, name=x.name) for x in inner
            ]
            tensors = self._call(first, inputs)
        else:
            inputs = [self._input(first, f"{layers.name_of(first)}_input")]
            tensors = self._call(first, inputs)
        for layer in rest:
            tensors = self._call(layer, tensors)
        return inputs, tensors

    def _graph_ends(self, model: OldLayer) -> tuple[list[Any], list[Any]]:
        results = {
            (part.name, 0): [self._input(part, layers.name_of(part))]
            for part in model.parts
            if part.kind == "InputLayer"
        }
        # A nested model's call 0 is the one that made it.
        waiting = [
            (part, index, sources)
            for part in model.parts
            for index, sources in enumerate(part.calls, 1 if part.kind in MODELS else 0)
        ]

        def tensors(places: Any) -> list[Any]:
            return [results[name, call][output] for name, call, output in places]

        while waiting:
            ready = [w for w in waiting if all((name, call) in results for name, call, _ in w[2])]
            if not ready:
                raise layers.refusal(waiting[0][0], "takes a tensor that no layer gives")
            for part, index, sources in ready:
                results[part.name, index] = self._call(part, tensors(sources))
            waiting = [w for w in waiting if (w[0].name, w[1]) not in results]
        return tensors(model.options["input_layers"]), tensors(model.options["output_layers"])

    def _input(self, old: OldLayer, name: str) -> Any:
        if old not in self.inputs:
            if not (shape := old.options.get("batch_input_shape")):
                raise layers.refusal(old, "comes first, and does not state its input's shape")
            usual = "int32" if old.kind == "Embedding" else "float32"
            dtype = old.options.get("input_dtype") or usual
            self.inputs[old] = tf_keras.Input(batch_shape=shape, dtype=dtype, name=name)
        return self.inputs[old]

    def _call(self, old: OldLayer, inputs: list[Any]) -> list[Any]:
        results: list[Any] = tf.nest.flatten(self.layer(old)(inputs if inputs[1:] else inputs[0]))
        if old.kind == "Deconvolution2D":  # It was told its output's size, where several fit.
            wanted = old.options["output_shape"][-3:]
            if list(results[0].shape[1:]) != list(wanted):
                raise layers.refusal(old, f"gives the unusual shape {wanted}")
        return results
