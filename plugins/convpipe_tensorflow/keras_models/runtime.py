"""Call a Keras model with named tensors, and trace it into a graph."""

import contextlib
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras

from convpipe import InputError, KerasModel, Nudge, Predict, Signature, Tensors, TensorSpec, suggest
from convpipe_tensorflow.graph import sessions
from convpipe_tensorflow.graph.graph import Graph
from convpipe_tensorflow.keras_models import recipes
from convpipe_tensorflow.load.traced_functions import Named, as_graph, trace
from convpipe_tensorflow.sizes import size_logic


def ready(folder: Path, recipe: recipes.Recipe, model: Any, specs: Sequence[TensorSpec]) -> Named:
    """Fill a built model with its weights, and return it as a function of named tensors."""
    names = [spec.name for spec in specs]
    call = _named(model, names)
    recipes.fill(model, folder, recipe, lambda: trace(call, specs))
    wanted = recipe["outputs"]
    if not wanted:
        return call
    own = list(trace(call, specs).structured_outputs)
    inner = (
        {layer.name: layer for layer in getattr(model, "layers", [])} if has_inputs(model) else {}
    )
    for name in (name for name in wanted if name not in own and name not in inner):
        raise InputError(
            f"The model has no output or layer '{name}'. {suggest(name, [*own, *inner])}"
        )
    if set(wanted) <= set(own):
        return lambda inputs: _pick(call(inputs), wanted)
    # `model.inputs` and `model.outputs` are sorted by key, so they cannot be paired by position.
    structure = getattr(model, "_outputs_struct", getattr(model, "_nested_outputs", None))
    ends = _with_names(model, model.outputs if structure is None else structure)
    library = keras if isinstance(model, keras.Layer) else tf_keras
    cut = library.Model(
        _input_structure(model), {n: ends[n] if n in ends else inner[n].output for n in wanted}
    )
    return lambda inputs: _pick(cut(_packed(model, names, inputs), training=False), wanted)


def build_for_training(model: Any, specs: Sequence[TensorSpec]) -> None:
    """Make the variables of the layers that only training calls, if it can be called so."""
    with contextlib.suppress(Exception):
        trace(_named(model, [spec.name for spec in specs], training=True), specs)


def has_inputs(model: Any) -> bool:
    return bool(getattr(model, "inputs", None))


def declared_inputs(model: Any) -> list[TensorSpec]:
    """Inputs that were given as a dict go by its keys, and others by their layers' names."""
    if not has_inputs(model):
        return []
    structure = _input_structure(model)
    if isinstance(structure, Mapping) and not any(map(tf.nest.is_nested, structure.values())):
        named = dict(structure)
    else:
        names = getattr(model, "input_names", None) or [tensor.name for tensor in model.inputs]
        if isinstance(model, keras.Sequential):  # Its own tensors are anonymous.
            names = [model._layers[0].name]
        named = dict(zip(names, model.inputs, strict=True))
    return [
        TensorSpec(name=n, dtype=tf.as_dtype(t.dtype).name, shape=tuple(t.shape))
        for n, t in named.items()
    ]


def graph_of(model: KerasModel) -> tuple[Graph, dict[str, Any]]:
    specs, call = model.signature.inputs, _reopened(model)  # A trace does not keep its model alive.
    return _in_order(model, trace(call, specs))


def for_export(model: KerasModel) -> tuple[Graph, dict[str, Any], Signature]:
    """Its graph, its variables' values, and its signature with the sizes for which that holds."""
    call = _reopened(model)
    function, conditions = size_logic.traced(call, model.signature.inputs, trace)
    return *_in_order(model, function), replace(model.signature, conditions=conditions)


def _in_order(model: KerasModel, function: Any) -> tuple[Graph, dict[str, Any]]:
    graph, values = as_graph(function, model.signature.inputs)
    graph.fetches = {spec.name: graph.fetches[spec.name] for spec in model.signature.outputs}
    return graph, values


def open_model(model: KerasModel, view: sessions.View, nudge: Nudge | None) -> Predict:
    if view != "outputs" or nudge or model.recipe.get("needs_gpu"):
        graph, values = graph_of(model)
        return sessions.open_graph(graph, sessions.assignments(graph, values), {}, view, nudge)
    call, dtypes = _reopened(model), {spec.name: spec.dtype for spec in model.signature.inputs}

    def predict(inputs: Tensors) -> Tensors:
        """Eager, so that whatever tracing would get wrong shows as a difference."""
        outputs = call({name: tf.constant(inputs[name], dtype) for name, dtype in dtypes.items()})
        return {name: np.asarray(value) for name, value in outputs.items()}

    return predict


def _reopened(model: KerasModel) -> Named:
    built = recipes.build(model.path, model.recipe)
    return ready(model.path, model.recipe, built, model.signature.inputs)


def _pick(outputs: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: outputs[name] for name in names}


def _input_structure(model: Any) -> Any:
    structure = getattr(model, "_inputs_struct", getattr(model, "_nested_inputs", None))
    if structure is not None:
        return structure
    return model.inputs[0] if len(model.inputs) == 1 else model.inputs


def _packed(model: Any, names: Sequence[str], inputs: Mapping[str, Any]) -> Any:
    """The tensors in the structure that the model declares."""
    structure = _input_structure(model)
    if isinstance(structure, Mapping) and set(structure) == set(names):
        return dict(inputs)
    return tf.nest.pack_sequence_as(structure, [inputs[name] for name in names])


def _named(model: Any, names: Sequence[str], *, training: bool = False) -> Named:
    is_keras = isinstance(model, keras.Layer | tf_keras.layers.Layer)
    parameters = inspect.signature(model.call if is_keras else model.__call__).parameters
    mode = {"training": training} if is_keras or "training" in parameters else {}
    # AutoGraph is for the model's code. Rewriting these would take longer than most traces.
    as_written = tf.autograph.experimental.do_not_convert
    declares_inputs, packed, with_names = map(as_written, (has_inputs, _packed, _with_names))

    def call(inputs: Mapping[str, Any]) -> dict[str, Any]:
        tensors = [inputs[name] for name in names]
        if declares_inputs(model):
            result = model(packed(model, names, inputs), **mode)
        elif len(names) == 1:
            result = model(tensors[0], **mode)
        elif set(names) <= set(parameters):
            ordered = [name for name in parameters if name in names]
            result = model(
                inputs[ordered[0]], **{name: inputs[name] for name in ordered[1:]}, **mode
            )
        else:
            is_list = all(name.removeprefix("input_").isdecimal() for name in names)
            result = model(tensors if is_list else dict(inputs), **mode)
        named: dict[str, Any] = with_names(model, result)
        return named

    return call


def _with_names(model: Any, result: Any) -> dict[str, Any]:
    """Keras 2 would name a dict's outputs after their layers, not their keys."""
    if isinstance(result, Mapping):
        named: dict[str, Any] = {}
        for key, value in result.items():
            parts = [part for part in tf.nest.flatten(value) if part is not None]
            named |= {f"{key}_{i}" if parts[1:] else str(key): part for i, part in enumerate(parts)}
        return named
    parts = [part for part in tf.nest.flatten(result) if part is not None]
    names = list(getattr(model, "output_names", None) or [])
    if isinstance(model, keras.Sequential):
        names = [model.layers[-1].name]
    if len(set(names)) != len(parts):
        names = [f"output_{index}" for index in range(len(parts))] if parts[1:] else ["output"]
    return dict(zip(names, parts, strict=True))
