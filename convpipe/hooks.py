"""The hooks that a plugin can implement."""

from collections.abc import Iterable

import pluggy

from convpipe.backends import Backend
from convpipe.events import Event
from convpipe.stages import Stage

hookspec = pluggy.HookspecMarker("convpipe")
hookimpl = pluggy.HookimplMarker("convpipe")


@hookspec
def convpipe_stages() -> Iterable[Stage]:
    """Return the stages and flows that this plugin adds."""
    raise NotImplementedError


@hookspec
def convpipe_backends() -> Iterable[Backend]:
    """Return a backend for each type of model that this plugin can run."""
    raise NotImplementedError


@hookspec
def convpipe_event(event: Event) -> None:
    """Hear of a run's progress. Called in the main process, for one event at a time."""
