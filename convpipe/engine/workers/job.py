"""One call of a stage, as a folder that the main process writes and a worker carries out."""

import contextlib
import faulthandler
import logging
import os
import shutil
import sys
import traceback
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from convpipe.engine.cache.store import Outcome
from convpipe.engine.contexts import RunningStage
from convpipe.engine.settings import Settings
from convpipe.engine.workers.read_log import ReadLog
from convpipe.engine.workers.seeding import seed_everything
from convpipe.errors import StageError, name_of, summarise
from convpipe.files.json_values import plain, read_json, write_json
from convpipe.registry.plugins import Registry, core_folder
from convpipe.sdk.artifacts import Artifact, Model, decode, encode
from convpipe.sdk.parameters import find, swap
from convpipe.sdk.signatures import TensorSpec
from convpipe.sdk.stages import CHANGING_ROLES, Stage, bind, parameters_of
from convpipe.system.devices import is_cuda


def prepare(
    job: Path,
    stage: Stage,
    arguments: dict[str, Any],
    registry: Registry,
    settings: Settings,
    device: str,
    cache: Path,
) -> None:
    (job / "out").mkdir(parents=True)
    dumped = {name: parameters_of(stage)[name].dump(value) for name, value in arguments.items()}
    request = {
        "stage": stage.name,
        "arguments": swap(dumped, Artifact, lambda item: {**encode(item), "path": item.path}),
        "plugins": registry.local_files,
        "settings": asdict(settings),
        "device": device,
        "cache": cache,
    }
    write_json(job / "request.json", plain(request))


def warm_up(job: Path, registry: Registry) -> None:
    """Build the stage's validators in the host, so that each later call finds them ready."""
    with contextlib.suppress(Exception):  # `execute` meets the same fault, and reports it.
        request = read_json(job / "request.json")
        stage = registry.stages[request["stage"]]
        given = (v for n, v in request["arguments"].items() if parameters_of(stage)[n].accepts)
        artifacts = (one for v in given for one in (v if isinstance(v, list) else [v]) if one)
        # A local plugin's type would bring its module into the host, and so into other jobs.
        if all(one["type"].partition(":")[0] in sys.modules for one in artifacts):
            bind(stage, _decoded(stage, request["arguments"]))


def execute(job: Path, registry: Registry, progress: Callable[..., None]) -> None:
    """Run the job in this process, and leave `outcome.json`, `log` and `out/` in its folder."""
    log = os.open(job / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    os.dup2(log, 1)
    os.dup2(log, 2)
    faulthandler.enable()
    request = read_json(job / "request.json")
    with contextlib.suppress(KeyError, OSError):  # A cluster's worker may have no such folder.
        os.chdir(request["folder"])
    settings = Settings(**request["settings"])
    ctx = RunningStage(
        out=job / "out",
        seed=settings.seed,
        device=request["device"],
        trust_code=settings.trust_code,
        registry=registry,
        on_progress=progress,
        cache=Path(request["cache"]),
        sees_one_gpu=is_cuda(request["device"]),
    )
    logging.getLogger("convpipe").setLevel(logging.WARNING)  # A library may quieten the root.
    logging.getLogger("convpipe").addHandler(_Warnings(ctx))
    installed = [plugin for plugin in registry.plugins if plugin.module and not plugin.file]
    built_in = (plugin.package() for plugin in installed if plugin.is_built_in)
    read_log = ReadLog(job / "reads", keyed=[ctx.cache, core_folder(), *built_in])
    try:
        for file in request["plugins"]:
            registry.add_file(Path(file))
        stage = registry.stage(request["stage"])
        arguments = bind(stage, _decoded(stage, request["arguments"]))
        # Every local plugin is loaded, but only those that the call uses can change its result.
        suppliers = registry.suppliers(stage, map(type, find(arguments, Model)))
        read_log.saw_users_code = not all(plugin.is_built_in for plugin in suppliers)
        seed_everything(settings)
        artifact = settle(stage, arguments, stage.function(ctx, **arguments), ctx)
        outcome = Outcome(artifact=encode(artifact), result=plain(ctx.result))
    except BaseException as error:
        traceback.print_exc()
        outcome = Outcome(error=summarise(error), error_type=name_of(error))
    outcome.notes, outcome.warnings = ctx.notes, ctx.warnings
    outcome.dependencies = [str(path) for path in ctx.dependencies]
    if read_log.saw_users_code:
        outcome.reads = asdict(read_log.close([plugin.package() for plugin in installed]))
    write_json(job / "outcome.json", asdict(outcome))
    sys.stdout.flush()
    sys.stderr.flush()


class _Warnings(logging.Handler):
    """A backend has no context, so it warns through the logger `convpipe`."""

    def __init__(self, ctx: RunningStage) -> None:
        super().__init__(logging.WARNING)
        self.ctx = ctx

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()) not in self.ctx.warnings:
            self.ctx.warn(text)


