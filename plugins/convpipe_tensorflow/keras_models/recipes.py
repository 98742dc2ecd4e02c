"""Build a model from the files in its artifact, and give it all of its weights."""

import inspect
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
import tf_keras

from convpipe import InputError, check_switches, import_file, import_object
from convpipe_tensorflow.graph import plain_paths
from convpipe_tensorflow.keras_models import configs, cudnn_layers, theano_layers, unused_weights
from convpipe_tensorflow.keras_models.keras1 import assembly
from convpipe_tensorflow.keras_models.lambdas import functions

Recipe = dict[str, Any]
_PARTIAL = "To leave out the layers that the model lacks, pass --partial."


def build(folder: Path, recipe: Recipe) -> Any:
    """The model. If its weights lie in a file of their own, `fill` must follow."""
    if recipe["model_class"]:
        factory = import_object(recipe["model_class"], folder=folder)
        if callable(factory) and _is_factory(factory):
            check_switches(factory, recipe["hparams"])
        try:
            return factory(**recipe["hparams"]) if _is_factory(factory) else factory
        except Exception as error:
            advice = "Give its arguments with --hparams." if isinstance(error, TypeError) else ""
            name = recipe["model_class"].rpartition(":")[2]
            raise InputError(f"{name} could not be built: {_gist(error)} {advice}") from error

    file, custom = folder / recipe["file"], custom_objects(folder, recipe)
    config, generation = configs.read(file)
    inner = configs.without_gpu_wrapper(config) if generation == 2 else None
    rebuilt = functions.replace_in(config, custom) if generation == 2 else {}
    if generation == 2 and recipe.get("origin", {}).get("backend") == "theano":
        custom = theano_layers.CLASSES | custom
    weights = folder / (recipe["weights"] or recipe["file"])
    library = tf_keras if generation == 2 else keras
    if generation == 2:
        custom |= cudnn_layers.STAND_INS
    if recipe["runs_code"] and generation == 3:
        keras.config.enable_unsafe_deserialization()
    try:
        if generation == 1:
            return assembly.build(config, weights, recipe["origin"], custom)
        if file.suffix != ".json" and not inner and not rebuilt:
            unsafe = {"safe_mode": False} if recipe["runs_code"] else {}
            return library.models.load_model(
                str(file), custom_objects=custom, compile=False, **unsafe
            )
        model = library.models.model_from_json(json.dumps(config), custom_objects=custom | rebuilt)
        if inner or not recipe["weights"]:
            with plain_paths.plain(weights) as path:
                model.load_weights(path)
        return model.get_layer(inner) if inner else model
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"Keras {generation} cannot load {recipe['name']}: {_why(error)}"
        ) from error


def custom_objects(folder: Path, recipe: Recipe) -> dict[str, Any]:
    """The classes and functions of the user's file, and the entries of its `custom_objects`."""
    if not recipe["custom_objects"]:
        return {}
    names = vars(import_file(folder / recipe["custom_objects"]))
    found = {name: value for name, value in names.items() if callable(value) and name[0] != "_"}
    listed = (value for name, value in names.items() if name.lower() == "custom_objects")
    return found | next((value for value in listed if isinstance(value, dict)), {})


def variables(model: Any) -> list[Any]:
    if isinstance(model, keras.Layer):
        return list(model.weights)
    found = list(getattr(model, "variables", []))
    if isinstance(model, tf.Module):  # It does not see into the Keras 3 layers that it holds.
        inner = model._flatten(predicate=lambda part: isinstance(part, keras.Layer))
        found += [weight for layer in inner for weight in layer.weights]
    return found


def fill(model: Any, folder: Path, recipe: Recipe, call_once: Callable[[], Any]) -> None:
    """Load the weights file, and refuse unless every variable got a value from it."""
    if not recipe["weights"] or _is_filled(recipe):
        return
    if not getattr(model, "inputs", None):
        call_once()  # Layers make their variables on the first call.
    if not (found := variables(model)):
        raise InputError(f"The model has no variables to take from {recipe['weights_name']}.")
    # Keras can load nothing, or a part, and say nothing. So see for ourselves what it overwrote.
    floats = [v for v in found if "float" in str(v.dtype) and not _is_state(model, v)]
    _unset(floats)
    weights = folder / recipe["weights"]
    try:
        with plain_paths.plain(weights) as path:
            if weights.is_file():
                by_name = recipe.get("partial") and _lists_layers(weights)
                model.load_weights(path, **({"by_name": True} if by_name else {}))
            else:
                _restore(model, path, floats)
    except (ValueError, OSError, KeyError, AttributeError, tf.errors.OpError) as error:
        advice = _PARTIAL if "Layer count mismatch" in str(error) else ""
        raise InputError(
            f"{recipe['weights_name']} does not fit the model: {_gist(error)} {advice}".strip()
        ) from error
    if missing := [getattr(v, "path", v.name) for v in floats if _is_unset(v)]:
        raise InputError(
            f"{recipe['weights_name']} has values for {len(floats) - len(missing)} of the model's "
            f"{len(floats)} variables. It lacks {', '.join(missing[:5])}. "
            "Check the class and --hparams."
        )


