"""Run a live torch model, and export it: as .pt2 by torch.export, or as TorchScript by tracing."""

import contextlib
import hashlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from convpipe import InputError, LiveExport, Tensors, TensorSpec
from convpipe_torch import flat
from convpipe_torch.capture import graphs
from convpipe_torch.load import examples
from convpipe_torch.sizes.axes import Axes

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
        given = (flat.at_least_two(torch.tensor(example[s.name]), s.shape or ()) for s in inputs)
        axes = Axes(tuple(x.contiguous() for x in given), inputs)
        module = _flat_module(function, [spec.name for spec in inputs])
        with self._inferring(), flat.quietly():
            if route == "torch.export":
                module.model = self.model
                return _with_config(_exported(module, axes), self.model)
            model = self.model
            try:
                self.model = graphs.script(model, axes) if route == "scripting" else model
                # Tracing inspects each submodule, which a LightningModule does not survive.
                module.weights = torch.nn.ParameterList(self.model.parameters())
                scripts = (m for m in self.model.modules() if isinstance(m, torch.jit.ScriptModule))
                module.scripts = torch.nn.ModuleList(scripts)
                return _with_config(_traced(module, axes), model)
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


def _exported(module: Any, axes: Axes) -> LiveExport:
    # A live model can be captured anew for each size, so a refusal costs little.
    exported = graphs.export(module, axes, any_batch=True)
    program = exported.program
    inner = (m for m in program.graph_module.modules() if isinstance(m, torch.fx.GraphModule))
    values = {**program.state_dict, **program.constants}
    parts = [*(m.code for m in inner), program.call_spec.out_spec, *values, *values.values()]
    return _live_export(parts, exported, "model.pt2")


def _traced(module: Any, axes: Axes) -> LiveExport:
    traced = graphs.trace(module, axes)
    parts = [*_operations(traced.module.inlined_graph, {}), *traced.module.state_dict().values()]
    return _live_export(parts, traced, "model.pt")


def _live_export(parts: list[Any], graph: graphs.Exported | graphs.Traced, name: str) -> LiveExport:
    def save(folder: Path) -> Path:
        with flat.quietly():
            graph.save(folder / name)
        return folder / name

    return LiveExport(
        fingerprint=_fingerprint([*parts, *graph.conditions]),
        save=save,
        hints={"inputs": {spec.name: list(spec.shape or ()) for spec in graph.axes.specs}},
        conditions=tuple(graph.conditions),
    )


def _with_config(export: LiveExport, model: Any) -> LiveExport:
    """`load` takes a Transformers config beside the file for a companion. It has class names."""
    try:
        config: str = model.config.to_json_string()
    except (AttributeError, TypeError, ValueError):  # It has none, or one that is no JSON.
        return export

    def save(folder: Path) -> Path:
        (folder / "config.json").write_text(config, encoding="utf-8")
        return export.save(folder)

    return replace(export, fingerprint=_fingerprint([export.fingerprint, config]), save=save)


def _flat_module(function: Function, names: Sequence[str]) -> Any:
    def forward(self: Any, *tensors: Any) -> dict[str, Any]:
        return function(dict(zip(names, tensors, strict=True)))

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD  # Both exporters name the inputs after these.
    signature = inspect.Signature([inspect.Parameter(name, kind) for name in ("self", *names)])
    forward.__signature__ = signature  # type: ignore[attr-defined]
    return type("Flat", (torch.nn.Module,), {"forward": forward})().eval()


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
