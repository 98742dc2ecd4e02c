"""Export a live model and send it through the `convert` pipeline, until one attempt verifies."""

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from convpipe.commands import pipelines
from convpipe.commands.options import FOR_BAKING, FOR_CHECK, FOR_CONVERT, FOR_PACKAGE, IMAGE_STEPS
from convpipe.commands.start import RunOptions, raise_if_failed, start
from convpipe.engine.cache import digests
from convpipe.engine.cache.store import Store, default_folder
from convpipe.errors import CheckError, ConvpipeError, InputError, StageError, suggest, summarise
from convpipe.live import check, flat_model, weights
from convpipe.live.check import Checked, LiveCheck
from convpipe.live.export_cache import EXAMPLE, ExportCache
from convpipe.live.flat_model import FlatModel, LiveCall
from convpipe.registry.plugins import Registry
from convpipe.sdk.events import RunRecord
from convpipe.sdk.live_adapters import LiveAdapter, LiveExport
from convpipe.sdk.signatures import InputShapes, TensorSpec
from convpipe.sdk.size_conditions import SizeCondition
from convpipe.system import stop_signals
from convpipe.system.libraries import NO_TELEMETRY

_OPTIONS = ("inputs", *FOR_CONVERT, *FOR_CHECK, *FOR_BAKING, *IMAGE_STEPS, *FOR_PACKAGE, "classes")


@dataclass(frozen=True, kw_only=True)
class Request:
    name: str
    to: str | Sequence[str]
    run: RunOptions
    options: Mapping[str, Any]
    validate: bool = True
    publish: bool = True


@dataclass(frozen=True, kw_only=True)
class Result:
    record: RunRecord
    flat: FlatModel
    checked: Checked | None


def convert(
    model: Any,
    to: str | Sequence[str],
    options: Mapping[str, Any],
    run: RunOptions,
    *,
    validate: bool,
) -> RunRecord:
    adapter = Registry().adapt(model)
    given = {name: value for name, value in options.items() if value is not None}
    for name in given.keys() - set(_OPTIONS):
        raise InputError(f"A live model takes no option '{name}'. {suggest(name, _OPTIONS)}")
    if "example" not in given:
        raise InputError(
            "A live model is exported by calling it. Pass its inputs, or an .npz file of them, "
            "as 'example'."
        )
    call = flat_model.from_example(adapter, given.pop("example"))
    request = Request(name=type(model).__name__, to=to, run=run, options=given, validate=validate)
    with converted(adapter, call, request) as result:
        return result.record


@contextlib.contextmanager
def converted(adapter: LiveAdapter, call: LiveCall, request: Request) -> Iterator[Result]:
    """Within the context, `cache prune` spares the result's files."""
    os.environ.update(NO_TELEMETRY)
    with stop_signals.handled(), contextlib.ExitStack() as stack:
        folder = default_folder()
        if not request.run.cache:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="convpipe-")))
        store = Store(folder)
        scratch = stack.enter_context(store.scratch())
        stack.enter_context(stop_signals.stoppable())
        with weights.unchanged(adapter):
            flat = FlatModel(adapter, call)
        # Anew, since the first call may have built the model.
        with weights.unchanged(adapter) as demand_unchanged:
            examples = check.save_examples(flat, scratch, request.options.get("ranges"))
            result = _ExportAttempts(
                flat, request, ExportCache(store, scratch), examples, demand_unchanged
            ).run()
        yield result


