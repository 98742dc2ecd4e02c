"""Run a live torch model, and export it: as .pt2 by torch.export, or as TorchScript by tracing."""

import contextlib
import hashlib
import inspect
import io
import logging
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from convpipe import InputError, LiveExport, Tensors, TensorSpec, UnsupportedError
from convpipe_torch.capture import branches, size_probes
from convpipe_torch.flat import Call, Flat, clones
from convpipe_torch.load import examples

Function = Callable[[Mapping[str, Any]], dict[str, Any]]


def adapt(model: Any) -> "Adapter | None":
    if not isinstance(model, torch.nn.Module):
        return None
    if isinstance(model, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return adapt(model.module)
    return adapt(model._orig_mod) if hasattr(model, "_orig_mod") else Adapter(model)


class Adapter:
    routes: Sequence[str] = ("torch.export", "tracing", "scripting")
    input_names: Any = None

    def __init__(self, model: Any) -> None:
        self.model = model
        self.parameters: Sequence[str] = examples.parameters_of(model).names
        if any(not t.is_cpu for t in self._state()):
            raise InputError("The model's weights are not on the CPU. Pass model.cpu().")

    def is_tensor(self, value: Any) -> bool:
        return isinstance(value, torch.Tensor) and value.layout == torch.strided

    def to_numpy(self, tensor: Any) -> Any:
        try:
            return tensor.numpy()  # Several times as quick as with `force`.
        except (TypeError, RuntimeError):
            pass
        try:
            return tensor.numpy(force=True)
        except TypeError as error:
            raise InputError(
                f"A tensor of {tensor.dtype} cannot be passed. Call .float() on it and the model."
            ) from error

    def from_numpy(self, array: Any) -> Any:
        tensor = torch.from_numpy(array)
        # torch.export cannot save an empty constant, but it can save the operation that makes one.
        return tensor if array.size else torch.zeros(array.shape, dtype=tensor.dtype)

    def call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        with self._inferring():
            return self.model(*args, **kwargs)

    def weights(self) -> list[Any]:
        return [_bytes(tensor).copy() for tensor in self._state()]

    def restore(self, weights: Sequence[Any]) -> None:
        for tensor, saved in zip(self._state(), weights, strict=True):
            if saved.size == tensor.nbytes and saved.size:
                tensor.data.copy_(torch.from_numpy(saved).view(tensor.dtype).view(tensor.shape))

    def export(
        self, route: str, function: Function, inputs: Sequence[TensorSpec], example: Tensors
    ) -> LiveExport:
        tensors = tuple(_at_least_two(torch.tensor(example[s.name]), s) for s in inputs)
        flat = _flat_module(function, [spec.name for spec in inputs])
        with self._inferring(), _unfused(), _quietly() as caught:
            if route == "torch.export":
                flat.model = self.model
                return _exported(flat, inputs, tensors)
            model = self.model
            try:
                self.model = torch.jit.script(model) if route == "scripting" else model
                # Tracing inspects each submodule, which a LightningModule does not survive.
                flat.weights = torch.nn.ParameterList(self.model.parameters())
                scripts = (m for m in self.model.modules() if isinstance(m, torch.jit.ScriptModule))
                flat.scripts = torch.nn.ModuleList(scripts)
                return _traced(flat, inputs, tensors, caught)
            finally:
                self.model = model

    def _state(self) -> list[Any]:
        tensors = (*self.model.parameters(), *self.model.buffers())
        return [tensor for tensor in tensors if not torch.nn.parameter.is_lazy(tensor)]

    @contextlib.contextmanager
    def _inferring(self) -> Iterator[None]:
        """Each submodule has a mode of its own. A frozen TorchScript module has none."""
        training = [m for m in self.model.modules() if getattr(m, "training", False)]
        try:
            if training:
                self.model.eval()
            # Switching gradients off again would leave an operation in an exported graph.
            with torch.no_grad() if torch.is_grad_enabled() else contextlib.nullcontext():
                yield
        finally:
            for module in training:
                module.training = True


def _exported(flat: Any, inputs: Sequence[TensorSpec], tensors: tuple[Any, ...]) -> LiveExport:
    # A named Dim is refused if the model treats some sizes apart, where Dim.AUTO would be narrowed.
    batch, other = torch.export.Dim("batch"), torch.export.Dim.DYNAMIC
    axes = tuple(
        {axis: other if axis else batch for axis, n in enumerate(spec.shape or ()) if n is None}
        for spec in inputs
    )
    program = torch.export.export(flat, tensors, dynamic_shapes=axes, strict=False)
    graphs = (m for m in program.graph_module.modules() if isinstance(m, torch.fx.GraphModule))
    values = {**program.state_dict, **program.constants}
    parts = [*(graph.code for graph in graphs), program.call_spec.out_spec, *values]

    def save(folder: Path) -> Path:
        with _quietly():
            torch.export.save(program, folder / "model.pt2")
        return folder / "model.pt2"

    fingerprint = _fingerprint([*parts, *values.values()])
    return LiveExport(fingerprint=fingerprint, save=save, hints=_hints(inputs))


def _traced(
    flat: Any, inputs: Sequence[TensorSpec], tensors: tuple[Any, ...], caught: list[Any]
) -> LiveExport:
    names = [spec.name for spec in inputs]
    wrapped = Flat(flat, Call(names, [{"$tensor": n} for n in names], {}))
    found = branches.find(wrapped, tensors, size_probes.doubled(tensors, inputs))
    if found.lines:
        raise UnsupportedError(
            f"Tracing bakes in what the example gave at {found.lines[0]}\nOther inputs would get "
            "wrong answers. Write it with torch.where or torch.cond, or so that torch.jit.script "
            "takes it."
        )
    traced = torch.jit.trace(flat, clones(tensors), strict=False, check_trace=False)
    places = [
        f"{Path(w.filename).name}:{w.lineno}"
        for w in caught
        if w.category is torch.jit.TracerWarning
        and not Path(w.filename).is_relative_to(Path(torch.__file__).parent)
        and "registered as constants" not in str(w.message)
    ]
    if places and any(None in (spec.shape or ()) for spec in inputs):
        raise UnsupportedError(
            f"The model reads a tensor's size at {places[0]}, so a trace holds for one size."
        )

    def save(folder: Path) -> Path:
        with _quietly():
            torch.jit.save(traced, folder / "model.pt")
        return folder / "model.pt"

    parts = [*_operations(traced.inlined_graph, {}), *traced.state_dict().values()]
    return LiveExport(fingerprint=_fingerprint(parts), save=save, hints=_hints(inputs))


def _flat_module(function: Function, names: Sequence[str]) -> Any:
    def forward(self: Any, *tensors: Any) -> dict[str, Any]:
        return function(dict(zip(names, tensors, strict=True)))

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD  # Both exporters name the inputs after these.
    signature = inspect.Signature([inspect.Parameter(name, kind) for name in ("self", *names)])
    forward.__signature__ = signature  # type: ignore[attr-defined]
    return type("Flat", (torch.nn.Module,), {"forward": forward})().eval()


def _at_least_two(tensor: Any, spec: TensorSpec) -> Any:
    """An axis that is exported at size one stays at size one."""
    for axis, size in enumerate(spec.shape or ()):
        if size is None and tensor.shape[axis] == 1:
            tensor = torch.cat([tensor, tensor], axis)
    return tensor.contiguous()


def _hints(inputs: Sequence[TensorSpec]) -> dict[str, Any]:
    return {"inputs": {spec.name: list(spec.shape or ()) for spec in inputs}}


def _operations(block: Any, places: dict[int, int]) -> Iterator[Any]:
    """A TorchScript graph without its names, which hold paths and running numbers."""
    for value in block.inputs():
        places[value.unique()] = len(places)
    for node in block.nodes():
        yield node.kind(), [places[value.unique()] for value in node.inputs()]
        for name in node.attributeNames():
            yield getattr(node, node.kindOf(name))(name)
        for inner in node.blocks():
            yield from _operations(inner, places)
        for value in node.outputs():
            places[value.unique()] = len(places)
    yield [places[value.unique()] for value in block.outputs()]


def _fingerprint(parts: Iterable[Any]) -> str:
    total = hashlib.sha256(torch.__version__.encode())
    for part in parts:
        is_tensor = isinstance(part, torch.Tensor)
        total.update(repr((part.dtype, part.shape) if is_tensor else part).encode())
        total.update(_bytes(part) if is_tensor else b"")
    return total.hexdigest()


def _bytes(tensor: Any) -> Any:
    dense = tensor.detach().to_dense().clone(memory_format=torch.contiguous_format)
    return dense.view(-1).view(torch.uint8).numpy() if dense.numel() else dense.byte().numpy()


@contextlib.contextmanager
def _unfused() -> Iterator[None]:
    """The fast path of a transformer layer is one operation, which no converter knows."""
    before = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        yield
    finally:
        torch.backends.mha.set_fastpath_enabled(before)


@contextlib.contextmanager
def _quietly() -> Iterator[list[Any]]:
    """An export that fails prints whole graphs, though another route may well take the model."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with (
            warnings.catch_warnings(record=True) as caught,
            contextlib.redirect_stderr(io.StringIO()),
        ):
            warnings.simplefilter("always")
            yield caught
    finally:
        logging.disable(before)
