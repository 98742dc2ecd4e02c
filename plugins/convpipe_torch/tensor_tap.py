"""Look inside a torch model."""

from collections import Counter
from typing import Any

import torch

from convpipe import Context, Step, Tensors, Trace
from convpipe_torch import flat, operations, runtime

_TO_PYTHON = ("_local_scalar_dense", "is_nonzero", "equal")


@flat.unfused()
def tap(ctx: Context, model: runtime.AnyTorch, inputs: Tensors) -> Trace:
    module = runtime.module_of(model)
    tensors = [flat.to_tensor(inputs[spec.name], spec.dtype) for spec in model.signature.inputs]
    steps: list[tuple[Step, Any]] = []
    latest: dict[int, tuple[Any, str]] = {}
    needed: set[str] = set()
    scopes, counts = _followed(getattr(module, "model", module)), Counter[str]()

    def add(tensor: Any, **fields: Any) -> None:
        latest[id(tensor)] = (tensor, key := str(len(steps)))
        steps.append((Step(key=key, **fields), tensor.detach().clone()))

    def step(operation: str, given: list[Any], made: list[Any]) -> None:
        if not (sources := tuple(latest[id(x)][1] for x in given if id(x) in latest)):
            return
        operation = operation.strip("_") if operation not in _TO_PYTHON else operation
        layer, kind = scopes[-1] if scopes else ("", None)
        if kind is None:  # The code of a `forward`, between its layers.
            counts[name := f"{layer}.{operation}".lstrip(".")] += 1
            layer = name + f"#{counts[name]}" * (counts[name] > 1)
        fields = {"layer": layer, "operation": f"{kind}: {operation}" if kind else operation}
        if operation in _TO_PYTHON:
            add(torch.zeros(0), **fields, sources=sources, sign="branch")
        for tensor in made:
            add(tensor, **fields, sources=sources)
            if given and tensor is given[0]:  # In place, so other views of it change too.
                needed.add(key := latest[id(tensor)][1])
                if (base := tensor._base) is not None:
                    before = (latest[id(base)][1],) if id(base) in latest else ()
                    add(base, **fields, sources=(*before, key))

    for spec, tensor in zip(model.signature.inputs, tensors, strict=True):
        add(tensor, layer=spec.name, operation="input")
    with torch.no_grad(), torch.jit.optimized_execution(False), operations.OperationWatcher(step):
        outputs = module(*tensors)
    # No converter keeps what the outputs do not need, such as the statistics of a layer norm.
    needed.update(latest[id(y)][1] for y in operations.tensors_in(outputs) if id(y) in latest)
    for one, _ in reversed(steps):
        if one.key in needed or one.sign or one.operation == "input":
            needed.update([one.key, *one.sources])
    return Trace.write(ctx.out, ((s, flat.to_numpy(x)) for s, x in steps if s.key in needed))


def _followed(model: Any) -> list[tuple[str, str | None]]:
    """A stack of the modules that are running: each one's name, and its kind if it is a layer."""
    scopes: list[tuple[str, str | None]] = []
    for name, part in model.named_modules():
        if name and not isinstance(part, torch.jit.ScriptModule):  # Those take no hooks.
            is_layer = type(part).__module__.startswith("torch.nn") and not list(part.children())
            scope = (name, type(part).__name__ if is_layer else None)
            part.register_forward_pre_hook(lambda *_, scope=scope: scopes.append(scope))
            part.register_forward_hook(lambda *_: scopes.__delitem__(-1))
    return scopes
