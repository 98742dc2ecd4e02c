"""What `accelerate` returns: a callable that converts on demand and runs in this process."""

import threading
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np

from convpipe.commands.start import RunOptions
from convpipe.errors import InputError
from convpipe.live import structures, weights
from convpipe.live.conversion import Request, Result, converted
from convpipe.live.flat_model import LiveCall
from convpipe.live.loaded_model import LoadedModel
from convpipe.registry import routes
from convpipe.registry.plugins import Registry
from convpipe.sdk.backends import Predict
from convpipe.sdk.results import Check
from convpipe.system.devices import Machine


class _Conversion:
    """One verified conversion, and the calls that it covers."""

    def __init__(self, result: Result) -> None:
        assert result.checked
        self.flat, checked = result.flat, result.checked
        signature, example = checked.model.signature, self.flat.example
        self.predict: Predict = checked.bench.open(checked.model)
        # `covers` has seen to the shapes, so only a cast is worth LoadedModel's time.
        if any(spec.dtype != example[spec.name].dtype.name for spec in signature.inputs):
            self.predict = LoadedModel(signature, self.predict)
        self.outputs = list(zip(checked.outputs, self.flat.dtypes.values(), strict=True))
        self.holds_for = signature.holds_for
        self.shapes = [array.shape for array in self.flat.call.arrays]
        self.lock = threading.Lock()  # A runtime's request serves one call at a time.

        check = Check.from_json(checked.verdict.figures)
        compared = [call for i, call in enumerate(check.calls) if i not in check.noisy_calls]
        self.batched: list[bool] = []
        self.batches: set[int] = set()
        """The sizes that were compared with the live model."""
        for name in self.flat.names:
            sizes = {size for call in compared for size in call.shapes.get(name, ())[:1]}
            self.batched.append(len(sizes) > 1)
            self.batches |= sizes if len(sizes) > 1 else set()

    def covers(self, shapes: Sequence[tuple[int, ...]]) -> bool:
        batches: set[int] = set()
        for shape, own, batched in zip(shapes, self.shapes, self.batched, strict=True):
            if shape[batched:] != own[batched:] or len(shape) != len(own):
                return False
            batches.update(shape[:batched])
        if not self.holds_for(dict(zip(self.flat.names, shapes, strict=True))):
            return False
        # Models and exporters treat a batch of one apart, so no other size vouches for it.
        return len(batches) < 2 and all(size > 1 or size in self.batches for size in batches)

    def __call__(self, arrays: Sequence[Any]) -> Any:
        flat = self.flat
        inputs = {name: x for name, x in zip(flat.names, arrays, strict=True) if x.size}
        with self.lock:
            answers = self.predict(inputs)
        tensors = [flat.adapter.from_numpy(np.asarray(answers[n], t)) for n, t in self.outputs]
        if type(flat.layout) is structures.Slot:
            return tensors[0]
        return structures.build(flat.layout, iter(tensors), flat.like)


class Accelerated:
    """A live model's stand-in. Call it as you would call the model."""

    def __init__(self, model: Any, backend: str, device: str) -> None:
        registry = Registry()
        self._adapter = registry.adapt(model)
        registry.backend(routes.target(registry, backend := backend.lower()))
        self._request = Request(
            name=type(model).__name__,
            to=backend,
            run=RunOptions(device=_named(device)),
            options={},
            publish=False,
        )
        self._conversions: dict[Hashable, list[_Conversion]] = {}
        self._rows: dict[Hashable, _Conversion] = {}
        """The conversion that has served a row of tensors with these shapes and dtypes."""
        self._latest: LiveCall | None = None
        self._snapshot = ""
        self._lock = threading.Lock()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # Most calls are a few tensors in a row. A model leaves the processor's caches cold, so
        # taking a call apart would cost 2% of 10 ms.
        adapter, rows, row = self._adapter, self._rows, None
        if not kwargs and all(type(x) is np.ndarray or adapter.is_tensor(x) for x in args):
            arrays = [x if type(x) is np.ndarray else adapter.to_numpy(x) for x in args]
            if conversion := rows.get(row := tuple([(x.shape, x.dtype) for x in arrays])):
                return conversion(arrays)
        call = LiveCall.of(adapter, args, kwargs)
        if (conversion := self._covering(call)) is None:
            with self._lock:
                conversion = self._covering(call) or self._convert(call, self._request)
        if row == tuple((x.shape, x.dtype) for x in call.arrays):
            rows[row] = conversion
        return conversion(call.arrays)

    def to(self, device: str) -> Self:
        """Run on another device. After the first call, this verifies there before it returns."""
        request = replace(self._request, run=replace(self._request.run, device=_named(device)))
        with self._lock:
            if self._latest and request != self._request:
                self._convert(self._latest, request)
            self._request = request
        return self

    def __repr__(self) -> str:
        request = self._request
        return f"<{request.name}, accelerated by {request.to} on {request.run.device}>"

    def _covering(self, call: LiveCall) -> _Conversion | None:
        shapes = [array.shape for array in call.arrays]
        for conversion in self._conversions.get(_kind_of(call), ()):
            if shapes == conversion.shapes or conversion.covers(shapes):
                return conversion
        return None

    def _convert(self, call: LiveCall, request: Request) -> _Conversion:
        with converted(self._adapter, call, request) as result:
            conversion = _Conversion(result)
        snapshot = weights.digest(self._adapter.weights())
        if self._snapshot not in ("", snapshot):
            warnings.warn(
                f"The weights of {request.name} changed since it was last converted. "
                "From now on, every call uses the new ones.",
                stacklevel=3,
            )
        if snapshot != self._snapshot or request != self._request:
            self._conversions, self._rows = {}, {}
        self._conversions.setdefault(_kind_of(call), []).append(conversion)
        self._snapshot, self._latest = snapshot, result.flat.call
        return conversion


def _kind_of(call: LiveCall) -> Hashable:
    return call.layout, tuple(array.dtype for array in call.arrays)


def _named(device: Any) -> str:
    if not isinstance(device, str):
        raise InputError(f"Name the device as text, such as 'cpu' or 'gpu', not as {device!r}.")
    return Machine().resolve_one(device, "accelerate")
