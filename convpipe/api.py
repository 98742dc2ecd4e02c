"""Running pipelines from Python. The commands are built on the same code."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from convpipe.commands import pipelines, rerun_command
from convpipe.commands.start import PathLike, RunOptions, raise_if_failed, start
from convpipe.live.loaded_generator import LoadedGenerator
from convpipe.live.loaded_model import LoadedModel
from convpipe.sdk.events import RunRecord
from convpipe.sdk.generators.artifacts import Generator
from convpipe.system.devices import GPU_ENVIRONMENT, DeviceNames, Machine, is_cuda
from convpipe.system.libraries import NO_TELEMETRY

if TYPE_CHECKING:
    from convpipe.live.accelerated import Accelerated


def run(
    pipeline: PathLike | Mapping[str, Any],
    *,
    output: PathLike | None = None,
    params: Mapping[str, Any] | None = None,
    device: DeviceNames | None = None,
    seed: int | str | None = None,
    trust_code: bool = False,
    jobs: int | None = None,
    cache: bool = True,
    diagnose: bool = True,
    cluster: str | None = None,
) -> RunRecord:
    """Run a pipeline file, or the same content as a dict, and return the run record.

    `device` is one name or a list, and `seed` is a number or "random". Both replace the file's.
    Raises CheckError, InputError or StageError, with the record as its `record`.
    """
    options = RunOptions(
        output=output,
        device=device,
        seed=seed,
        trust_code=trust_code,
        jobs=jobs,
        cache=cache,
        diagnose=diagnose,
        cluster=cluster,
    )
    options = _called(options, "run", {"pipeline": pipeline, "params": params})
    return raise_if_failed(start(pipeline, params, options))


def convert(
    model: PathLike | object,
    to: str | Sequence[str] = "openvino",
    *,
    output: PathLike | None = None,
    validate: bool = True,
    device: DeviceNames | None = None,
    seed: int | str | None = None,
    trust_code: bool = False,
    jobs: int | None = None,
    cache: bool = True,
    diagnose: bool = True,
    cluster: str | None = None,
    **options: Any,
) -> RunRecord:
    """Convert a model, verify it and publish it, and return the run record.

    `options` are those of the flows `load` and `convert`, such as `inputs`, `constants`,
    `example` and `precision`, and `package`. Raises as `run` does.

    `model` is a path, a list of paths or a live model. A live one needs `example`: its inputs, or
    an .npz file.
    """
    settings = RunOptions(
        output=output,
        device=device,
        seed=seed,
        trust_code=trust_code,
        jobs=jobs,
        cache=cache,
        diagnose=diagnose,
        cluster=cluster,
    )
    given = {"model": model, "to": to, "validate": validate, **options}
    settings = _called(settings, "convert", given)
    if not isinstance(model, str | os.PathLike | list | tuple):
        from convpipe.live import conversion

        return conversion.convert(model, to, options, settings, validate=validate)
    document = pipelines.convert(model, to, options, validate=validate)
    return raise_if_failed(start(document, None, settings))


def load(
    path: PathLike, *, device: str = "cpu", trust_code: bool = False, **hints: Any
) -> LoadedModel:
    """Load any model that convpipe knows into this process. `hints` are the `load` flow's.

    A generator's folder gives a `LoadedGenerator`.
    """
    from convpipe.engine.workbench import Workbench

    chosen = Machine().resolve_one(device, "load")
    if is_cuda(chosen):
        os.environ.update(GPU_ENVIRONMENT)
    os.environ.update(NO_TELEMETRY)
    folder = Path(tempfile.mkdtemp(prefix="convpipe-"))
    bench = Workbench(folder, device=chosen, trust_code=trust_code)
    cleanup = weakref.finalize(bench, shutil.rmtree, folder, ignore_errors=True)
    model = bench.run("load", **pipelines.load_arguments(path, {**hints, "bare": True}))
    predict = bench.open(model)
    loaded = LoadedModel(model.signature, predict)
    if isinstance(model, Generator):
        loaded = LoadedGenerator(model.decoding, predict)
    cleanup.detach()  # A runtime may map the files, so they live for as long as the model does.
    weakref.finalize(loaded, shutil.rmtree, folder, ignore_errors=True)
    return loaded


def accelerate(model: object, backend: str = "openvino", *, device: str = "cpu") -> "Accelerated":
    """Wrap a live Keras, tf.Module or torch model as a callable that runs on `backend`.

    The first call converts the model and compares it with the live one, and raises CheckError
    unless that passes. The weights are a snapshot. `.to(device)` changes the device.
    """
    from convpipe.live.accelerated import Accelerated

    return Accelerated(model, backend, device)


def warm() -> AbstractContextManager[None]:
    """Within `with convpipe.warm():`, runs share their worker hosts, which end with the block.

    So a notebook or a test suite imports each framework once. Results are the same as without it.
    """
    from convpipe.engine.workers import shared_hosts

    return shared_hosts.warm()


def _called(options: RunOptions, function: str, arguments: Mapping[str, Any]) -> RunOptions:
    return replace(
        options, command=partial(rerun_command.call, function, {**arguments, **vars(options)})
    )
