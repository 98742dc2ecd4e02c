"""Compare the graph for open sizes with what the model's code does at given sizes."""

import enum
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import tensorflow as tf

from convpipe import Tensors, TensorSpec
from convpipe_tensorflow.graph import functions, sessions
from convpipe_tensorflow.graph.analysis import Shapes, declared_shape, is_weight
from convpipe_tensorflow.graph.graph import Graph, Node, data_inputs, output_types
from convpipe_tensorflow.interface import signatures
from convpipe_tensorflow.load.traced_functions import Named, as_graph

Axis = tuple[str, int]
Sizes = Mapping[Axis, int]
Trace = Callable[[Named, Sequence[TensorSpec]], Any]

_MAY_KEEP_THE_SIZE = (
    *("Slice", "StridedSlice", "Split", "Gather", "Pad", "MirrorPad", "Concat", "Tile", "TopK"),
    *("Resize", "ScaleAndTranslate", "CropAndResize", "AvgPool", "MaxPool"),
)
"""With `min(size, 128)` as their argument, these do nothing until the size passes 128."""
_LARGEST_TENSOR, _ALL_TENSORS, _LOOP_STEPS = 2**24, 2**29, 2**13
"""The most that a trial run may take."""
_TOLERANCE = 1e-5
"""Both graphs run in TensorFlow, on the same weights."""


class Outcome(enum.Enum):
    SAME = enum.auto()
    DIFFERENT = enum.auto()
    REJECTED = enum.auto()
    """The model's own code does not take these sizes."""


@dataclass(frozen=True)
class Structure:
    """What the two graphs are like at some sizes. It changes where the code decides otherwise."""

    operations: Hashable
    factors: Hashable
    """The scalars that enter the arithmetic, such as a division by the length."""


@dataclass(frozen=True)
class _Probe:
    structure: Structure
    constants: int
    overflows: bool
    """Whether a tensor is too large for arithmetic on shapes, which is in 32 bits."""
    is_affordable: bool


class _TooLongError(Exception):
    pass


def _limited(call: Named, limit: int) -> Named:
    """Stop a Python loop over a long input early. A device function sees each new operation."""
    made = 0

    def count(operation: Any) -> Any:
        nonlocal made
        if (made := made + 1) > limit:
            raise _TooLongError(_TooLongError.__name__)
        return operation.device

    def counted(inputs: Mapping[str, Any]) -> dict[str, Any]:
        with tf.compat.v1.get_default_graph().device(count):
            return call(inputs)

    return counted


class Comparison:
    """Traces at each size that it is asked about, but runs only once for each new structure."""

    def __init__(self, call: Named, specs: Sequence[TensorSpec], trace: Trace, export: Any) -> None:
        self._call, self._specs, self._trace = call, specs, trace
        self._export, self._values = _flat(export, specs)
        whole = export.graph.as_graph_def()
        nodes = len(whole.node) + sum(len(f.node_def) for f in whole.library.function)
        self._limit = 3 * nodes + 500
        self._probes: dict[Hashable, _Probe | Outcome] = {}
        self._outcomes: dict[Structure, Outcome] = {}
        self._latest: tuple[Sizes, Graph, dict[str, Any]] | None = None

    def structure(self, sizes: Sizes) -> Structure | Outcome:
        probe = self._probe(sizes)
        return probe if isinstance(probe, Outcome) else probe.structure

    def constants(self, sizes: Sizes) -> int:
        """How many elements the constants have, which NumPy may have made for these sizes."""
        probe = self._probe(sizes)
        return 0 if isinstance(probe, Outcome) else probe.constants

    def outcome(self, sizes: Sizes) -> Outcome:
        if isinstance(probe := self._probe(sizes), Outcome):
            return probe
        if (structure := probe.structure) in self._outcomes:
            return self._outcomes[structure]
        if probe.overflows:
            return Outcome.REJECTED
        if not probe.is_affordable:
            alike = [o for s, o in self._outcomes.items() if s.operations == structure.operations]
            # Factors that have followed the size in both graphs so far will go on doing so.
            follows = len(alike) > 1 and set(alike) == {Outcome.SAME}
            return Outcome.SAME if follows else Outcome.DIFFERENT
        if (outcome := self._run(sizes)) is not Outcome.REJECTED:
            self._outcomes[structure] = outcome
        return outcome

    def _probe(self, sizes: Sizes) -> _Probe | Outcome:
        if (key := frozenset(sizes.items())) not in self._probes:
            try:
                self._probes[key] = self._examine(sizes)
            except Exception as error:  # The user's code may raise anything, and Keras wraps it.
                is_long = _TooLongError.__name__ in str(error)
                self._probes[key] = Outcome.DIFFERENT if is_long else Outcome.REJECTED
        return self._probes[key]

    def _examine(self, sizes: Sizes) -> _Probe | Outcome:
        own, export = self._traced(sizes)[0], self._export.copy()
        for spec in self._sized(sizes):
            signatures.set_shape(export, export.feeds[spec.name], spec.shape)
        pairs = [(own, Shapes(own))]
        overflows = max(_elements(*pairs[0])) >= 2**31
        try:
            pairs.append((export, Shapes(export)))
        except (ValueError, tf.errors.OpError):
            return Outcome.REJECTED if overflows else Outcome.DIFFERENT
        elements = [count for pair in pairs for count in _elements(*pair)]
        loops = any(graph.having("While", "StatelessWhile") for graph, _ in pairs)
        return _Probe(
            Structure(tuple(_operations(*pair) for pair in pairs), _factors(own)),
            constants=sum(declared_shape(node).num_elements() for node in own.having("Const")),
            overflows=overflows,
            is_affordable=max(elements) <= _LARGEST_TENSOR
            and sum(elements) <= _ALL_TENSORS
            and not (loops and max(sizes.values()) > _LOOP_STEPS),
        )

    def _traced(self, sizes: Sizes) -> tuple[Graph, dict[str, Any]]:
        if self._latest is None or self._latest[0] != sizes:
            specs = self._sized(sizes)
            self._latest = (
                sizes,
                *_flat(self._trace(_limited(self._call, self._limit), specs), specs),
            )
        return self._latest[1:]

    def _sized(self, sizes: Sizes) -> list[TensorSpec]:
        def shape(spec: TensorSpec) -> tuple[int | None, ...]:
            return tuple(sizes.get((spec.name, i), n) for i, n in enumerate(spec.shape or ()))

        return [replace(spec, shape=shape(spec)) for spec in self._specs]

    def _run(self, sizes: Sizes) -> Outcome:
        rng = np.random.default_rng(0)
        inputs = {spec.name: _noise(spec, rng) for spec in self._sized(sizes)}
        try:
            wanted = _answers(*self._traced(sizes), inputs)
        except ValueError:
            return Outcome.REJECTED
        try:
            given = _answers(self._export, self._values, inputs)
        except ValueError:
            return Outcome.DIFFERENT
        is_same = all(name in given and _are_close(given[name], x) for name, x in wanted.items())
        return Outcome.SAME if is_same else Outcome.DIFFERENT


