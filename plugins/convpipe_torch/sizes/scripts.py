"""The sizes at which a TorchScript graph and its converted form would part."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from convpipe import UnsupportedError
from convpipe_torch import flat
from convpipe_torch.operations import OperationWatcher
from convpipe_torch.sizes.axes import LIMIT, Axes, Sizes
from convpipe_torch.sizes.export_guards import faking

_SPLITS = ("split", "unbind")
_ROUNDINGS = ("aten::Int", "aten::floor", "aten::ceil", "aten::round")
_FACTORS = (4, 64, 4096, 1 << 18)


def demand_exact_sizes(script: Any, axes: Axes) -> None:
    """Python rounds `int(height * scale)` from a float64, and converters from a float32."""
    if not any(axis for _, axis in axes.places):
        return
    graph = script.inlined_graph  # Its nodes last only as long as it does.
    for node in (n for kind in _ROUNDINGS for n in graph.findAllNodes(kind)):
        operand = node.inputsAt(0)
        is_own = str(Path(torch.__file__).parent) not in node.sourceRange()
        if is_own and _is_float(operand) and not _is_exact(operand) and _reads_a_size(operand):
            raise UnsupportedError(
                "The model rounds a size that it computed in floats, and a converted model would "
                "be off by one for some sizes. Compute it with // on whole numbers."
            )


def guards_of(model: Any, script: Any, axes: Axes) -> Iterator[str]:
    """A traced split has a fixed number of parts. torch checks that, but converters do not."""
    graph = script.inlined_graph
    # A graph with a loop is no trace, and would take for ever at large sizes.
    unpacked = [] if graph.findAllNodes("prim::Loop") else graph.findAllNodes("prim::ListUnpack")
    if not any(n.input().node().kind().removeprefix("aten::") in _SPLITS for n in unpacked):
        return
    usual = _parts(model, axes, axes.start)[0]

    def holds(group: Sequence[int], size: int) -> bool:
        counts, ran = _parts(model, axes, axes.moved(group, size))
        return ran or all(a == b for a, b in zip(counts, usual, strict=False))

    for group in axes.alike():
        own = axes.start[group[0]]
        larger = [own * n for n in _FACTORS if axes.elements(axes.moved(group, own * n)) <= LIMIT]
        for sign, far in (("<=", larger), (">=", [1])):
            inside, outside = own, next((n for n in far if not holds(group, n)), 0)
            while outside and abs(outside - inside) > 1:
                middle = (inside + outside) // 2
                inside, outside = (middle, outside) if holds(group, middle) else (inside, middle)
            yield from (f"s{index} {sign} {inside}" for index in group if outside)


def _parts(model: Any, axes: Axes, sizes: Sizes) -> tuple[list[int], bool]:
    """The number of parts of each split as far as the model gets, and whether it got through."""
    counts: list[int] = []

    def step(name: str, given: list[Any], made: list[Any]) -> None:
        if name in _SPLITS:
            counts.append(len(made))

    pairs = zip(axes.example, axes.shapes(sizes), strict=True)
    with contextlib.suppress(Exception), faking(), torch.jit.optimized_execution(False):
        inputs = [torch.empty(shape, dtype=x.dtype) for x, shape in pairs]
        with OperationWatcher(step):
            flat.run(model, inputs)
        return counts, True
    return counts, False


def _is_float(value: Any) -> bool:
    return bool(value.type().kind() == "FloatType")


def _is_exact(value: Any) -> bool:
    """A quotient of whole numbers rounds alike in both, and so does a half or a quarter of one."""
    node = value.node()
    factors = [operand.toIValue() for operand in node.inputs() if _is_float(operand)]
    is_plain = all(factor is not None and (factor * 16).is_integer() for factor in factors)
    return is_plain and node.kind() in ("aten::div", "aten::mul", "aten::Float")


def _reads_a_size(value: Any) -> bool:
    node = value.node()
    if node.kind() in ("aten::size", "aten::len", "aten::numel", "prim::If", "prim::Loop"):
        return True
    return any(_reads_a_size(v) for v in node.inputs() if v.type().kind() != "TensorType")