class _ExportAttempts:
    def __init__(
        self,
        flat: FlatModel,
        request: Request,
        exports: ExportCache,
        examples: list[Path],
        demand_unchanged: Callable[[], None],
    ) -> None:
        self.demand_unchanged = demand_unchanged
        self.edges: list[SizeCondition] = []
        """The conditions of the exports that were put off. A later one is checked beyond them."""
        self.flat, self.request, self.exports, self.examples = flat, request, exports, examples
        self.options = {name: value for name, value in request.options.items() if name != "inputs"}
        output = request.run.output if request.publish else exports.scratch / "run"
        self.settings = replace(request.run, output=output, trust_code=True)

    def run(self) -> Result:
        errors: list[tuple[str, ConvpipeError]] = []
        failed, skipped = [], []
        for inputs in _ever_narrower(self.flat, self.request.options.get("inputs")):
            for route, export in self._exports(inputs, errors):
                try:
                    key = digests.of_value(["live", route, export.fingerprint, repr(inputs)])
                    mark = digests.of_value([key, repr((self.request.to, self.options))])
                    if self.exports.was_passed_over(mark):
                        skipped.append(mark)
                        continue
                    failed.append(mark)
                    result = self._through_cache(key, export, inputs)
                except ConvpipeError as error:
                    self._keep_unless_final(route, error, errors)
                    continue
                for mark in failed[:-1]:
                    self.exports.pass_over(mark)
                return result
        for mark in skipped:
            self.exports.forget(mark)
        if skipped:
            return self.run()
        raise _failure(self.request.name, errors)

    def _exports(
        self, inputs: list[TensorSpec], errors: list[tuple[str, ConvpipeError]]
    ) -> Iterator[tuple[str, LiveExport]]:
        """Each route's export. Those that hold for only some sizes come last."""
        shapes = {name: array.shape for name, array in self.flat.example.items()}
        bounded = []
        for route in self.flat.adapter.routes:
            try:
                with _exporting():
                    export = self.flat.adapter.export(route, self.flat, inputs, self.flat.example)
                for condition in (c for c in export.conditions if not c.holds_for(shapes)):
                    raise StageError(f"It holds only where {condition}, and not for the example.")
            except ConvpipeError as error:
                self._keep_unless_final(route, error, errors)
            else:
                if export.conditions:
                    bounded.append((route, export))
                    self.edges += export.conditions
                else:
                    yield route, export
        yield from bounded

    def _keep_unless_final(
        self, route: str, error: ConvpipeError, errors: list[tuple[str, ConvpipeError]]
    ) -> None:
        if _is_final(error):
            raise error
        self.demand_unchanged()  # No other export would keep its state either.
        errors.append((route, error))

    def _through_cache(self, key: str, export: LiveExport, inputs: list[TensorSpec]) -> Result:
        if kept := self.exports.find(key):
            try:
                return self._pipeline(kept, export, inputs)
            except CheckError:  # The example that was kept with it may be to blame.
                self.exports.forget(key)
        with _exporting():
            fresh = self.exports.write(export, self.examples[0])
        result = self._pipeline(fresh, export, inputs)
        self.exports.keep(key, fresh)
        return result

    def _pipeline(self, file: Path, export: LiveExport, inputs: list[TensorSpec]) -> Result:
        request = self.request
        options = {**export.hints, **self.options, "example": [file.with_name(EXAMPLE)]}
        document = pipelines.convert(file, request.to, options, validate=request.validate)
        document["name"] = re.sub(r"\W+", "-", request.name)
        for stage in document["stages"].values():
            if "named_after" in stage["with"]:  # A package, which the export's file would name.
                stage["with"]["named_after"] = document["name"]
        checking = {name: value for name, value in self.options.items() if name in FOR_CHECK}
        registry = Registry()
        check = LiveCheck(
            registry=registry,
            flat=self.flat,
            inputs=inputs,
            examples=self.examples,
            options={**checking, "edges": self.edges},
            folder=self.exports.scratch,
            demand_unchanged=self.demand_unchanged,
        )
        registry.add_flow(node := check.as_flow())
        targets = [name for name, one in document["stages"].items() if one["uses"] == "convert"]
        for target in targets if request.validate else ():
            document["stages"][f"live_{target}"] = {
                "uses": node.name,
                "with": {"export": "source", "candidate": target, "checked": f"check_{target}"},
            }
        if not request.publish:
            del document["publish"]
        record = start(document, None, self.settings, registry=registry)
        self.settings = replace(self.settings, output=record["output"])  # One folder for all tries.
        return Result(record=raise_if_failed(record), flat=self.flat, checked=check.passed)


def _ever_narrower(flat: FlatModel, declared: Any) -> list[list[TensorSpec]]:
    """The shapes that the user declares; or else any batch size, and then the example's alone."""
    fixed = [
        TensorSpec(name=n, dtype="string" if x.dtype.kind in "OSU" else x.dtype.name, shape=x.shape)
        for n, x in flat.example.items()
    ]
    if not declared:
        batch = next((spec.shape[0] for spec in fixed if spec.shape), None)
        batched = [
            replace(s, shape=(None, *s.shape[1:])) if s.shape and s.shape[0] == batch else s
            for s in fixed
        ]
        return [batched, fixed] if batch else [fixed]
    try:
        shapes = TypeAdapter(InputShapes).validate_python(declared)
    except ValidationError as error:
        raise InputError(f"'inputs': {error.errors()[0]['msg']}.") from error
    for name, shape in shapes.items():
        if name not in flat.example:
            raise InputError(f"The model has no input '{name}'. {suggest(name, flat.example)}")
        own = flat.example[name].shape
        if shape is not None and (
            len(shape) != len(own)
            or any(a not in (None, b) for a, b in zip(shape, own, strict=True))
        ):
            raise InputError(f"The example's '{name}' has the shape {list(own)}. Mend 'inputs'.")
    return [[replace(spec, shape=shapes.get(spec.name) or spec.shape) for spec in fixed]]


@contextlib.contextmanager
def _exporting() -> Iterator[None]:
    try:
        yield
    except ConvpipeError:
        raise
    except Exception as error:
        raise StageError(f"The export failed. {summarise(error)}") from error


def _is_final(error: ConvpipeError) -> bool:
    """Whether the fault lies with an option or a device, which no other export would mend."""
    if not isinstance(error, InputError):
        return False
    stages = error.record["stages"] if error.record else []
    return not any(stage["id"] == "source" and stage["status"] == "failed" for stage in stages)


def _failure(name: str, errors: list[tuple[str, ConvpipeError]]) -> ConvpipeError:
    """The error of the attempt that came farthest, and the gist of the other routes' last ones."""

    def progress(error: ConvpipeError) -> tuple[bool, ...]:
        return isinstance(error, CheckError), bool(error.record), not error.__cause__

    route, best = max(reversed(errors), key=lambda item: progress(item[1]))
    lines = [f"No export of {name} converted and verified. By {route}: {best}"]
    for other, error in dict(errors).items():
        if other != route:
            lines.append(f"By {other}: {str(error).splitlines()[0][:240]}")
    failure = type(best)("\n".join(lines))
    failure.record, failure.__cause__ = best.record, best.__cause__
    return failure
