"""PyTorch, Lightning and Hugging Face models."""

from convpipe import Stage, hookimpl


@hookimpl
def convpipe_stages() -> list[Stage]:
    return []