def check_returned(stage: Stage, returned: object) -> Artifact:
    if not isinstance(returned, stage.returns):
        given, wanted = type(returned).__name__, stage.returns.__name__
        raise StageError(f"{stage.name} returned {given}, but its annotation says {wanted}.")
    return returned


def _decoded(stage: Stage, arguments: dict[str, Any]) -> dict[str, Any]:
    def artifacts(value: Any) -> Any:
        if isinstance(value, list):
            return [artifacts(item) for item in value]
        return value and decode(value, Path(value["path"]))

    return {n: artifacts(v) if parameters_of(stage)[n].accepts else v for n, v in arguments.items()}


def settle(
    stage: Stage, arguments: dict[str, Any], returned: object, ctx: RunningStage
) -> Artifact:
    """Make `out` hold the artifact's files, with no link to anything outside it."""
    artifact = check_returned(stage, returned)
    folder = Path(artifact.path).absolute()
    if not folder.is_dir():
        raise StageError(f"{stage.name} must give its artifact a folder: ctx.out, not {folder}.")
    if folder != ctx.out:
        spare = ctx.out.rename(ctx.out.with_name("spare"))
        ctx.out.mkdir()
        ctx.keep(spare / folder.relative_to(ctx.out) if folder.is_relative_to(ctx.out) else folder)
    for link in [path for path in ctx.out.rglob("*") if path.is_symlink()]:
        target = link.resolve(strict=True)
        link.unlink()
        (shutil.copytree if target.is_dir() else shutil.copyfile)(target, link)
    artifact = replace(artifact, path=ctx.out)
    if isinstance(artifact, Model) and isinstance(
        given := arguments.get(stage.subject or ""), Model
    ):
        artifact = _with_companions(artifact, given, ctx)
        if stage.role in CHANGING_ROLES:
            artifact = _with_axis_names(artifact, given)
    if stage.role in CHANGING_ROLES and isinstance(artifact, Model):
        artifact = replace(artifact, converted=True)
    if isinstance(artifact, Model) and type(artifact) is not Model and not artifact.file.exists():
        raise StageError(f"{stage.name} returned {artifact.kind}, but wrote no {artifact.entry}.")
    return decode(encode(artifact), ctx.out)  # Fails here if a field does not fit its annotation.


def _with_companions(made: Model, given: Model, ctx: RunningStage) -> Model:
    """A file that the stage wrote itself takes the place of the given model's."""
    for name in given.companions:
        if not (ctx.out / name).exists():
            ctx.keep(given.path / name, name)
    return replace(made, companions=tuple(sorted({*given.companions, *made.companions})))


def _with_axis_names(made: Model, given: Model) -> Model:
    """Most formats have no place for them, so a converter need not pass them on."""

    def named(specs: tuple[TensorSpec, ...], old: tuple[TensorSpec, ...]) -> tuple[TensorSpec, ...]:
        names = {spec.name: spec.axes for spec in old}
        return tuple(replace(spec, axes=spec.axes or names.get(spec.name, ())) for spec in specs)

    inputs = named(made.signature.inputs, given.signature.inputs)
    outputs = named(made.signature.outputs, given.signature.outputs)
    return replace(made, signature=replace(made.signature, inputs=inputs, outputs=outputs))
