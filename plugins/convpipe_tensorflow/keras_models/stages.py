"""The Keras stages. Each imports the module that does its work."""

from pathlib import Path
from typing import Annotated, Literal

from convpipe import (
    Companions,
    Context,
    Dataset,
    Description,
    InputShapes,
    KerasModel,
    PythonCode,
    PythonObject,
    SavedModel,
    Trace,
    stage,
)
from convpipe_tensorflow.load import checkpoint_files

IMPORTS = ["tensorflow", "keras", "tf_keras", "networkx"]


def _weights_files(path: Path) -> list[Path]:
    is_plain = path.is_file() and not checkpoint_files.looks_like_one(path)
    return [path] if is_plain else checkpoint_files.companions(path)


@stage("keras.load", imports=IMPORTS)
def load(
    ctx: Context,
    path: Path | None = None,
    weights: Annotated[Path, Companions(_weights_files)] | None = None,
    model_class: PythonObject | None = None,
    hparams: Path | None = None,
    custom_objects: PythonCode | None = None,
    inputs: InputShapes | None = None,
    outputs: list[str] | None = None,
    example: Path | None = None,
    partial: bool = False,
    keras_backend: Literal["theano", "tensorflow"] | None = None,
    keras_version: str | None = None,
) -> KerasModel:
    """Load a Keras 1, 2 or 3 model, or a tf.Module.

    `path` is a .keras, .h5, JSON or YAML file. In its place, `model_class` builds the model from
    the arguments in `hparams`. `weights` is an .h5 file or a TensorFlow 2 checkpoint. A model that
    does not declare its inputs takes them from `inputs` or `example`. `outputs` may name layers.
    With `partial`, the file may hold weights that the model lacks. `keras_backend` and
    `keras_version` say what an old model ran on, where its files do not.
    """
    from convpipe_tensorflow.keras_models import loading

    recipe = loading.keep_sources(
        ctx, path, weights, model_class, hparams, custom_objects, keras_backend, keras_version
    )
    return loading.load(ctx, recipe | {"partial": partial}, inputs or {}, outputs or [], example)


@stage("keras.export_saved_model", imports=IMPORTS, role="convert")
def export_saved_model(ctx: Context, model: KerasModel) -> SavedModel:
    """Trace a Keras model for inference, and write it as a SavedModel."""
    from convpipe_tensorflow.export import saved_model
    from convpipe_tensorflow.keras_models import runtime

    graph, values, source = runtime.for_export(model)
    signature = saved_model.for_inference(ctx, graph, source, {}, values)
    return saved_model.write(ctx, graph, signature)


@stage("keras.tap", imports=IMPORTS, role="tap", hardware=True, internal=True)
def tap(ctx: Context, model: KerasModel, call: Dataset) -> Trace:
    """Record every tensor of one call, for `diagnose`."""
    from convpipe_tensorflow.keras_models import tensor_tap

    return tensor_tap.tap(ctx, model, call.call())


@stage("keras.describe", imports=IMPORTS, role="describe")
def describe(ctx: Context, model: KerasModel) -> Description:
    """Count a Keras model's parameters and layers."""
    from convpipe_tensorflow.keras_models import loading

    return loading.describe(ctx, model)
