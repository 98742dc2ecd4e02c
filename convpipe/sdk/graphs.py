"""A model's graph in terms that no framework owns, from which a check learns what to try."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Operation(NamedTuple):
    """One node. Its kind, operands and attributes are those of ONNX's operator, if it has one."""

    kind: str
    inputs: Sequence[str]
    """A branch or a loop also lists the outer tensors that its body reads."""
    outputs: Sequence[str]
    attributes: Mapping[str, Any]


class Graph(NamedTuple):
    """Operations in the order in which they can run. The inputs have the signature's names."""

    operations: Sequence[Operation]
    constants: Mapping[str, Any]
    """Each stored tensor as an array. For a large one, any array of its shape will do."""
