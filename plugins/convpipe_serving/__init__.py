"""The folders that model servers load. It imports no framework."""

from convpipe import Stage, hookimpl


@hookimpl
def convpipe_stages() -> list[Stage]:
    return []
