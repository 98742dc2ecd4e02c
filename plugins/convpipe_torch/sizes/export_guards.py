"""Tell the guards of an export that matter from those that do not.

A decision of the model's code matters, unless it can only raise. Most guards, though, come from
torch's rules for an operation's strides and sizes, and leave no mark on the graph. One of those
matters only if, where it fails, the model works and a size differs from what the graph takes it
for. That is tried on fake tensors, which hold no data, so it costs the same at any size.
"""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.utils._pytree import tree_leaves
from torch.utils._sympy.printers import PythonPrinter

from convpipe_torch import flat, programs
from convpipe_torch.sizes.axes import Axes, Path, Sizes, holds, value_of
from convpipe_torch.sizes.exporting import Decision

_CANDIDATES = 64


class ExportGuards:
    """The guards of a program, as expressions in the sizes of `axes`."""

    def __init__(self, model: Any, program: Any, axes: Axes) -> None:
        self.model, self.program, self.axes = model, program, axes
        inputs = [x for x in programs.declared_inputs(program) if torch.is_tensor(x)]
        self.declared = [inputs[position].shape[axis] for position, axis in axes.places]
        self.symbols: dict[str, str] = {}
        """What each of torch's symbols stands for."""
        for index, size in enumerate(self.declared):
            if isinstance(size, torch.SymInt) and size.node._expr.is_Symbol:
                self.symbols.setdefault(size.node._expr.name, f"s{index}")
        self.text = functools.cache(self._text)
        self.raises = functools.cache(self._raises)

    def fixed_axes(self) -> list[int]:
        return [index for index, size in enumerate(self.declared) if str(size).isdecimal()]

    def of_decisions(self, decisions: Iterable[Decision]) -> list[str]:
        """The decisions that matter, and can go another way."""
        guards: list[str | None] = []
        for decision in decisions:
            if not (decision.line and decision.line.is_harmless):
                expression, value = decision.expression, decision.value
                if isinstance(value, bool):
                    guards.append(self.text(expression if value else ~expression))
                elif text := self.text(expression):
                    guards.append(f"{text} == {value}")
        return [guard for guard in dict.fromkeys(guards) if guard and self._can_fail(guard)]

    def of_operations(self, decided: Sequence[str], is_right: Callable[[Sizes], bool]) -> list[str]:
        """The other guards that matter: where one fails, the model works but `is_right` denies."""
        dynamic = (size.node.shape_env for size in self.declared if isinstance(size, torch.SymInt))
        made = getattr(next(dynamic, None), "guards", [])
        guards = [text for text in dict.fromkeys(self.text(g.expr) for g in made) if text]
        kept, is_right = list(decided), functools.cache(is_right)
        for guard in guards:
            trials = self.trials(guard, inside=kept, others=guards)
            if not all(self.raises(sizes) or is_right(sizes) for sizes in trials):
                kept.append(guard)
        return kept[len(decided) :]

    def trials(self, guard: str, inside: Sequence[str], others: Sequence[str]) -> Iterator[Sizes]:
        """Sizes that fail a guard, near and far, but meet `inside` and most of the `others`."""

        def failing(path: Path) -> Iterator[Sizes]:
            found = itertools.islice(path.failing(guard), 16 * _CANDIDATES)
            return (s for s in found if self._is_roomy(s) and all(holds(g, s) for g in inside))

        for path in self.axes.paths(guard) if guard not in inside else ():
            if near := list(itertools.islice(failing(path), _CANDIDATES)):
                yield min(near, key=lambda sizes: sum(not holds(g, sizes) for g in others))
                yield from list(itertools.islice(failing(path.in_leaps()), 2))[-1:]

    def has_true_sizes(self, sizes: Sizes) -> bool:
        """Whether each of the graph's tensors has the shape that the graph takes it for."""
        graph = self.program.graph_module
        run = torch.fx.Interpreter(graph, garbage_collect_values=False)
        shapes = dict(zip(self._input_names(), self.axes.shapes(sizes), strict=True))
        try:
            with faking():
                run.run(*(_fake(n, shapes) for n in graph.graph.find_nodes(op="placeholder")))
        except Exception:
            return False
        made = ((node.meta.get("val"), value) for node, value in run.env.items())
        return all(self._same_shapes(*pair, sizes) for pair in made if pair[0] is not None)

    def has_true_outputs(self, sizes: Sizes) -> bool:
        """Whether the model's outputs have the shapes that the graph takes them for."""
        declared = [node.meta["val"] for node in self.program.graph.output_node().args[0]]
        answer = self._fake_answer(sizes)
        return answer is not None and self._same_shapes(declared, answer, sizes)

    def _text(self, expression: Any) -> str | None:
        """None for one that depends on the data, or on no size."""
        names = {symbol.name for symbol in expression.free_symbols}
        if not names or not names <= self.symbols.keys():
            return None
        printed = PythonPrinter().doprint(expression)
        return re.sub(r"\bs\d+\b", lambda match: self.symbols[match[0]], printed)

    def _can_fail(self, guard: str) -> bool:
        # The search may step over the one size that `!=` rules out, but not over all that follow.
        forms = [guard.replace("!=", sign) for sign in ("!=", "<", ">")]
        true = (form for form in dict.fromkeys(forms) if holds(form, self.axes.start))
        return any(
            next(path.failing(form), None) for form in true for path in self.axes.paths(form)
        )

    @functools.cached_property
    def _inner_sizes(self) -> list[str]:
        values = tree_leaves([node.meta.get("val") for node in self.program.graph.nodes])
        sizes = (n for x in values if torch.is_tensor(x) for n in x.shape)
        texts = {self.text(n.node.expr) for n in sizes if isinstance(n, torch.SymInt)}
        return [text for text in texts if text and value_of(text, self.axes.start) >= 2]

    def _is_roomy(self, sizes: Sizes) -> bool:
        """Whether no tensor shrinks to a size of 1, which every rule for strides treats apart."""
        return all((value_of(text, sizes) or 0) >= 2 for text in self._inner_sizes)

    def _raises(self, sizes: Sizes) -> bool:
        return self._fake_answer(sizes) is None and self._takes_fakes

    @functools.cached_property
    def _takes_fakes(self) -> bool:
        return self._fake_answer(self.axes.start) is not None

    def _fake_answer(self, sizes: Sizes) -> list[Any] | None:
        pairs = zip(self.axes.example, self.axes.shapes(sizes), strict=True)
        with contextlib.suppress(Exception), _attributes_kept(self.model), faking():
            return list(flat.run(self.model, [torch.empty(s, dtype=x.dtype) for x, s in pairs]))
        return None

    def _input_names(self) -> list[str]:
        names = self.program.graph_signature.user_inputs
        pairs = zip(names, programs.declared_inputs(self.program), strict=True)
        return [name for name, x in pairs if torch.is_tensor(x)]

    def _same_shapes(self, declared: Any, made: Any, sizes: Sizes) -> bool:
        def is_same(size: Any, actual: Any) -> bool:
            if isinstance(size, torch.SymInt) and not size.node.expr.is_number:
                text = self.text(size.node.expr)
                return text is None or (isinstance(actual, int) and value_of(text, sizes) == actual)
            return isinstance(actual, int) and int(size) == actual

        ours, theirs = ([x for x in tree_leaves(v) if torch.is_tensor(x)] for v in (declared, made))
        return len(ours) == len(theirs) and all(
            x.ndim == y.ndim and all(map(is_same, x.shape, y.shape))
            for x, y in zip(ours, theirs, strict=True)
        )


def _fake(node: Any, shapes: dict[str, list[int]]) -> Any:
    value = node.meta.get("val")
    if not torch.is_tensor(value):
        return value
    return torch.empty(shapes.get(node.name, value.shape), dtype=value.dtype)


@contextlib.contextmanager
def faking() -> Iterator[None]:
    """Within the context, tensors have shapes but no data."""
    mode = FakeTensorMode(allow_non_fake_inputs=True, shape_env=ShapeEnv(), static_shapes=True)
    with torch.no_grad(), flat.quietly(), mode:
        yield


@contextlib.contextmanager
def _attributes_kept(model: Any) -> Iterator[None]:
    """A model may keep what it computes, such as a table of positions. It must keep no fakes."""
    own = [vars(module) for module in model.modules()]
    inner = [value for names in own for value in names.values() if type(value) is dict]
    saved = [(names, dict(names)) for names in (*own, *inner)]
    try:
        yield
    finally:
        for names, before in saved:
            names.update(before)
            for name in names.keys() - before.keys():
                del names[name]
