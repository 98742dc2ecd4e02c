"""Find a model's state by calling it: what changes from call to call, and reaches an output."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from convpipe import InputError, TensorSpec
from convpipe_torch import flat
from convpipe_torch.state import attributes
from convpipe_torch.state.attributes import Snapshot
from convpipe_torch.state.explicit import Explicit, Starts

_SCALES = (1.0, -2.0, 3.0, 0.5)
_CALLS_AHEAD = (1, 1_000_003)
_ADVICE = "Make it an argument and a result of `forward`."


@dataclass(frozen=True)
class State:
    paths: list[str]
    """The attributes that hold it."""
    specs: tuple[TensorSpec, ...]
    """One for each tensor or number in them. Its alias is its attribute, if the names differ."""
    note: str


class FromStart(flat.Flat):
    """Answers each call as its first, and takes no input that gives its state another shape."""

    def __init__(self, model: flat.Flat, fresh: Snapshot, state: State) -> None:
        super().__init__(model.model, model.call)
        self.fresh, self.kept = fresh, state

    def answer(self, inputs: Sequence[Any]) -> dict[str, Any]:
        try:
            answer = super().answer(inputs)
            held = attributes.leaves([attributes.read(self.model, p) for p in self.kept.paths])
            if _shapes(held) != [spec.shape for spec in self.kept.specs]:
                raise ValueError("these sizes give its state another shape")
            return answer
        finally:
            self.fresh.restore()


def is_touched(fresh: Snapshot) -> bool:
    """Whether the model has written to any attribute since."""
    now = Snapshot(fresh.model)
    return bool(now.changed_since(fresh) or now.written_since(fresh))


def find(model: flat.Flat, example: Sequence[Any], fresh: Snapshot) -> State | None:
    """`fresh` is the model before any call. It is left so."""
    fresh.restore()
    model.run(example)
    first = Snapshot(model.model)
    settled = first.changed_since(fresh)
    calls = [[x * scale if x.is_floating_point() else x for x in example] for scale in _SCALES]
    calls.insert(1, [x.flatten().roll(1).view(x.shape) for x in example])
    calls = calls[:1] + [call for call in calls[1:] if _answers(model, call, first)]
    first.restore()
    moved: set[str] = set()
    last = Snapshot(model.model)
    written: set[str] = set()
    for call in calls:
        if _answers(model, call):
            earlier, last = last, Snapshot(model.model)
            moved.update(last.changed_since(earlier))
            written.update(last.written_since(earlier))
    read = _reaching_outputs(model, calls[0], last, moved | written)
    holds_a_tensor = any(torch.is_tensor(x) for path in read for x in last.values(path))
    # `state_check` judges a bare counter, and a batch norm that is fixed in training mode.
    is_training = any(path.endswith("num_batches_tracked") for path in moved)
    if is_training or not ((read & moved and holds_a_tensor) or _remembers(model, calls, fresh)):
        fresh.restore()
        return None
    for path in (p for p in sorted(read) if _shapes(last.values(p)) != _shapes(first.values(p))):
        raise InputError(
            f"The model's state '{path}' changes its size from call to call, so it cannot become "
            f"an input of a fixed shape. {_ADVICE}"
        )
    once = {path for path in settled if first.values(path)}
    for paths in (read, read | _reaching_outputs(model, calls[-1], first, once | read)):
        state = _described([path for path in first.saved if path in paths], model, fresh, first)
        if paths and _replays(model, calls, fresh, state):
            return state
    names = ", ".join(f"'{path}'" for path in sorted(read or settled))
    raise InputError(
        f"The model keeps state in {names}, and answers otherwise when that is fed to it. It may "
        f"treat its first call specially, or keep more state elsewhere. {_ADVICE}"
    )


def _answers(model: flat.Flat, call: Sequence[Any], start: Snapshot | None = None) -> list[Any]:
    """None at all if the model refuses the call. Random draws are the same each time."""
    if start:
        start.restore()
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            np.random.seed(0)
            return [y.clone() for y in model.run(call)]
    except Exception:
        return []


def _remembers(model: flat.Flat, calls: Sequence[Sequence[Any]], fresh: Snapshot) -> bool:
    """Whether it keeps something of its first input for good, such as a baseline."""
    alone = _answers(model, calls[-1], fresh)
    if not flat.agree(alone, _answers(model, calls[-1])):
        return False
    _answers(model, calls[0], fresh)
    return not flat.agree(alone, _answers(model, calls[-1]))


def _reaching_outputs(
    model: flat.Flat, call: Sequence[Any], start: Snapshot, paths: Collection[str]
) -> set[str]:
    """Those whose value changes the next answer, or another one that does."""

    def outcome(path: str | None, other: list[Any]) -> dict[str, list[Any]]:
        start.restore()
        if path:
            value = attributes.with_leaves(attributes.read(model.model, path), other)
            attributes.write(model.model, path, value)
        answers = _answers(model, call)
        after = Snapshot(model.model)
        return {"": answers, **{other: after.values(other) for other in paths}}

    usual = outcome(None, [])
    reaches = {
        path: {
            name
            for other in _others(start.values(path))
            for name, values in outcome(path, other).items()
            if not attributes.same(values, usual[name])
        }
        for path in paths
        if start.values(path)
    }
    found = {""}
    while more := {path for path, names in reaches.items() if names & found} - found:
        found |= more
    return found - {""}


def _others(values: list[Any]) -> list[list[Any]]:
    """What an attribute may hold on later calls."""
    later = [[_disturbed(x, ahead) for x in values] for ahead in _CALLS_AHEAD]
    if len(values) == 1:
        later += [[count] for count in attributes.round_counts(values[0])]
    return later


def _disturbed(value: Any, ahead: int) -> Any:
    if not torch.is_tensor(value):
        return not value if isinstance(value, bool) else value + ahead
    if value.dtype == torch.bool:
        return ~value
    if not value.is_floating_point():
        return value + min(ahead, torch.iinfo(value.dtype).max // 2)
    noise = torch.rand(value.shape, generator=torch.Generator().manual_seed(0))
    return (value.nan_to_num(0, 0, 0) + ahead * (0.5 + noise)).to(value.dtype)


def _described(paths: list[str], model: flat.Flat, fresh: Snapshot, first: Snapshot) -> State:
    specs, starts = [], []
    taken = {*model.call.inputs, *model.call.outputs.values(), "output"}
    for path in paths:
        values = [torch.as_tensor(x) for x in first.values(path)]
        saved = fresh.values(path)
        for index, value in enumerate(values):
            stem = path if len(values) == 1 else f"{path}.{index}"
            names = (stem + "_state" * n for n in itertools.count())
            name = next(n for n in names if taken.isdisjoint((n, f"{n}_next")))
            taken.update((name, f"{name}_next"))
            shape, aliases = tuple(value.shape), () if name == path else (path,)
            specs.append(
                TensorSpec(name=name, dtype=flat.dtype_of(value), shape=shape, aliases=aliases)
            )
            if index < len(saved) and (start := torch.as_tensor(saved[index])).any():
                starts.append(f"{name} = {_shown(start)}")
    begins = f"Zeros stand for its saved values: {', '.join(starts)}." if starts else ""
    note = f"Keeps state in {', '.join(map(str, specs))}. {begins or 'It starts at zeros.'}"
    return State(paths, tuple(specs), note)


def _replays(
    model: flat.Flat, calls: Sequence[Sequence[Any]], fresh: Snapshot, state: State
) -> bool:
    """Whether the explicit form, fed zeros first, answers as the model itself does."""
    fresh.restore()
    expected = [_answers(model, call) for call in calls]
    fresh.restore()
    try:
        starts = Starts(model.model, state.paths, state.specs)
        explicit = Explicit(model.model, model.call, starts, calls[0])
        fed = [torch.zeros(s.shape, dtype=getattr(torch, s.dtype)) for s in state.specs]
        for call, wanted in zip(calls, expected, strict=True):
            answers = _answers(explicit, [*call, *fed])
            if not flat.agree(wanted, answers[: len(wanted)]):
                return False
            fed = answers[len(wanted) :]
        return True
    except RuntimeError:
        return False
    finally:
        fresh.restore()


def _shapes(values: Sequence[Any]) -> list[tuple[int, ...]]:
    return [tuple(torch.as_tensor(x).shape) for x in values]


def _shown(start: Any) -> str:
    low, high = float(start.double().min()), float(start.double().max())
    return f"{low:.4g}" if low == high else f"{low:.4g} to {high:.4g}"
