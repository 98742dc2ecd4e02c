"""From Keras files to a KerasModel artifact."""

import inspect
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tensorflow as tf

from convpipe import (
    Context,
    Description,
    InputError,
    KerasModel,
    Shape,
    Signature,
    TensorSpec,
    check_file,
    read_arrays,
    read_settings,
    suggest,
)
from convpipe_tensorflow.graph import arithmetic, channels_first, cudnn, functions
from convpipe_tensorflow.graph.analysis import as_shape
from convpipe_tensorflow.graph.graph import Graph
from convpipe_tensorflow.interface import switches
from convpipe_tensorflow.interface.input_shapes import InputConstraints
from convpipe_tensorflow.keras_models import (
    configs,
    cudnn_layers,
    detection,
    origin,
    recipes,
    runtime,
)
from convpipe_tensorflow.keras_models.lambdas import functions as lambda_functions
from convpipe_tensorflow.keras_models.recipes import Recipe
from convpipe_tensorflow.load import checkpoint_files, trust
from convpipe_tensorflow.load.traced_functions import as_graph, trace


def keep_sources(
    ctx: Context,
    path: Path | None,
    weights: Path | None,
    model_class: Path | None,
    hparams: Path | None,
    custom_objects: Path | None,
    backend: origin.BackendName | None,
    version: str | None,
) -> Recipe:
    """Copy the files into the artifact, under the names by which Keras tells their formats."""
    if model_class and path:  # The class replaces the architecture, and the file lends its weights.
        path, weights = None, weights or path
    if not path and not model_class:
        raise InputError(
            f"{weights.name if weights else 'This'} holds weights but no architecture. Convert the "
            "model's JSON file with --weights, or pass --model-class FILE.py:NAME to build it."
        )
    if hparams and not model_class:
        raise InputError("--hparams holds the arguments of --model-class. Pass that too.")
    recipe: Recipe = {
        "name": path.name if path else "",
        "file": path and _keep(ctx, path, "model"),
        "weights_name": weights.name if weights else "",
        "weights": weights and _keep_weights(ctx, weights),
        "model_class": model_class and ctx.keep_code(model_class),
        "hparams": read_settings(hparams, unambiguous=True) if hparams else {},
        "custom_objects": custom_objects and ctx.keep_code(custom_objects),
        "runs_code": False,
        "wrapped": False,
    }
    if not weights and (not path or recipe["file"].endswith(".json")):
        what = path.name if path else "The model"
        raise InputError(
            f"{what} is an architecture with no weights. Pass them with --weights FILE."
        )
    values = ctx.out / (recipe["weights"] or recipe["file"])
    if not path:
        if backend != "tensorflow":
            origin.refuse_flipped_kernels(values, recipe["weights_name"])
        return recipe
    config, generation = configs.read(path)
    recipe["generation"] = generation
    recipe["origin"] = origin.find(ctx, config, generation, values, backend, version)
    if generation == 1:  # Its layers are rebuilt from a table, so nothing in the file runs.
        ctx.note("Rebuilt this Keras 1 model from Keras 2's layers. The checks compare with that.")
        return recipe
    if version:
        raise InputError(f"--keras-version is for Keras 1, and {path.name} is newer. Leave it out.")
    return recipe | _screened(ctx, config, recipe)


def load(
    ctx: Context,
    recipe: Recipe,
    shapes: Mapping[str, Shape | None],
    outputs: Sequence[str],
    example: Path | None,
) -> KerasModel:
    recipe = {**recipe, "outputs": list(outputs)}
    model = recipes.build(ctx.out, recipe)
    if not callable(model):
        raise InputError(f"--model-class gave {type(model).__name__}, which cannot be called.")
    specs = _inputs(model, shapes, example)
    named: dict[str, Any] = {}
    try:
        call = runtime.ready(ctx.out, recipe, model, specs)
        function = trace(lambda inputs: named.update(call(inputs)) or named, specs)
    except (ValueError, TypeError, tf.errors.OpError) as error:
        cause = " ".join(str(error).split())[-300:]
        advice = "\nIf its code needs a size that is ? here, fix that size with --input."
        raise InputError(
            f"The model does not take {', '.join(map(str, specs))}: {cause}"
            + (advice if "None" in cause else "")
        ) from error
    _demand_all_weights(ctx, model, recipe, specs, function)
    # Not pruned: the reference runs eagerly, and so runs what no output needs too.
    trust.screen(Graph.of(function.graph.as_graph_def()), trusted=ctx.trust_code)
    graph = functions.inlined(as_graph(function, specs)[0])
    if left := switches.training_left(graph, list(graph.fetches.values()), {}):
        ctx.warn(f"The model is in training mode even with training=False: {left[0]} is live.")
    if note := cudnn.note(graph):
        ctx.note(note)
    recipe["needs_gpu"] = any(
        channels_first.needs_gpu(node) or node.op in cudnn.OUTPUTS for node in graph.nodes.values()
    )
    inputs = InputConstraints(graph).bounded(specs)
    results = tuple(
        TensorSpec(name=name, dtype=t.dtype.name, shape=as_shape(t.shape))
        for name, t in named.items()
    )
    lowest = arithmetic.lowest(graph)
    return KerasModel(
        ctx.out,
        signature=Signature(inputs=inputs, outputs=results),
        recipe=recipe,
        precision=lowest,
        arithmetic=lowest,
    )


