"""Capture a generator's graphs, unless that would bake in a decision of the model's own."""

import contextlib
import dis
import itertools
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal
from unittest import mock

import torch
import transformers

from convpipe import CapturedGenerator, Context, Decoding, UnsupportedError, read_arrays
from convpipe_torch import flat, programs
from convpipe_torch.capture import graphs, places
from convpipe_torch.generators import flat_graphs
from convpipe_torch.generators.artifact import TorchGenerator
from convpipe_torch.generators.flat_graphs import FlatGraph
from convpipe_torch.load import builder
from convpipe_torch.sizes import exporting
from convpipe_torch.sizes.axes import Axes
from convpipe_torch.sizes.source_lines import SourceLine

_LIBRARY = Path(transformers.__file__).parent
_SHORT_CUTS = (_LIBRARY / "masking_utils.py", _LIBRARY / "integrations" / "sdpa_attention.py")
"""These decide only between equal ways to mask and to attend. The check takes each way."""
_LONGEST = 1 << 17


@torch.no_grad()  # type: ignore[untyped-decorator]
def capture(
    ctx: Context, generator: TorchGenerator, form: Literal["trace", "export"]
) -> CapturedGenerator:
    model = builder.build(generator.path, generator.recipe).model
    example = {n: torch.tensor(x) for n, x in read_arrays(generator.path / flat.EXAMPLE).items()}
    try:
        parts = flat_graphs.of_model(model, generator.decoding, example)
        if form == "trace":
            traces = _Traces({name: _traced(graph) for name, graph in parts.items()})
            graphs.save_script(torch.jit.script(traces), ctx.out / "graphs.pt")
        else:
            for name, graph in parts.items():
                program = _exported(graph, generator.decoding)
                torch.export.save(program, ctx.out / f"{name}.pt2")
    except UnsupportedError:
        raise
    except Exception as error:
        way = "Tracing" if form == "trace" else "torch.export"
        raise UnsupportedError(
            f"{way} cannot capture a {type(model).__name__} with its cache: {graphs.gist(error)}"
        ) from error
    ctx.note("Captured by tracing." if form == "trace" else "Captured with torch.export.")
    layouts = {name: graph.layout for name, graph in parts.items()}
    return CapturedGenerator(ctx.out, signature=generator.signature, form=form, graphs=layouts)


class _Traces(torch.nn.Module):  # type: ignore[misc]
    """In one file, the graphs share their weights."""

    def __init__(self, traces: dict[str, Any]) -> None:
        super().__init__()
        for name, trace in traces.items():
            self.add_module(name, trace)


def _traced(graph: FlatGraph) -> Any:
    with (
        warnings.catch_warnings(record=True, action="always") as heard,
        mock.patch.object(torch.autograd.Function, "apply", classmethod(_forward_alone)),
        _hearing_counts() as counts,
    ):
        trace = torch.jit.trace(graph.module, graph.example, check_trace=False)
    warned = (w for w in heard if w.category is torch.jit.TracerWarning)
    lines = [*(SourceLine(w.filename, w.lineno, {}) for w in warned), *counts]
    for line in filter(_may_matter, lines):
        raise UnsupportedError(f"Tracing bakes in what the example gave at {line}")
    return trace


def _forward_alone(function: Any, *args: Any, **options: Any) -> Any:
    """A trace would hold a call into Python, which cannot be saved."""
    takes_context = function.setup_context is torch.autograd.Function.setup_context
    context = [torch.autograd.function.FunctionCtx()] if takes_context else []
    return function.forward(*context, *args, **options)


@contextlib.contextmanager
def _hearing_counts() -> Iterator[list[SourceLine]]:
    """Where a size becomes a plain number, as in `range`. The tracer gives no warning of that."""
    lines: list[SourceLine] = []
    as_index = torch.Tensor.__index__

    def heard(tensor: Any) -> Any:
        caller = sys._getframe(1)
        # Subscripts pass through here as well, and the tracer follows those.
        if "CALL" in dis.opname[caller.f_code.co_code[caller.f_lasti]]:
            lines.append(SourceLine(caller.f_code.co_filename, caller.f_lineno, {}))
        return as_index(tensor)

    with mock.patch.object(torch.Tensor, "__index__", heard):
        yield lines


def _exported(graph: FlatGraph, decoding: Decoding) -> Any:
    program, decisions = exporting.export(graph.module, Axes(graph.example, graph.inputs))
    inputs = zip(graph.inputs, programs.declared_inputs(program), strict=True)
    symbols = {
        axis: {size.node.expr for size in sizes if isinstance(size, torch.SymInt)}
        for axis, sizes in _by_axis(inputs).items()
    }
    for decision in decisions:
        if decision.line and _may_matter(decision.line) and _can_turn(decision, symbols, decoding):
            raise UnsupportedError(
                f"The model takes another path at other lengths, which a graph cannot follow. "
                f"It decides at {decision.line}"
            )
    places.shorten_stack_traces(program)
    return program


def _by_axis(inputs: Any) -> dict[str, list[Any]]:
    sizes: dict[str, list[Any]] = {}
    for spec, tensor in inputs:
        for axis, size in zip(spec.axes, tensor.shape, strict=True):
            if axis:
                sizes.setdefault(axis, []).append(size)
    return sizes


def _can_turn(
    decision: exporting.Decision, symbols: dict[str, set[Any]], decoding: Decoding
) -> bool:
    """Within the context. Sizes of 0 and 1, and the very end, are left to the check."""
    context = decoding.context or _LONGEST
    own_lengths, lengths_read = (
        sorted({2, most // 2 - 1, most - 3})
        for most in (context, decoding.encoder_context or _LONGEST)
    )
    for batch, past, new, read in itertools.product(
        (2, 64), own_lengths, own_lengths, lengths_read
    ):
        sizes = {"batch": batch, "past_sequence": past, "sequence": new}
        sizes["total_sequence"] = past + new
        values = {
            symbol: sizes.get(axis, read)
            for axis, own in symbols.items()
            for symbol in own
            if symbol.is_Symbol
        }
        value = decision.expression.subs(values)
        if past + new < context and not value.free_symbols and value != decision.value:
            return True
    return False


def _may_matter(line: SourceLine) -> bool:
    return Path(line.file) not in _SHORT_CUTS and not line.is_harmless
