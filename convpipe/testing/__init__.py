"""Help for testing plugins: run a stage, and put a backend or a converter through its contract."""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from convpipe.engine.cache import digests
from convpipe.engine.workbench import Workbench
from convpipe.files.paths import files_in
from convpipe.sdk.artifacts import Model
from convpipe.sdk.backends import Tensors
from convpipe.sdk.signatures import TensorSpec
from convpipe.sdk.stages import Stage

__all__ = ["Workbench", "check_backend", "check_converter"]

# With `pytest_plugins = ["convpipe.testing"]` in a conftest.py, these are fixtures.
if "pytest" in sys.modules:
    from convpipe.testing.fixtures import accuracy, convert_model, latency  # noqa: F401


def check_backend(bench: Workbench, model: Model, *, calls: list[Tensors] | None = None) -> None:
    """Raise AssertionError unless the model's backend keeps the contract.

    It must give arrays that fit the signature, leave its inputs, its earlier answers and the
    model's files alone, repeat its answers, and work wherever the files lie. Pass at least two
    `calls` if the model does not take random inputs with dynamic axes of size 2 and 3.
    """
    rng, before = np.random.default_rng(0), digests.of_folder(model.path)
    calls = calls or [
        {s.name: _random(rng, s, n) for s in model.signature.inputs} for n in (2, 2, 3)
    ]
    predict, answers, kept = bench.open(model), [], []
    for call in calls:
        given = {name: array.copy() for name, array in call.items()}
        answers.append(predict(given))
        _demand(_equal(given, call), "The backend changed its inputs.")
        _check_outputs(answers[-1], model.signature.outputs)
        kept.append({name: array.copy() for name, array in answers[-1].items()})
    _demand(all(map(_equal, answers, kept)), "A later call overwrote an earlier answer.")
    _demand(_equal(predict(calls[0]), kept[0]), "The same input gave another answer.")
    _demand(digests.of_folder(model.path) == before, "The backend changed the model's files.")
    with tempfile.TemporaryDirectory() as scratch:
        moved = replace(model, path=Path(shutil.copytree(model.path, Path(scratch, "moved"))))
        _demand(_equal(bench.open(moved)(calls[0]), kept[0]), "A copy gave another answer.")


def check_converter(
    bench: Workbench, converter: Stage | str, source: Model, /, **options: Any
) -> Any:
    """Convert a small model, and raise AssertionError unless the stage keeps the contract.

    It must leave its source alone, keep the names and the order of inputs and outputs, keep
    dynamic axes dynamic, store no path of this machine, and give a model that verifies and whose
    backend passes `check_backend`. Returns that model.
    """
    stage = bench.stage(converter)
    _demand(stage.role == "convert", f'{stage.name} lacks role="convert", so no route uses it.')
    assert stage.subject
    before = digests.of_folder(source.path)
    result: Model = bench.run(stage, **{stage.subject: source}, **options)
    _demand(digests.of_folder(source.path) == before, "The converter changed its source's files.")
    for side in ("inputs", "outputs"):
        wanted, given = ([s.name for s in getattr(m.signature, side)] for m in (source, result))
        _demand(given[: len(wanted)] == wanted, f"The {side} are {given}, but must be {wanted}.")
    for old, new in zip(source.signature.inputs, result.signature.inputs, strict=False):
        _demand(old.shape in (None, new.shape), f"The input {old} became {new}.")
    for file in files_in(result.path):
        leaks = (
            str(folder.parent).encode() in file.read_bytes()
            for folder in (source.path, result.path)
        )
        _demand(not any(leaks), f"{file.name} holds a path of this machine.")
    verdict = bench.run("validate", reference=source, candidate=result)
    _demand(verdict.status == "passed", f"The result does not verify. {verdict.message}")
    check_backend(bench, result)
    return result


def _check_outputs(outputs: Tensors, specs: tuple[TensorSpec, ...]) -> None:
    names = [spec.name for spec in specs]
    _demand(set(outputs) == set(names), f"The outputs are {list(outputs)}, but must be {names}.")
    for spec in specs:
        value = outputs[spec.name]
        _demand(isinstance(value, np.ndarray | np.generic), f"'{spec.name}' is no NumPy array.")
        fits = spec.takes(value.shape) and spec.dtype in ("string", value.dtype.name)
        _demand(fits, f"'{spec.name}' is {list(value.shape)} {value.dtype}, but must be {spec}.")


def _random(rng: np.random.Generator, spec: TensorSpec, dynamic: int) -> Any:
    shape = [dynamic if size is None else size for size in spec.shape or ()]
    if "float" in spec.dtype:
        return np.asarray(rng.random(shape), spec.dtype)
    values = np.asarray(rng.integers(*(spec.bounds or (0, 1)), shape, endpoint=True))
    return values.astype("S" if spec.dtype == "string" else spec.dtype)


def _equal(a: Tensors, b: Tensors) -> bool:
    return all(np.array_equal(x, b[name], equal_nan=x.dtype.kind == "f") for name, x in a.items())


def _demand(condition: bool, message: str) -> None:
    if not condition:
        raise AssertionError(message)
