"""The artifact of a Transformers model that generates. It imports no framework."""

from typing import Any

from convpipe import Generator


class TorchGenerator(Generator):
    """The model's files are in `source/`, and one call of its encoder is in `example.npz`."""

    kind = "torch_generator"

    recipe: dict[str, Any]
    """How to build it again from those files."""
