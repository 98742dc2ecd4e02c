"""Compare a converted model with the live one, by the `validate` flow in this process."""

import contextlib
import os
import tempfile
import threading
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from convpipe.engine.workbench import Workbench
from convpipe.errors import InputError, StageError
from convpipe.live.flat_model import FlatModel
from convpipe.registry.plugins import Registry
from convpipe.sdk.artifacts import Model, Verdict
from convpipe.sdk.backends import Backend, Predict, Tensors
from convpipe.sdk.context import FlowContext
from convpipe.sdk.signatures import TensorSpec, read_ranges
from convpipe.sdk.stages import Stage, flow
from convpipe.system.devices import GPU_ENVIRONMENT, is_cuda

_PROBES: dict[str, Callable[[Any], Any]] = {
    "negated": np.negative,
    "positive": np.abs,
    "negative": lambda x: -np.abs(x),
    "small": lambda x: x / 100,
    "large_positive": lambda x: 4 * np.abs(x),
    "large_negative": lambda x: -4 * np.abs(x),
}


class _Live(Model):
    kind = "live"


@dataclass(frozen=True, kw_only=True)
class Checked:
    """A converted model that gave the live model's answers."""

    model: Model
    verdict: Verdict
    outputs: list[str]
    """Its names for the flat function's outputs, in their order."""
    bench: Workbench


@dataclass(kw_only=True)
class LiveCheck:
    """A node for the pipeline, so that nothing is published before the live model agrees."""

    registry: Registry
    flat: FlatModel
    inputs: Sequence[TensorSpec]
    examples: Sequence[Path]
    options: Mapping[str, Any]
    """Further options of `validate`."""
    folder: Path
    demand_unchanged: Callable[[], None]
    """Raises if the calls so far have changed the model's variables."""
    passed: Checked | None = None
    _one_at_a_time: threading.Lock = field(default_factory=threading.Lock)

    def as_flow(self) -> Stage:
        @flow("validate.live")
        def check(ctx: FlowContext, export: Model, candidate: Model, checked: Verdict) -> Verdict:
            """Check that a candidate gives the same answers as the live model."""
            with self._one_at_a_time:
                verdict = self._judge(ctx, export, candidate)
                self.demand_unchanged()
            # A flow must return files that the run has seen.
            return replace(verdict, path=checked.path, digest=checked.digest)

        return check

    def _judge(self, ctx: FlowContext, export: Model, candidate: Model) -> Verdict:
        outputs = self._output_names(export)
        if is_cuda(ctx.device):
            os.environ.update(GPU_ENVIRONMENT)

        def predict(inputs: Tensors) -> Tensors:
            return dict(zip(outputs, self.flat.predict(inputs).values(), strict=True))

        backend = _live_backend(predict, export, self.registry.backend(type(export)))
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        bench = Workbench(folder, backends=[backend], seed=ctx.seed, device=ctx.device)
        bounds = {spec.name: spec.bounds for spec in export.signature.inputs}
        inputs = tuple(replace(spec, bounds=bounds.get(spec.name)) for spec in self.inputs)
        live = _Live(
            self.folder,
            signature=replace(export.signature, inputs=inputs),
            arithmetic=export.arithmetic,
        )
        pair = {"reference": live, "candidate": candidate, "example": list(self.examples)}
        verdict: Verdict = bench.run("validate", **pair, **self.options)
        if not self.flat.is_steady:
            message = (
                "The structure of its result depends on its inputs, and an export keeps just one. "
                "Make it return the same structure every time."
            )
            verdict = replace(verdict, status="failed", message=message)
        if verdict.status == "passed":
            self.passed = Checked(model=candidate, verdict=verdict, outputs=outputs, bench=bench)
        return replace(verdict, message=f"Compared with the live model: {verdict.message}")

    def _output_names(self, export: Model) -> list[str]:
        """A format that keeps no names keeps the order."""
        ours, theirs = list(self.flat.dtypes), [spec.name for spec in export.signature.outputs]
        if len(ours) != len(theirs):
            raise StageError(f"The model has {len(ours)} outputs, but its export {len(theirs)}.")
        return ours if set(ours) == set(theirs) else theirs


def _live_backend(predict: Predict, export: Model, its_backend: Backend) -> Backend:
    """A live model shows nothing of its inside, and its weights must stay. Its export serves."""

    def of_export(opener: Callable[..., Predict]) -> Callable[..., Predict]:
        return lambda model, **options: opener(export, **options)

    def open_live(model: Model, *, device: str, settings: dict[str, Any]) -> Predict:
        if "nudge" in settings:
            return its_backend.open(export, device=device, settings=settings)
        return predict

    return Backend(
        model_type=_Live,
        open=open_live,
        open_scores=its_backend.open_scores and of_export(its_backend.open_scores),
        open_logits=its_backend.open_logits and of_export(its_backend.open_logits),
        takes_nudge=its_backend.takes_nudge,
    )


def save_examples(flat: FlatModel, folder: Path, ranges: Any) -> list[Path]:
    """The first call, then calls of either sign and other scales, which take other branches."""
    probes = {name: inputs for name, inputs in _probes(flat) if _keeps_to(inputs, ranges)}
    calls = {"first_call": flat.example, **probes}
    for name, inputs in calls.items():
        # `numpy.savez` takes no array that is called "file".
        with zipfile.ZipFile(folder / f"{name}.npz", "w") as archive:
            for key, array in inputs.items():
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    np.save(member, array.astype("S") if array.dtype == object else array)
    return [folder / f"{name}.npz" for name in calls]


def _keeps_to(inputs: Tensors, ranges: Any) -> bool:
    try:
        stated = read_ranges(ranges or {})
    except ValueError as error:
        raise InputError(f"'ranges': {error}.") from error
    return not any(
        (low is not None and (x < low).any()) or (high is not None and (x > high).any())
        for name, (low, high) in stated.items()
        if (x := inputs.get(name)) is not None
    )


def _probes(flat: FlatModel) -> Iterator[tuple[str, Tensors]]:
    floats = {n: x for n, x in flat.example.items() if x.dtype.kind == "f" and np.isfinite(x).all()}
    # Beside real data, a scalar is most likely a setting, and zeros and ones are a mask.
    data = {n: x for n, x in floats.items() if x.ndim and not np.isin(x, (0, 1)).all()}
    rng = np.random.default_rng(0)
    data = data or {n: rng.normal(size=x.shape).astype(x.dtype) for n, x in floats.items()}
    for name, change in _PROBES.items() if data else ():
        changed = {n: np.asarray(change(x), x.dtype) for n, x in data.items()}
        usable = False
        with contextlib.suppress(Exception):  # What the model refuses is outside its domain.
            answers = flat.predict(flat.example | changed).values()
            usable = all(y.dtype.kind != "f" or np.isfinite(y).all() for y in answers)
        if usable:
            yield f"first_call_{name}", flat.example | changed