def describe(ctx: Context, model: KerasModel) -> Description:
    built = recipes.build(model.path, model.recipe)
    runtime.ready(model.path, model.recipe, built, model.signature.inputs)
    layers = [layer for layer in recipes.layers(built) if type(layer).__name__ != "InputLayer"]
    stateful = [layer.name for layer in layers if getattr(layer, "stateful", False)]
    return Description(
        ctx.out,
        parameters=sum(math.prod(variable.shape) for variable in recipes.variables(built)),
        operations=Counter(type(layer).__name__ for layer in layers),
        obstacles=tuple(
            f"'{name}' keeps state, which must become inputs and outputs." for name in stateful
        ),
    )


def _demand_all_weights(
    ctx: Context, model: Any, recipe: Recipe, specs: Sequence[TensorSpec], function: Any
) -> None:
    """A head that the class lacks would vanish, and no check could show it."""
    if not recipes.left_over(model, ctx.out, recipe, function.variables):
        return
    runtime.build_for_training(model, specs)
    if not (unused := recipes.left_over(model, ctx.out, recipe, function.variables)):
        return
    names = ", ".join(unused[:5]) + (f" and {len(unused) - 5} more" if unused[5:] else "")
    file = recipe["weights_name"] or recipe["name"]
    text = f"{file} holds weights that the model lacks: {names}."
    if not recipe.get("partial"):
        raise InputError(
            f"{text}\nCheck the model's class and --hparams, or leave them out with --partial."
        )
    ctx.warn(f"{text} They were left out.")


def _keep(ctx: Context, file: Path, stem: str) -> str:
    check_file(file)
    suffix = (
        ".keras" if detection.is_archive(file) else ".h5" if detection.is_hdf5(file) else ".json"
    )
    if suffix == ".h5" and stem == "weights":
        try:
            with h5py.File(file, "r", locking=False) as content:
                suffix = ".weights.h5" if "vars" in content or "layers" in content else ".h5"
        except OSError as error:
            raise InputError(f"{file} is cut short or damaged. Copy it again.") from error
    ctx.keep(file, name := f"{KerasModel.entry}/{stem}{suffix}")
    return name


def _keep_weights(ctx: Context, path: Path) -> str:
    if path.is_file() and not checkpoint_files.looks_like_one(path):
        if (name := _keep(ctx, path, "weights")).endswith(".json"):
            raise InputError(
                f"{path} holds no weights. Pass an .h5 file or a checkpoint with --weights."
            )
        return name
    checkpoint, prefix = checkpoint_files.find(path), f"{KerasModel.entry}/checkpoint"
    for file in checkpoint.files:
        check_file(file)
        ctx.keep(file, prefix + file.name.removeprefix(checkpoint.prefix.name))
    return prefix


def _screened(ctx: Context, config: dict[str, Any], recipe: Recipe) -> Recipe:
    generation, supplied = recipe["generation"], recipes.custom_objects(ctx.out, recipe)
    inner = configs.without_gpu_wrapper(config) if generation == 2 else None
    if inner:
        ctx.note(f"Took '{inner}', the single model within a multi_gpu_model wrapper.")
    if note := cudnn_layers.note(config):
        ctx.note(note)
    rebuilt = lambda_functions.replace_in(config, supplied) if generation == 2 else {}
    if rebuilt:
        ctx.note(f"Rebuilt the Lambda layers that hold another Python's bytecode: {len(rebuilt)}.")
    code = configs.code_in(config, supplied | rebuilt)
    if code and not ctx.trust_code:
        raise InputError(
            f"{recipe['name']} holds or names code that would run: {', '.join(code[:5])}. Pass the "
            "file that defines it with --custom-objects FILE.py, or --trust-code if you trust the "
            "model."
        )
    return {"runs_code": bool(code), "wrapped": bool(inner)}


def _inputs(
    model: Any, shapes: Mapping[str, Shape | None], example: Path | None
) -> list[TensorSpec]:
    if declared := {spec.name: spec for spec in runtime.declared_inputs(model)}:
        for name, shape in shapes.items():
            if name not in declared:
                raise InputError(f"The model has no input '{name}'. {suggest(name, declared)}")
            declared[name] = replace(declared[name], shape=shape or declared[name].shape)
        return list(declared.values())

    arrays = (
        {name or "input": array for name, array in read_arrays(example).items()} if example else {}
    )
    specs = [
        TensorSpec(
            name=name,
            dtype=_dtype(arrays[name]) if name in arrays else "float32",
            shape=shapes.get(name)
            or ((None, *arrays[name].shape[1:])[: arrays[name].ndim] if name in arrays else None),
        )
        for name in shapes or arrays
    ]
    specs = specs or _remembered_inputs(model)
    if not specs or any(spec.shape is None for spec in specs):
        raise InputError(
            "The model does not declare its inputs. Give them with --example FILE.npz, "
            "or with their shapes: --input 'x[?,224,224,3]'."
        )
    return specs


def _remembered_inputs(model: Any) -> list[TensorSpec]:
    """What a tf.function was declared with, or the shape that Keras last built the model for."""
    declared = getattr(getattr(type(model), "__call__", None), "input_signature", None)  # noqa: B004
    if declared and all(isinstance(spec, tf.TensorSpec) for spec in declared):
        names = list(inspect.signature(model.__call__).parameters)
        pairs = zip(names, declared, strict=False)
        return [TensorSpec(name=n, dtype=s.dtype.name, shape=tuple(s.shape)) for n, s in pairs]
    built: dict[str, Any] = getattr(model, "get_build_config", dict)() or {}
    shape = built.get("input_shape")
    if shape and all(isinstance(size, int | None) for size in shape):
        return [TensorSpec(name="input", dtype="float32", shape=(None, *shape[1:]))]
    return []


def _dtype(array: Any) -> str:
    """NumPy makes float64 unless told otherwise, and models seldom mean that."""
    return "float32" if array.dtype == np.float64 else str(tf.as_dtype(array.dtype).name)
