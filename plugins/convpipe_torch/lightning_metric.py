"""A Lightning module's own `validation_step` as a metric, run over another model's outputs."""

import contextlib
import copy
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from convpipe import Batch, InputError
from convpipe_torch import flat


@dataclass
class _StepResult:
    """What one batch gave."""

    module: Any
    returned: Any
    logged: dict[str, Any]
    size: int
    reductions: dict[str, str]
    """Each logged value's `reduce_fx`."""


def measure(step: str, batch: Batch) -> Any:
    """One row for the whole batch."""
    rows = np.empty(1, object)
    rows[0] = _run(step, batch)
    return rows


def combine(step: str, key: str, rows: Any) -> float:
    values = _values(step, list(rows))
    if key not in values:
        choices = "".join(f"\n  --metric {step}:{name}" for name in values)
        raise InputError(f"Choose one of the values that {step} gives:{choices or ' none'}")
    return values[key]


def _run(step: str, batch: Batch) -> _StepResult:
    module = batch.source()
    if not hasattr(module, step):
        raise InputError(f"The first model has no {step}. Name its checkpoint and its class first.")
    inputs = {name: torch.from_numpy(x.copy()) for name, x in batch.samples.tensors.items()}
    labels = torch.from_numpy(np.array(batch.samples.labels))
    logged: dict[str, Any] = {}
    reductions: dict[str, str] = {}

    def log(name: str, value: Any, *_: Any, reduce_fx: Any = "mean", **__: Any) -> None:
        reductions[name] = getattr(reduce_fx, "__name__", reduce_fx).lower()
        logged[name] = copy.deepcopy(value)
        getattr(value, "reset", lambda: None)()  # A torchmetrics object.

    def log_dict(values: Mapping[str, Any], *_: Any, **options: Any) -> None:
        for name, value in values.items():
            log(name, value, **options)

    function = getattr(module, step)
    arguments = [(*inputs.values(), labels), 0][: len(inspect.signature(function).parameters)]
    logging = _patched(module, log=log, log_dict=log_dict)
    with torch.no_grad(), logging, _answered_by(batch, module, inputs) as calls:
        returned = function(*arguments)
    if not calls:
        raise InputError(f"{step} never calls the model as a whole. Make it call self(x).")
    return _StepResult(module, returned, logged, len(labels), reductions)


@contextlib.contextmanager
def _answered_by(batch: Batch, module: Any, inputs: Mapping[str, Any]) -> Iterator[list[int]]:
    """Put the judged model in the place of `forward`, and of each child that does the same."""
    probe = [x[:1].clone() for x in inputs.values()]
    seen: list[tuple[Any, Any, Any]] = []
    with contextlib.ExitStack() as hooks:
        for child in module.modules():
            hooks.enter_context(child.register_forward_hook(lambda *call: seen.append(call)))
        form = module(*probe)
    unchanged = all(torch.equal(a, b[:1]) for a, b in zip(probe, inputs.values(), strict=True))
    alike = [
        child
        for child, given, answer in seen
        if child is module
        or (unchanged and answer is form and list(map(id, given)) == list(map(id, probe)))
    ]
    calls: list[int] = []

    def forward(*args: Any, **kwargs: Any) -> Any:
        calls.append(1)
        given = {**dict(zip(inputs, args, strict=False)), **kwargs}
        answers = batch.predict({name: flat.to_numpy(given[name]) for name in inputs})
        if len(answers) != len(list(flat.leaves(form))):
            raise InputError("The model's step needs all of its outputs. Leave --output out.")
        values = iter(answers.values())
        return tree_map_only(torch.Tensor, lambda _: torch.from_numpy(next(values)), form)

    with contextlib.ExitStack() as patches:
        for child in alike:
            patches.enter_context(_patched(child, forward=forward))
        yield calls


@contextlib.contextmanager
def _patched(module: Any, **methods: Any) -> Iterator[None]:
    vars(module).update(methods)
    try:
        yield
    finally:
        for name in methods:
            del vars(module)[name]


def _values(step: str, steps: list[_StepResult]) -> dict[str, float]:
    module, kind = steps[0].module, step.removesuffix("_step")
    end = getattr(module, f"{kind}_end", getattr(module, f"{kind}_epoch_end", None))
    each = [{**({} if end else _numbers(one.returned)), **one.logged} for one in steps]
    values = {}
    for name, first in each[0].items():
        if hasattr(first, "merge_state"):
            merged = copy.deepcopy(first)
            for own in each[1:]:
                merged.merge_state(copy.deepcopy(own[name]))
            values[name] = float(merged.compute())
        elif (reduction := steps[0].reductions.get(name)) in ("sum", "max", "min"):
            values[name] = float(getattr(np, reduction)([float(own[name]) for own in each]))
        else:
            weights = [one.size for one in steps]
            values[name] = float(np.average([float(own[name]) for own in each], weights=weights))
    if end:
        final: dict[str, Any] = {}
        # Such methods often add up in place.
        outputs = [copy.deepcopy(one.returned) for one in steps]
        with _patched(module, log=lambda name, value, **_: final.update({name: value})):
            values |= _numbers(end(outputs)) | _numbers(final)
    return values


def _numbers(value: Any, name: str = "loss") -> dict[str, float]:
    """Early modules nest their values under `log` or `progress_bar`."""
    if isinstance(value, Mapping):
        return {k: v for key, part in value.items() for k, v in _numbers(part, key).items()}
    is_number = isinstance(value, int | float) or getattr(value, "ndim", None) == 0
    return {name: float(value)} if is_number else {}
