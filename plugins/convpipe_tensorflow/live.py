"""Run a live Keras 2, Keras 3 or tf.Module model, and export it as a SavedModel."""

import contextlib
import hashlib
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from convpipe import LiveExport, Tensors, TensorSpec
from convpipe_tensorflow.graph import tables
from convpipe_tensorflow.load import saved_model_files
from convpipe_tensorflow.load.traced_functions import Named, fresh_inner_traces
from convpipe_tensorflow.sizes import size_logic


def adapt(model: Any) -> "TensorFlowAdapter | None":
    is_ours = _is_keras(model) or (isinstance(model, tf.Module) and callable(model))
    return TensorFlowAdapter(model) if is_ours else None


class TensorFlowAdapter:
    routes: Sequence[str] = ("SavedModel",)

    def __init__(self, model: Any) -> None:
        self.model = model
        found = inspect.signature(model.call if _is_keras(model) else model.__call__).parameters
        self.parameters: Sequence[str] = [
            name for name, p in found.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
        ]
        self.input_names = _input_names(model)
        self._has_context = False  # TensorFlow's first eager operation makes it.

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, (tf.Tensor, tf.Variable))

    def to_numpy(self, tensor: Any) -> Any:
        return np.asarray(tensor)

    def from_numpy(self, array: Any) -> Any:
        """`tf.constant` would take 3% of a 10 ms model's time, so it is only the fallback."""
        if self._has_context and tf.executing_eagerly():
            with contextlib.suppress(AttributeError, TypeError):
                return tf.__internal__.EagerTensor(array, None)
        self._has_context = tf.executing_eagerly()
        return tf.constant(array)

    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        has_mode = _is_keras(self.model) or "training" in self.parameters
        if has_mode and "training" not in (*self.parameters[: len(args)], *kwargs):
            kwargs = {**kwargs, "training": False}
        model = self.model
        if tf.inside_function():  # AutoGraph rewrites the model's branches, and none of convpipe.
            return tf.function(lambda: model(*args, **kwargs))()
        return model(*args, **kwargs)

    def weights(self) -> list[Any]:
        return [np.array(variable.numpy()) for variable in _variables(self.model)]

    def restore(self, weights: Sequence[Any]) -> None:
        for variable, value in zip(_variables(self.model), weights, strict=True):
            variable.assign(value)

    def export(
        self,
        route: str,
        function: Callable[[Mapping[str, Any]], dict[str, Any]],
        inputs: Sequence[TensorSpec],
        example: Tensors,
    ) -> LiveExport:
        outputs: list[str] = []  # In the model's order, which a traced function forgets.

        def trace(call: Named, specs: Sequence[TensorSpec]) -> Any:
            def flat(*tensors: Any) -> dict[str, Any]:
                results = call({s.name: tensor for s, tensor in zip(specs, tensors, strict=True)})
                outputs[:] = results
                return results

            with fresh_inner_traces():
                return tf.function(flat, autograph=False).get_concrete_function(
                    *(tf.TensorSpec(spec.shape, spec.dtype, spec.name) for spec in specs)
                )

        concrete, conditions = size_logic.traced(function, inputs, trace)

        def save(folder: Path) -> Path:
            root = tf.Module()  # Saving the model itself would trace it again, and mark it.
            root.captured = list(concrete.variables)
            root.tables = _tables(concrete)
            tf.saved_model.save(root, str(folder / "model"), signatures=concrete)
            if conditions:
                saved_model_files.write_conditions(folder / "model", conditions)
            return folder / "model"

        fingerprint = " ".join([_fingerprint(concrete), *map(str, conditions)])
        return LiveExport(fingerprint=fingerprint, save=save, hints={"outputs": outputs})


def _is_keras(model: Any) -> bool:
    old, new = sys.modules.get("tf_keras"), sys.modules.get("keras")
    if old and isinstance(model, old.layers.Layer):
        return True
    return bool(
        new and isinstance(model, new.layers.Layer) and new.backend.backend() == "tensorflow"
    )


def _input_names(model: Any) -> Any:
    inputs = getattr(model, "inputs", None) if _is_keras(model) else None
    if not isinstance(inputs, list) or not inputs:
        return None
    structure = getattr(model, "_inputs_struct", getattr(model, "_nested_inputs", None))
    if isinstance(structure, Mapping):
        return {key: key for key in structure}
    names = list(getattr(model, "input_names", None) or [tensor.name for tensor in inputs])
    if names[0].startswith("keras_tensor"):  # Numbered anew for each model in a process.
        return None
    return names if names[1:] else names[0]


def _variables(model: Any) -> list[Any]:
    """`variables` lacks the state of a Keras 2 RNN, and Keras 3 layers within a tf.Module."""
    if not isinstance(model, tf.Module):
        return list(model.variables)
    found = model._flatten(
        predicate=lambda part: (
            isinstance(part, tf.Variable) or (_is_keras(part) and not isinstance(part, tf.Module))
        )
    )
    return [v for part in found for v in (part.variables if _is_keras(part) else [part])]


def _tables(concrete: Any) -> list[Any]:
    """A SavedModel must hold the objects whose handles a function captures."""
    owners = (getattr(handle, "_parent_trackable", None) for handle in concrete.captured_inputs)
    found = (owner() for owner in owners if owner)
    return [
        owner for owner in found if isinstance(owner, tf.saved_model.experimental.TrackableResource)
    ]


def _fingerprint(concrete: Any) -> str:
    """Nodes and functions count by their place, since their names hold running numbers."""
    graph = concrete.graph.as_graph_def()
    functions = {function.signature.name: function for function in graph.library.function}
    total = hashlib.sha256(tf.__version__.encode())

    def add(*parts: Any) -> None:
        total.update(repr(parts).encode())

    def add_body(nodes: Any, arguments: Sequence[str], results: Sequence[str]) -> None:
        places = {name: i for i, name in enumerate([*arguments, *(node.name for node in nodes)])}

        def edges(tensors: Sequence[str]) -> list[Any]:
            split = (tensor.partition(":") for tensor in tensors)
            return sorted(
                (-1 if name[0] == "^" else position, places[name.lstrip("^")], port)
                for position, (name, _, port) in enumerate(split)
            )

        add(len(arguments), edges(results))
        for node in nodes:
            add(edges(node.input))
            add_function(node.op)
            for key, value in sorted(node.attr.items()):
                called = [value.func] if value.HasField("func") else value.list.func
                for function in called:
                    add_function(function.name)
                if not called and not key.startswith("_"):
                    add(key)
                    total.update(value.SerializeToString(deterministic=True))

    def add_function(name: str) -> None:
        if (function := functions.get(name)) is None:
            return add(name)
        arguments = [argument.name for argument in function.signature.input_arg]
        results = [function.ret[result.name] for result in function.signature.output_arg]
        return add_body(function.node_def, arguments, results)

    add(sorted(concrete.structured_outputs))
    add_body(graph.node, [], [tensor.name for tensor in (*concrete.inputs, *concrete.outputs)])
    variables = {id(variable.handle): variable for variable in concrete.variables}
    for captured in concrete.captured_inputs:
        value = variables.get(id(captured), captured)
        parts = tables.exported(value) if value.dtype == tf.resource else [value]
        if parts is None:
            raise TypeError("the model uses a resource that no target has. Cut that layer off")
        for part in parts:
            total.update(tf.io.serialize_tensor(part).numpy())
    return total.hexdigest()
