"""The flows that tie all plugins together. They register as any plugin does."""

from convpipe.flows import companions, convert, inspect, load, verify
from convpipe.sdk.hooks import hookimpl
from convpipe.sdk.stages import Stage


@hookimpl
def convpipe_stages() -> list[Stage]:
    return [
        load.load,
        companions.attach,
        inspect.inspect,
        convert.convert,
        verify.verify,
        verify.judge,
    ]
