"""Start a run. The commands, the Python API and live models all come through here."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

from convpipe.errors import BY_NAME, STOPPED, InputError
from convpipe.files.paths import expand_home
from convpipe.registry.plugins import Registry
from convpipe.sdk.events import Listener, RunRecord
from convpipe.system import seeds, stop_signals
from convpipe.system.devices import DeviceNames, Machine

PathLike: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The flags that every command that runs something shares."""

    output: PathLike | None = None
    device: DeviceNames | None = None
    seed: int | str | None = None
    trust_code: bool = False
    jobs: int | None = None
    cache: bool = True
    diagnose: bool = True
    cluster: str | None = None
    command: Callable[[int], str] | None = None
    """From the seed that the run gets, the command that repeats it."""

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"The number of jobs must be at least 1, not {self.jobs}.")


@stop_signals.handled()
def start(
    source: PathLike | Mapping[str, Any],
    params: Mapping[str, Any] | None,
    options: RunOptions,
    listeners: Sequence[Listener] = (),
    registry: Registry | None = None,
) -> RunRecord:
    # Imported here, so that plugins and workers can import convpipe without the engine.
    from convpipe.engine.placement import Placement
    from convpipe.engine.settings import Settings
    from convpipe.pipeline.dag import Pipeline
    from convpipe.pipeline.reader import load

    registry = registry or Registry()
    file_or_dict = source if isinstance(source, Mapping) else expand_home(source)
    try:
        with stop_signals.stoppable():
            pipeline = load(file_or_dict, registry, params, to_run=True)
    except stop_signals.Stopped:  # An earlier run's record and report must not stand for this one.
        name = source.get("name", "pipeline") if isinstance(source, Mapping) else Path(source).stem
        pipeline = Pipeline(name=str(name), nodes={})
    pipeline = pipeline if options.diagnose else replace(pipeline, diagnose=False)
    machine, seed = Machine(), seeds.override(options.seed)
    said: list[str] = []
    names = pipeline.device if options.device is None else options.device
    devices = machine.resolve(names, said.append)
    settings = Settings(
        seed=seeds.number(pipeline.seed) if seed is None else seed,
        deterministic=pipeline.deterministic,
        trust_code=options.trust_code,
    )
    from convpipe.engine.runner import execute  # Later still, so that a mistake is told sooner.

    return execute(
        pipeline,
        registry,
        settings,
        Placement(machine, devices, tuple(said)),
        output=None if options.output is None else Path(options.output),
        jobs=options.jobs,
        cache=options.cache,
        cluster=options.cluster,
        listeners=listeners,
        command=options.command(settings.seed) if options.command else "",
    )


def raise_if_failed(record: RunRecord) -> RunRecord:
    if record["exit_status"] in STOPPED:
        raise KeyboardInterrupt
    for kind in BY_NAME.values():
        if kind.exit_status == record["exit_status"]:
            error = kind("\n".join(record["errors"]))
            error.record = record
            raise error
    return record
