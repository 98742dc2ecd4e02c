"""`convert`: try the routes to a target until one verifies."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from convpipe.errors import CheckError, ConvpipeError, StageError, UnsupportedError
from convpipe.files.readers import read_arrays
from convpipe.files.user_code import PythonCode
from convpipe.flows.flags import EXAMPLE, Flag
from convpipe.sdk.artifacts import Model, Verdict
from convpipe.sdk.context import FlowContext
from convpipe.sdk.datasets import DataPath, Dataset
from convpipe.sdk.parameters import Target
from convpipe.sdk.results import UnrepeatableReference
from convpipe.sdk.signatures import TensorSpec, ValueRanges
from convpipe.sdk.size_conditions import SizeCondition
from convpipe.sdk.stages import Stage, flow

_Route = tuple[Stage, ...]


def _precision_name(text: str) -> str:
    return text.lower().replace("fp", "f")


@flow("convert")
def convert(
    ctx: FlowContext,
    model: Model,
    to: Target = "openvino",
    precision: Annotated[
        Literal["f32", "f16"],
        Flag("--precision", "text", "f32|f16", "Of the weights.", tidy=_precision_name),
    ] = "f32",
    opset: Annotated[
        Annotated[int, Field(ge=7)] | None, Flag("--opset", "count", "N", "The ONNX opset.")
    ] = None,
    extensions: Annotated[
        list[PythonCode] | None,
        Flag("--extension", "paths", "PATH", "Converts operations that OpenVINO lacks."),
    ] = None,
    example: Annotated[list[Path] | None, EXAMPLE] = None,
    data: Annotated[
        DataPath | None,
        Flag(
            "--data",
            "path",
            "DATA",
            "Arrays, a table, images, or FILE.py:FUNCTION.",
            for_check=True,
        ),
    ] = None,
    dataset: Dataset | None = None,
    tolerance: Annotated[
        Annotated[float, Field(gt=0, lt=1)] | None,
        Flag("--tolerance", "number", "LIMIT", "Replaces the limit of the check.", for_check=True),
    ] = None,
    validate: bool = True,
    ranges: Annotated[
        ValueRanges | None,
        Flag(
            "--range",
            "texts",
            "NAME=LOW:HIGH",
            "An input's values. The check makes up none outside them.",
            for_check=True,
        ),
    ] = None,
) -> Model:
    """Convert a model to a target type, by the first route whose result verifies.

    `precision`, `opset` and `extensions` go to the converters that have those options. `example`,
    `data`, `dataset`, `ranges` and `tolerance` go to `validate`. To publish the result, add a
    `validate` stage with the same options: it reuses the check that was made here.
    """
    inputs = {"example": example, "data": data, "dataset": dataset, "ranges": ranges}
    attempts = _RouteAttempts(
        ctx,
        source=model,
        options={"precision": precision, "opset": opset, "extensions": extensions},
        checking={**inputs, "tolerance": tolerance} if validate else None,
    )
    demands = [] if precision == "f32" else ["precision"]
    if opset and to == "onnx":
        demands.append("opset")
    found = ctx.routes(type(model), to, demands)
    ctx.result["routes"] = attempts.tried
    if validate:
        ctx.prefetch("validate.ahead", reference=model, **inputs)
    for start in _ever_narrower(model, example):
        if converted := attempts.best(start, found if start is model else found[:1]):
            if start is not model:
                fixed = ", ".join(map(str, start.signature.inputs))
                ctx.warn(f"No route to {to} kept every dynamic axis. It takes only {fixed}.")
            for failure in attempts.tried[:-1]:
                ctx.note(f"The route {_title(failure)} failed: {failure['error'].splitlines()[0]}")
            return converted
    raise attempts.failure(to)


class _HoldsForFewerSizes(Exception):
    """A route's graph has conditions on sizes that the source does not have."""


