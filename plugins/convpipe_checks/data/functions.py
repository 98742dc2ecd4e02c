"""Batches from the user's code: a generator, a DataLoader, a tf.data set or a Lightning module."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from convpipe import Context, InputError, Model, Samples, TensorSpec, import_object
from convpipe_checks.arrays import Array, as_array
from convpipe_checks.data.options import Options
from convpipe_checks.data.tables.names import LABEL_NAMES

_FORMS = "Yield inputs, or (inputs, labels), with the samples along the first axis."


def read(ctx: Context, path: Path, model: Model, options: Options) -> Iterator[Samples]:
    title, count, number = path.name.rpartition(":")[2], 0, 0
    try:
        for batch in _iterable(ctx, path, model):
            tensors, labels = _parted(batch, model.signature.inputs)
            sizes = {len(x) if x.ndim else 0 for x in [*tensors.values(), labels] if x is not None}
            if len(sizes) != 1:
                raise InputError(f"The parts of batch {number} of {title} differ in size. {_FORMS}")
            names = [f"sample {count + row} of {title}" for row in range(sizes.pop())]
            part = Samples(names=names, tensors=tensors, labels=labels)
            yield part[: options.limit - count] if options.limit else part
            count, number = count + len(part), number + 1
            if options.limit and count >= options.limit:
                return
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{title} failed at batch {number}: {error!r}") from error


def _iterable(ctx: Context, path: Path, model: Model) -> Any:
    _, dot, method = path.name.rpartition(":")[2].rpartition(".")
    kind = import_object(path.with_name(path.name.removesuffix(f".{method}"))) if dot else None
    if inspect.isclass(kind) and inspect.isfunction(inspect.getattr_static(kind, method, None)):
        found = getattr(_instance(ctx, kind, model, method), method)
    else:
        found = import_object(path)
    batches = found() if callable(found) else found
    only = batches[0] if isinstance(batches, list) and len(batches) == 1 else None
    return only if hasattr(only, "dataset") else batches  # Lightning allows a list of loaders.


def _instance(ctx: Context, kind: type, model: Model, method: str) -> Any:
    """The loaded model itself where it is of that class, since it has its hyperparameters."""
    opener = ctx.backend(model).open_native
    instance = opener(model) if opener else None
    if type(instance).__name__ != kind.__name__:
        instance = kind()
    getattr(instance, "prepare_data", lambda: None)()
    if setup := getattr(instance, "setup", None):
        # Many modules make their validation set only for fitting.
        for step in ["test"] if method.startswith("test") else ["fit", "validate"]:
            setup(step)
    return instance


def _parted(batch: Any, specs: Sequence[TensorSpec]) -> tuple[dict[str, Array], Array | None]:
    names, labels = [spec.name for spec in specs], None
    if isinstance(batch, list | tuple):
        nested = isinstance(batch[0], Mapping | list | tuple)
        count = 1 if nested else len(names)
        if len(batch) not in (count, count + 1):
            raise InputError(f"A batch has {len(batch)} parts, for {count} inputs. {_FORMS}")
        labels = batch[count] if len(batch) > count else None
        batch = batch[0] if nested else batch[:count]
    if isinstance(batch, Mapping):
        key = next((key for key in LABEL_NAMES if key in batch and key not in names), None)
        labels = batch[key] if labels is None and key else labels
        inputs = {name: value for name, value in batch.items() if name != key}
    else:
        inputs = dict(
            zip(names, batch if isinstance(batch, list | tuple) else [batch], strict=True)
        )
    arrays = {name: _array(value) for name, value in inputs.items()}
    return arrays, None if labels is None else _array(labels)


def _array(value: Any) -> Array:
    return as_array(value.detach().cpu().numpy() if hasattr(value, "detach") else np.asarray(value))