def _flat(function: Any, specs: Sequence[TensorSpec]) -> tuple[Graph, dict[str, Any]]:
    graph, values = as_graph(function, specs)
    return functions.inlined(graph), values


def _elements(graph: Graph, shapes: Shapes) -> list[int]:
    computed = (node for node in graph.nodes.values() if output_types(node) and not is_weight(node))
    return [
        math.prod(size or 1 for size in shapes[node.name] or ())
        for node in computed
        if node.op != "ReadVariableOp"
    ]


def _operations(graph: Graph, shapes: Shapes) -> Hashable:
    """How often each operation occurs, with its settings and the axes that it resizes."""

    def resized(node: Node) -> tuple[bool, ...]:
        if not node.op.startswith(_MAY_KEEP_THE_SIZE) or graph.nodes.get(node.name) != node:
            return ()
        source = data_inputs(node)[node.op == "Split"]
        pairs = zip(shapes[source] or (), shapes[node.name] or (), strict=False)
        return tuple(None not in pair and pair[0] != pair[1] for pair in pairs)

    def settings(node: Node) -> Hashable:
        public = sorted(key for key in node.attr if not key.startswith("_"))
        return tuple((node.attr[k].i, node.attr[k].f, *node.attr[k].list.i) for k in public)

    found = Counter((node.op, settings(node), resized(node)) for node in graph.all_nodes())
    return frozenset(found.items())


def _factors(graph: Graph) -> Hashable:
    takers = defaultdict(set)
    for node in (nodes := graph.all_nodes()):
        for name in node.input:
            takers[name.partition(":")[0]].add(node.op)
    values = [
        tf.make_ndarray(node.attr["value"].tensor).tobytes()
        for node in nodes
        if node.op == "Const"
        and declared_shape(node).num_elements() == 1
        and (tf.as_dtype(node.attr["dtype"].type).is_floating or "Cast" in takers[node.name])
    ]
    return tuple(sorted(values))


def _noise(spec: TensorSpec, rng: np.random.Generator) -> Any:
    shape: Any = spec.shape
    if spec.dtype == "string":
        return np.full(shape, b"a", object)
    if tf.as_dtype(spec.dtype).is_floating:
        return rng.standard_normal(shape, "float32").astype(spec.dtype)
    low, high = spec.bounds or (0, 1)
    return rng.integers(low, high + 1, shape).astype(spec.dtype)


def _answers(graph: Graph, values: dict[str, Any], inputs: Tensors) -> Tensors:
    """The outputs, and what lies behind discrete or saturated ones, which may agree by chance."""
    graph = graph.copy()
    behind = sessions.logit_tensors(graph) | sessions.score_tensors(graph)
    graph.fetches |= {f"behind:{name}": tensor for name, tensor in behind.items()}
    return sessions.open_graph(graph, sessions.assignments(graph, values), {})(inputs)


def _are_close(given: Any, wanted: Any) -> bool:
    given, wanted = np.asarray(given), np.asarray(wanted)
    if given.shape != wanted.shape or wanted.dtype.kind != "f":
        return bool(np.array_equal(given, wanted))
    scale = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
    limit = max(_TOLERANCE, 4 * float(np.finfo(wanted.dtype).eps)) * scale
    return bool(np.allclose(given, wanted, rtol=0, atol=limit, equal_nan=True))