def left_over(model: Any, folder: Path, recipe: Recipe, traced: Sequence[Any]) -> list[str]:
    """The trained weights in its file that neither it nor its `traced` variables took."""
    file = folder / (recipe["weights"] or recipe["file"])
    is_described = not (recipe["weights"] or recipe["custom_objects"])
    if is_described or (_lists_layers(file) and not recipe.get("partial")) or _is_filled(recipe):
        return []
    own = getattr(model, "variables", [])  # With the state of Keras 3's metrics.
    values = (getattr(v, "_value", v) for v in (*variables(model), *own, *traced))
    return unused_weights.find(file, list({id(value): value for value in values}.values()))


def _is_filled(recipe: Recipe) -> bool:
    """Whether `build` has loaded all of the weights."""
    return bool(recipe["wrapped"] or recipe.get("generation") == 1)


def _lists_layers(file: Path) -> bool:
    """Keras loads its older HDF5 format layer by layer, and refuses any other count of them."""
    return file.suffix == ".h5" and not file.name.endswith(".weights.h5")


def _restore(model: Any, prefix: str, floats: list[Any]) -> None:
    """The model may be the checkpoint's root, or any one object directly below that."""
    keys = [key for key, _ in tf.train.list_variables(prefix)]
    children = dict.fromkeys(key.partition("/")[0] for key in keys if key.count("/") > 2)
    fitting, failure = [], None
    for child in ("", *children):
        _unset(floats)
        try:
            _read_into(model, child, prefix)
        except (ValueError, tf.errors.OpError) as error:
            failure = error
            continue
        if loaded := sum(not _is_unset(variable) for variable in floats):
            fitting.append((loaded, child))
    if not fitting and failure:
        raise failure
    best = [child for loaded, child in fitting if loaded == max(fitting)[0]]
    if len(best) > 1 and best[0]:
        raise ValueError(
            f"it holds several such models: {', '.join(best)}. Save one of them alone."
        )
    _read_into(model, best[0] if best else "", prefix)


def _read_into(model: Any, child: str, prefix: str) -> None:
    checkpoint = tf.train.Checkpoint(**{child: model}) if child else tf.train.Checkpoint(model)
    checkpoint.read(prefix).expect_partial()


def _unset(floats: list[Any]) -> None:
    for variable in floats:
        variable.assign(np.full(variable.shape, np.nan, np.asarray(variable).dtype))


def _is_unset(variable: Any) -> bool:
    values = np.asarray(variable)
    return bool(values.size and np.isnan(values).all())


def _is_state(model: Any, variable: Any) -> bool:
    states = (getattr(layer, "states", None) or () for layer in layers(model))
    return any(variable is state for state in tf.nest.flatten(list(states)))


def layers(model: Any) -> list[Any]:
    """The innermost layers or modules."""
    parts = getattr(model, "layers", None)
    if not isinstance(parts, list):
        return list(getattr(model, "submodules", []))
    return [
        leaf for part in parts for leaf in (layers(part) if hasattr(part, "layers") else [part])
    ]


def _is_factory(found: Any) -> bool:
    return inspect.isclass(found) or not isinstance(found, tf.Module | keras.Layer)


def _why(error: Exception) -> str:
    causes = [error]
    while len(causes) < 20 and (inner := causes[-1].__cause__ or causes[-1].__context__):
        causes.append(inner)  # type: ignore[arg-type]
    unknown = (
        r"(?:Unknown [\w ]+: |Could not locate \w+ |Could not interpret [\w ]+: )'?([\w>.]*\w)"
    )
    if match := re.search(unknown, " ".join(map(str, causes))):
        return f"it uses '{match[1]}'. Pass the file that defines it with --custom-objects FILE.py."
    if "marshal" in str(causes[-1]):
        return "its Lambda layers hold another Python's bytecode. Build it with --model-class."
    return _gist(causes[-1])


def _gist(error: BaseException) -> str:
    return " ".join(re.sub(r"\x1b\[\d+m", "", str(error)).split())[:300]