@dataclass
class _RouteAttempts:
    ctx: FlowContext
    source: Model
    options: dict[str, Any]
    checking: dict[str, Any] | None
    tried: list[dict[str, Any]] = field(default_factory=list)
    errors: list[ConvpipeError] = field(default_factory=list)
    dead_ends: list[tuple[Model, _Route]] = field(default_factory=list)
    edges: dict[SizeCondition, None] = field(default_factory=dict)
    """The conditions of the routes that were put off. One that claims more is tried beyond them."""

    def best(self, start: Model, routes: list[_Route]) -> Model | None:
        """By the first route that verifies. One that holds for only some sizes comes last."""
        bounded = []
        for route in routes:
            try:
                if converted := self.attempt(start, route, may_bound=len(routes) == 1):
                    return converted
            except _HoldsForFewerSizes:
                self.tried.pop()
                bounded.append(route)
        return next(filter(None, (self.attempt(start, r, may_bound=True) for r in bounded)), None)

    def attempt(self, start: Model, route: _Route, *, may_bound: bool) -> Model | None:
        if any(start is begun and route[: len(steps)] == steps for begun, steps in self.dead_ends):
            return None
        entry = {"stages": [stage.name for stage in route], "status": "failed"}
        self.tried.append(entry)
        try:
            converted = self.follow(start, route, may_bound)
            verdict = self.check(converted)
        except StageError as error:
            self.errors.append(error)
        else:
            if verdict is None or verdict.status == "passed":
                entry["status"] = "passed" if verdict else "unverified"
                return converted
            blames_the_source = isinstance(verdict.read_figures(), UnrepeatableReference)
            if verdict.status == "inconclusive" or blames_the_source:
                raise CheckError(verdict.message)  # No other route would fare better.
            self.errors.append(CheckError(verdict.message))
        entry["error"] = str(self.errors[-1])
        return None

    def follow(self, start: Model, route: _Route, may_bound: bool) -> Model:
        model = start
        for done, stage in enumerate(route, 1):
            assert stage.subject
            options = {n: v for n, v in self.options.items() if v and n in stage.options}
            if done < len(route):  # Precision is lowered once, at the end.
                options.pop("precision", None)
            try:
                made = self.ctx.submit(stage, **{stage.subject: model}, **options).result()
                _demand_conditions(stage, model, made)
            except StageError:
                self.dead_ends.append((start, route[:done]))
                raise
            if not may_bound and set(made.signature.conditions) - set(model.signature.conditions):
                self.edges |= dict.fromkeys(made.signature.conditions)
                raise _HoldsForFewerSizes
            model = made
        return model

    def check(self, converted: Model) -> Verdict | None:
        if self.checking is None:
            return None
        pair: dict[str, Any] = {"reference": self.source, "candidate": converted}
        if self.edges and not converted.signature.conditions:
            pair["edges"] = list(self.edges)
        verdict: Verdict = self.ctx.submit("validate", **pair, **self.checking).result()
        return verdict

    def failure(self, to: str) -> ConvpipeError:
        """The best route's error, and the others' where they say something else."""
        lines, seen = [str(self.errors[0])], {str(self.errors[0]).splitlines()[0]}
        for entry in self.tried[1:]:
            if (gist := entry["error"].splitlines()[0]) not in seen:
                seen.add(gist)
                lines.append(f"The route {_title(entry)} failed too: {gist[:240]}")
        return type(self.errors[0])(
            "\n".join([f"No route to {to} worked. {lines[0]}", *lines[1:3]])
        )


def _demand_conditions(stage: Stage, given: Model, made: Model) -> None:
    needed = replace(made.signature, conditions=given.signature.conditions).conditions
    for condition in (c for c in needed if c not in made.signature.conditions):
        raise UnsupportedError(
            f"The model holds only where {condition}, and {stage.name} does not keep that. "
            "To convert one size, give it with --input."
        )


def _title(entry: dict[str, Any]) -> str:
    return " > ".join(entry["stages"])


def _ever_narrower(model: Model, examples: list[Path] | None) -> Iterator[Model]:
    """The model; then, since some operations convert only so, with the examples' fixed sizes."""
    yield model
    calls = [read_arrays(path) for path in examples or []]
    seen = [model.signature.inputs]

    def narrowed(spec: TensorSpec, first_axis: int) -> TensorSpec:
        alone = len(model.signature.inputs) == 1
        arrays = (
            a
            for call in calls
            for n, a in call.items()
            if n.removesuffix(":0") == spec.name or (alone and len(call) == 1)
        )
        shapes = {array.shape for array in arrays}
        if len(shapes) != 1 or spec.shape is None or len(shape := shapes.pop()) != len(spec.shape):
            return spec
        return replace(spec, shape=(*spec.shape[:first_axis], *shape[first_axis:]))

    for first_axis in (1, 0):
        inputs = tuple(narrowed(spec, first_axis) for spec in model.signature.inputs)
        if inputs not in seen:
            seen.append(inputs)
            yield replace(model, signature=replace(model.signature, inputs=inputs))
