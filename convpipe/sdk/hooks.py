"""The hooks that a plugin can implement."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pluggy

from convpipe.sdk.backends import Backend
from convpipe.sdk.events import Event
from convpipe.sdk.live_adapters import LiveAdapter
from convpipe.sdk.metrics import Metric
from convpipe.sdk.stages import Stage

hookspec = pluggy.HookspecMarker("convpipe")
hookimpl = pluggy.HookimplMarker("convpipe")


@dataclass(frozen=True, kw_only=True)
class Source:
    """What `convpipe_detect` found: the stage that loads a file, with its arguments."""

    stage: str
    arguments: Mapping[str, Any]
    format: str
    """In words, such as "an ONNX model"."""
    notes: Sequence[str] = ()
    """Choices made on the way, such as which of several files was taken."""


@hookspec
def convpipe_stages() -> Iterable[Stage]:
    """Return the stages and flows that this plugin adds."""
    raise NotImplementedError


@hookspec
def convpipe_backends() -> Iterable[Backend]:
    """Return a backend for each type of model that this plugin can run."""
    raise NotImplementedError


@hookspec
def convpipe_metrics() -> Iterable[Metric]:
    """Return the metrics that this plugin adds to `evaluate` and `optimize`."""
    raise NotImplementedError


@hookspec(firstresult=True)
def convpipe_detect(path: Path) -> Source | None:
    """Recognise a model file or folder by its content, and name the stage that loads it.

    Return None for anything else; the first result wins, and built-in plugins are asked last. It
    runs in the main process, so import no framework and read no more than you must. The user's
    hints reach the stage as the options of the same name, such as `inputs` and `weights`.
    """


@hookspec(firstresult=True)
def convpipe_adapt(model: object) -> LiveAdapter | None:
    """Adapt a live model of this plugin's framework, for `accelerate` and `convert`.

    Return None for anything else; the first result wins. It runs in the caller's process, so look
    in `sys.modules` first, and import no framework that the caller has not.
    """


@hookspec
def convpipe_event(event: Event) -> None:
    """Hear of a run's progress. Called in the main process, for one event at a time."""
