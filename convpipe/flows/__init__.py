"""The flows that tie all plugins together. They register as any plugin does."""

from convpipe.flows import converting, loading
from convpipe.hooks import hookimpl
from convpipe.stages import Stage


@hookimpl
def convpipe_stages() -> list[Stage]:
    return [loading.load, loading.inspect, converting.convert]
