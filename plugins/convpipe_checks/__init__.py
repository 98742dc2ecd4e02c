"""Checks that need no framework: they see models only through their backends."""

from convpipe import Stage, hookimpl
from convpipe_checks import inference, validation


@hookimpl
def convpipe_stages() -> list[Stage]:
    return [
        validation.validate,
        validation.compare,
        validation.sample,
        validation.infer,
        validation.jitter,
        validation.judge,
        inference.infer,
        inference.replica,
        inference.gather,
    ]
