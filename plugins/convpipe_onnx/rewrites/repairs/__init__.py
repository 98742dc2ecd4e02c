"""The repairs of `onnx.rewrite`, in their order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from convpipe_onnx.rewrites.classical import operators
from convpipe_onnx.rewrites.editing import Node, Value
from convpipe_onnx.rewrites.repairs import (
    arithmetic,
    borders,
    definitions,
    fourier,
    grid_sample,
    optionals,
    ranks,
    recurrent,
    resize,
    scan,
    sequences,
)


@dataclass(frozen=True)
class Repair:
    operators: tuple[str, ...]
    rewrite: Callable[[Node], Value | Sequence[Value] | None]
    """Gives what takes the place of a node's outputs, or None to leave the node."""
    note: str
    """What was done and why. `{}` stands for the operators and their counts."""
    targets: tuple[str, ...] = ("openvino",)


@dataclass(frozen=True)
class GraphRepair:
    """A repair that removes its operators from a whole graph at once."""

    operators: tuple[str, ...]
    rewrite: Callable[[Any], None]
    note: str
    targets: tuple[str, ...] = ("openvino",)


_BOTH = ("openvino", "onnx")
_PLAINER = "Wrote {} with plainer operators: "

REPAIRS: list[Repair | GraphRepair] = [
    Repair(
        definitions.RECENT_OPERATORS,
        definitions.for_openvino,
        "Replaced {} with the standard's definition, which OpenVINO may lack or predate.",
    ),
    Repair(
        definitions.OPERATORS,
        definitions.for_onnx_runtime,
        "Replaced {} with the standard's definition, since ONNX Runtime has no kernel.",
        targets=("onnx",),
    ),
    Repair(
        ("OptionalHasElement", "OptionalGetElement"),
        optionals.resolved,
        "Resolved {}: OpenVINO has no optional values.",
    ),
    Repair(("If",), ranks.constant_if, "Folded {}, whose condition is constant."),
    Repair(
        ("If",),
        ranks.uneven_if,
        "Kept one branch of {}, since the two differ in rank. The model raises an error for sizes "
        "that would take the other.",
    ),
    Repair(
        ("Squeeze",),
        ranks.bare_squeeze,
        "Gave {} a fixed rank: without axes, that depends on the sizes. A length of 1 that it "
        "would have dropped raises an error.",
    ),
    GraphRepair(
        sequences.OPERATORS,
        sequences.as_tensors,
        "Wrote {} on plain tensors: OpenVINO has no sequences.",
    ),
    Repair(
        ("Scan",),
        scan.as_loop,
        "Wrote {} as a Loop: OpenVINO converts only the simplest scans.",
    ),
    Repair(
        ("LSTM", "GRU", "RNN"),
        recurrent.without_lengths,
        "Masked the padding around {}: OpenVINO mishandles sequence_lens at dynamic shapes.",
    ),
    Repair(
        tuple(operators.REWRITES),
        operators.as_tensor_operations,
        "Wrote {} as plain tensor operations: OpenVINO lacks the operators of ai.onnx.ml.",
    ),
    Repair(
        ("Resize",),
        resize.as_products,
        _PLAINER + "OpenVINO lacks antialias, and some rules for coordinates and borders.",
    ),
    Repair(("GridSample",), grid_sample.as_gathers, _PLAINER + "OpenVINO samples only images."),
    Repair(
        ("Pad",),
        borders.gathered_padding,
        _PLAINER + "OpenVINO neither wraps nor fills with a computed value.",
    ),
    Repair(
        ("MaxPool", "AveragePool"),
        borders.floored_pooling,
        "Padded {} in place of ceil_mode, with which OpenVINO can make one window too many.",
    ),
    Repair(
        ("DFT",),
        fourier.as_complex,
        "Made {} complex and along axis 1: OpenVINO gets the others wrong.",
    ),
    Repair(("Det",), arithmetic.determinant, _PLAINER + "OpenVINO lacks it."),
    Repair(("CumProd",), arithmetic.cumulative_product, _PLAINER + "OpenVINO lacks it."),
    Repair(("Mod",), arithmetic.floored_remainder, _PLAINER + "OpenVINO floors only integers."),
    Repair(
        ("BitShift",), arithmetic.bounded_shift, "Bounded {}: OpenVINO wraps a long shift around."
    ),
    Repair(
        ("LpNormalization",),
        arithmetic.exact_normalization,
        _PLAINER + "OpenVINO adds an epsilon, which shrinks small vectors.",
    ),
    Repair(
        ("ReduceMax",), arithmetic.infinite_maximum, "Let {} give -inf, as OpenVINO's does not."
    ),
    Repair(("Log1p",), arithmetic.log1p, _PLAINER + "it is newer than the runtime.", _BOTH),
    Repair(("Expm1",), arithmetic.expm1, _PLAINER + "it is newer than the runtime.", _BOTH),
    Repair(
        ("ScatterElements", "ScatterND"),
        arithmetic.scattered_mean,
        "Wrote the mean of {} as a sum over a count: it is newer than the runtime.",
        _BOTH,
    ),
]
