"""What a Dask worker does for a run: it keeps ordinary workers, as the main process would."""

import contextlib
import getpass
import glob
import itertools
import os
import platform
import tempfile
import threading
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from convpipe.engine.cache import digests
from convpipe.engine.placement import WorkerDevice
from convpipe.engine.settings import Settings
from convpipe.engine.workers.local import LocalPool
from convpipe.engine.workers.pool import Job, TimedOut
from convpipe.errors import ConvpipeError
from convpipe.files.json_values import read_json, write_json
from convpipe.files.user_code import with_local_imports
from convpipe.registry.plugins import Registry, core_code
from convpipe.system import libraries

_MANY = 1024
_RUNS: dict[Path, tuple[LocalPool, dict[str, str]]] = {}
_LOCK = threading.Lock()


@dataclass(frozen=True, kw_only=True)
class Order:
    job: str
    imports: list[str]
    device: str
    settings: dict[str, Any]
    alone: bool
    memory: int
    timeout: float | None
    folder: str
    """The main process's working directory."""
    plugins: dict[str, str]
    """The copy of each local plugin."""
    versions: dict[str, str]


def survey(modules: Sequence[str], paths: Sequence[str]) -> dict[str, Any]:
    """A plugin's version includes a digest of its code, since the cache keys do."""

    def stamped(version: str, files: list[Path]) -> str:
        code = digests.of_value([(file.name, digests.of_file(file)) for file in files])
        return f"{version} ({code[:8]})"

    own = stamped(libraries.version("convpipe"), core_code())
    plugins = {
        f"plugin {p.name}": stamped(p.version, p.code()) for p in Registry().plugins if p.module
    }
    found = {name: libraries.version(name) for name in modules if libraries.installed(name)}
    python = ".".join(platform.python_version_tuple()[:2])
    return {
        "versions": {"python": python, "convpipe": own, **plugins, **found},
        "unseen": [path for path in paths if not Path(path).exists()],
        "host": platform.node(),
        "cpu": libraries.cpu(),
    }


def differences(wanted: Mapping[str, str], found: Mapping[str, str]) -> list[str]:
    own = {name: f"{name} {version}" for name, version in found.items()}
    return [
        f"has {own.get(name, f'no {name}')}, but this machine has {version}."
        for name, version in wanted.items()
        if found.get(name) != version
    ]


def run(fields: dict[str, Any]) -> dict[str, Any]:
    from distributed import get_worker

    order, dask_worker = Order(**fields), get_worker()
    job = Path(order.job)
    if not job.is_dir():
        return {"error": f"{platform.node()} does not see {job}."}
    workers, known = _workers_for(job.parent, order)
    # It may have joined since the run began.
    known |= {
        n: libraries.version(n)
        for n in order.versions.keys() - known
        if n.isidentifier() and libraries.installed(n)
    }
    if faults := differences(order.versions, known):
        return {"error": f"{platform.node()} {faults[0]}"}
    # A worker that was given up for lost may still be writing to its own attempt.
    (attempt := job / f"attempt-{uuid.uuid4().hex[:8]}" / "out").mkdir(parents=True)
    request = read_json(job / "request.json")
    request["plugins"] = [_visible(plugin, order.plugins[plugin]) for plugin in request["plugins"]]
    write_json(attempt.parent / "request.json", {**request, "folder": order.folder})
    attempted = Job(
        folder=attempt.parent,
        imports=order.imports,
        place=WorkerDevice(order.device),
        alone=order.alone,
        memory=order.memory,
        starting=lambda: order.timeout,
        progress=lambda *counts: dask_worker.log_event(job.parent.name, [job.name, *counts]),
    )
    status: int | None
    try:
        with _share_of_the_host(alone=order.alone):
            status = workers.run(attempted)
    except TimedOut:
        status = None
    except ConvpipeError as error:
        return {"error": str(error)}
    return {"attempt": str(attempt.parent), "status": status}


def stop(scratch: str) -> None:
    with _LOCK:
        held = _RUNS.pop(Path(scratch), None)
    if held:
        held[0].close()


def _workers_for(scratch: Path, order: Order) -> tuple[LocalPool, dict[str, str]]:
    with _LOCK:
        if scratch not in _RUNS:
            # Dask counts the calls.
            workers = LocalPool(Settings(**order.settings), _MANY, _set_by_the_nanny())
            _RUNS[scratch] = (workers, survey([], [])["versions"])
            threading.Thread(target=_stop_with_the_run, args=(scratch,), daemon=True).start()
        return _RUNS[scratch]


def _set_by_the_nanny() -> set[str]:
    """Dask's defaults, such as OMP_NUM_THREADS=1, which would time a model on one thread.

    What the user has set stays: in Dask's config, or for the nanny, which is this process's parent.
    """
    import dask.config
    import psutil  # type: ignore[import-untyped]
    from distributed import get_worker

    if not get_worker().nanny:
        return set()
    defaults = dask.config.merge(*dask.config.defaults)["distributed"]["nanny"]["pre-spawn-environ"]
    found = {name for name, value in defaults.items() if os.environ.get(name) == str(value)}
    with contextlib.suppress(psutil.Error):
        found -= psutil.Process(os.getppid()).environ().keys()  # As it was started.
    return found


def _stop_with_the_run(scratch: Path) -> None:
    """The main process holds this lease for as long as it lives."""
    lease = scratch.with_suffix(".lease")
    while scratch in _RUNS and lease.exists():
        with contextlib.suppress(Timeout, OSError), FileLock(lease).acquire(timeout=0):
            break
        time.sleep(1)
    stop(str(scratch))


def _visible(plugin: str, copy: str) -> str:
    """The original if it is the same here, since it may read files beside it."""
    with contextlib.suppress(ConvpipeError, OSError):
        ours, theirs = (
            [*map(digests.of_file, with_local_imports(Path(p)))] for p in (plugin, copy)
        )
        if ours == theirs:
            return plugin
    return copy


@contextlib.contextmanager
def _share_of_the_host(*, alone: bool) -> Iterator[None]:
    """A host may have several Dask workers. Each call there goes through a door and takes a seat.

    One that runs alone keeps the door shut, and waits until every seat is free.
    """
    folder, stem = Path(tempfile.gettempdir()), f"convpipe-{getpass.getuser()}"
    with contextlib.ExitStack() as stack:
        door = stack.enter_context(contextlib.ExitStack())
        door.enter_context(FileLock(folder / f"{stem}.door"))
        if alone:
            for seat in folder.glob(f"{glob.escape(stem)}.seat-*"):
                stack.enter_context(FileLock(seat))
        else:
            for number in itertools.count():
                with contextlib.suppress(Timeout):
                    stack.enter_context(FileLock(folder / f"{stem}.seat-{number}", timeout=0))
                    break
            door.close()
        yield
