"""Outputs that a graph draws at random, and the flags that leave a model which can be verified."""

import shlex
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from convpipe import Graph, Signature

_CHOICES = ("Multinomial", "Bernoulli")
_NOISE = ("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
_READ_ONLY_A_SHAPE = ("Shape", "Size", "RandomNormalLike", "RandomUniformLike")
_MOST_CUTS = 8


class Draws(NamedTuple):
    """The random operations that reach a model's outputs."""

    kinds: tuple[str, ...]
    sampled: tuple[str, ...] = ()
    """The outputs that they reach. Like the rest, empty if the graph has no names to cut at."""
    steady: tuple[str, ...] = ()
    """The other outputs."""
    ahead: tuple[str, ...] = ()
    """The last tensors that the inputs alone decide, such as probabilities or a mean."""
    noise: tuple[str, ...] = ()

    @property
    def are_certain(self) -> bool:
        """Noise may be switched off, as in a dropout that keeps all. A choice only seems to be."""
        return any(kind in _CHOICES for kind in self.kinds)


def find(graph: Graph, signature: Signature) -> Draws | None:
    outputs = [spec.name for spec in signature.outputs]
    makers = {name: op for op in graph.operations for name in op.outputs}
    known = {*makers, *graph.constants, *(spec.name for spec in signature.inputs)}
    is_named = known.issuperset(outputs)
    needed = set(outputs if is_named else makers)
    for op in reversed(graph.operations):
        if needed.intersection(op.outputs) and op.kind not in _READ_ONLY_A_SHAPE:
            needed.update(filter(None, op.inputs))
    live = [op for op in graph.operations if needed.intersection(op.outputs)]
    draws = [op for op in live if op.kind in (*_CHOICES, *_NOISE)]
    kinds = tuple(sorted({op.kind for op in draws}))
    if not draws or not is_named:
        return Draws(kinds) if draws else None

    random = {name for op in draws for name in op.outputs}
    varying, ahead = {spec.name for spec in signature.inputs}, []
    for op in (op for op in live if op.kind not in _READ_ONLY_A_SHAPE):
        if random.intersection([*op.inputs, *op.outputs]):
            random.update(filter(None, op.outputs))
            ahead += [name for name in op.inputs if name in varying and name in makers]
        elif varying.intersection(op.inputs):
            varying.update(filter(None, op.outputs))
    # The logarithm of a masked choice is infinite, and its probability is not.
    ahead = [makers[name].inputs[0] if makers[name].kind == "Log" else name for name in ahead]
    return Draws(
        kinds,
        sampled=tuple(name for name in outputs if name in random),
        steady=tuple(name for name in outputs if name not in random),
        ahead=tuple(name for name in dict.fromkeys(ahead) if name not in outputs),
        noise=tuple(op.outputs[0] for op in draws if op.kind in _NOISE),
    )


def refusal(draws: Draws) -> str:
    what = _quoted(draws.sampled) or "an output"
    lines = [
        f"The model draws {what} at random, with {' and '.join(draws.kinds)}. "
        "No two runs need agree, so that cannot be verified."
    ]
    if 0 < len(draws.ahead) <= _MOST_CUTS:
        flags = _flags("--output", [*draws.steady, *draws.ahead])
        lines.append(f"To cut ahead of the draw, and draw in your own code: {flags}")
    if 0 < len(draws.noise) <= _MOST_CUTS and not draws.are_certain:
        lines.append(f"To feed the noise as an input: {_flags('--input', draws.noise)}")
    if draws.steady:
        lines.append(f"To leave out what is drawn: {_flags('--output', draws.steady)}")
    if not lines[1:]:
        lines.append(
            "Cut ahead of the draw with --output, or make the model return what it draws from. "
            "If it is in training mode, turn that off with --const."
        )
    return "\n".join(lines)


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names)


def _flags(flag: str, names: Iterable[str]) -> str:
    return " ".join(f"{flag} {shlex.quote(name)}" for name in names)
