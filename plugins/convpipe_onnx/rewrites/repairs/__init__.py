"""The repairs of `onnx.rewrite`, in their order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from convpipe_onnx.rewrites.editing import Node, Value
from convpipe_onnx.rewrites.repairs import resize


@dataclass(frozen=True)
class Repair:
    operators: tuple[str, ...]
    rewrite: Callable[[Node], Value | Sequence[Value] | None]
    """Gives what takes the place of a node's outputs, or None to leave the node."""
    note: str
    """What was done and why. `{}` stands for the operators and their counts."""
    targets: tuple[str, ...] = ("openvino",)


REPAIRS = [
    Repair(
        ("Resize",),
        resize.as_products,
        "Wrote {} as matrix products: OpenVINO ignores antialias.",
    ),
]
