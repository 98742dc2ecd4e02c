"""TensorFlow and Keras: load their models, export them, and run them."""

import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from convpipe import (
    Backend,
    KerasModel,
    LiveAdapter,
    Model,
    Predict,
    SavedModel,
    Source,
    Stage,
    TensorFlowGraph,
    hookimpl,
)
from convpipe_tensorflow import stages
from convpipe_tensorflow.keras_models import detection as keras_detection
from convpipe_tensorflow.keras_models import stages as keras_stages
from convpipe_tensorflow.load import detection


def _opener(view: Literal["outputs", "scores", "logits"]) -> Any:
    def open_model(model: Model, *, device: str, settings: Any) -> Predict:
        _warn_if_unused(device, model)
        if threads := settings.get("threads"):
            import tensorflow as tf

            tf.config.threading.set_intra_op_parallelism_threads(threads)
            tf.config.threading.set_inter_op_parallelism_threads(settings.get("callers", 1))
        if isinstance(model, KerasModel):
            from convpipe_tensorflow.keras_models import runtime as keras_runtime

            return keras_runtime.open_model(model, view, settings.get("nudge"))
        from convpipe_tensorflow import runtime

        assert isinstance(model, TensorFlowGraph | SavedModel)
        return runtime.open_model(model, view, settings.get("nudge"))

    return open_model


def _warn_if_unused(device: str, model: Model) -> None:
    """Only a Keras model that runs eagerly can reach a GPU. Sessions are kept on the CPU."""
    if device.lower() == "cpu":
        return
    import tensorflow as tf

    if not device.lower().startswith("cuda"):
        reason = f"{device.upper()} is an OpenVINO device"
    elif not isinstance(model, KerasModel) or model.recipe.get("needs_gpu"):
        reason = "convpipe runs no TensorFlow graph on a GPU"
    elif not tf.config.list_physical_devices("GPU"):
        reason = "it finds no GPU. Install tensorflow[and-cuda] to use one"
    else:
        return
    logging.getLogger("convpipe").warning("TensorFlow runs on the CPU: %s.", reason)


def _locate(model: SavedModel, operations: Sequence[str]) -> dict[str, list[str]]:
    from convpipe_tensorflow.export import places

    return places.locate(model, operations)


def _cuts(model: SavedModel, operations: Sequence[str]) -> list[str]:
    from convpipe_tensorflow.export import places

    return places.cuts(model, operations)


@hookimpl
def convpipe_stages() -> list[Stage]:
    values = [*vars(stages).values(), *vars(keras_stages).values()]
    return [value for value in values if isinstance(value, Stage)]


@hookimpl
def convpipe_backends() -> list[Backend]:
    imports = {
        TensorFlowGraph: stages.IMPORTS,
        SavedModel: stages.IMPORTS,
        KerasModel: keras_stages.IMPORTS,
    }
    return [
        Backend(
            model_type=kind,
            imports=modules,
            open=_opener("outputs"),
            open_scores=_opener("scores"),
            open_logits=_opener("logits"),
            takes_nudge=True,
            cuts=_cuts if kind is SavedModel else None,
            locate=_locate if kind is SavedModel else None,
            thread_safe=True,
        )
        for kind, modules in imports.items()
    ]


@hookimpl
def convpipe_detect(path: Path) -> Source | None:
    return keras_detection.detect(path) or detection.detect(path)


@hookimpl
def convpipe_adapt(model: object) -> LiveAdapter | None:
    if "tensorflow" not in sys.modules:
        return None
    from convpipe_tensorflow import live

    return live.adapt(model)
