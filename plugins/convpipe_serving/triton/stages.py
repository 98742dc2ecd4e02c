"""`package.triton`: a model repository."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from convpipe import (
    Batching,
    Context,
    DataPath,
    Dataset,
    FlowContext,
    InputError,
    Model,
    OnnxModel,
    Package,
    Signature,
    ValueRanges,
    flow,
    stage,
)
from convpipe_serving import labels, limits, names, version_folder
from convpipe_serving.triton import backend_settings, config


@flow("package.triton")
def triton(
    ctx: FlowContext,
    models: list[Model],
    name: names.ServedName | None = None,
    named_after: str = "model",
    classes: list[str] | None = None,
    classes_output: str | None = None,
    max_batch_size: Annotated[int, Field(ge=1)] = 8,
    example: list[Path] | None = None,
    data: DataPath | None = None,
    dataset: Dataset | None = None,
    ranges: ValueRanges | None = None,
    validate: bool = True,
) -> Package:
    """Write a model repository for Triton, from ONNX models and IRs. Publish it as `triton`.

    A model is served as `name`, or else under the stem of the path `named_after`. Several add
    their types to that. `classes` replace a hub model's labels, and `classes_output` names their
    output. Requests are joined, up to `max_batch_size` samples, only if the stage `batching` shows
    that to be right. It gets `example`, `data`, `dataset` and `ranges`. With a `max_batch_size` of
    1, or without `validate`, batching is off.
    """
    limits.demand_servable("triton", models)
    inputs = {"example": example, "data": data, "dataset": dataset, "ranges": ranges}
    checks = [
        ctx.submit("batching", model=model, largest=max_batch_size, **inputs)
        for model in models
        if isinstance(model, OnnxModel) and validate and max_batch_size > 1
    ]
    package: Package = ctx.submit(
        write,
        models=models,
        served_as=names.for_models(models, name or names.stem_of(named_after)),
        batching=[check.result() for check in checks],
        classes=classes,
        classes_output=classes_output,
    ).result()
    return package


@stage("package.triton.write", internal=True)
def write(
    ctx: Context,
    models: list[Model],
    served_as: list[str],
    batching: list[Batching],
    classes: list[str] | None,
    classes_output: str | None,
) -> Package:
    """Part of `package.triton`. `batching` is empty, or has an entry for each ONNX model."""
    checks, entries = iter(batching), {}
    for model, name in zip(models, served_as, strict=True):
        if found := version_folder.libraries(model):
            raise InputError(
                f"The model needs {found[0]}, which Triton loads only from an absolute path on "
                "the server. Use --package ovms, or convert with a Python --extension."
            )
        loaded = version_folder.loaded(ctx, model)
        verified, device = ctx.backend(model).settings_for(model), loaded.device
        if isinstance(model, OnnxModel):
            settings = backend_settings.for_onnx(verified, device)
            joining = next(checks, Batching(ctx.out, obstacle="it was not checked"))
        else:
            settings = backend_settings.for_openvino(verified, device)
            obstacle = "Triton's openvino backend would pad each request to a full batch"
            joining = Batching(ctx.out, obstacle=obstacle)
        if loaded.capped:
            raise InputError(
                f"An axis of '{loaded.capped[0]}' is dynamic up to a bound, which Triton's "
                "openvino backend cannot declare. Use --to onnx, or --package ovms."
            )
        signature = _declared(model.signature, loaded.signature)
        if joining.largest and (fixed := [s for s in signature.outputs if s.shape and s.shape[0]]):
            obstacle = f"the runtime takes the first axis of {fixed[0]} for a fixed one"
            joining = Batching(ctx.out, obstacle=obstacle)

        entries[version_folder.fill(ctx, model, name).as_posix()] = model.digest
        declared = replace(model, signature=signature)
        own = labels.write(ctx, declared, ctx.out / name, classes, classes_output)
        text = config.text(name, signature, settings, joining.largest, own.output if own else None)
        (ctx.out / name / "config.pbtxt").write_bytes(text.encode())
        for warning in settings.warnings:
            ctx.warn(warning)
        ctx.note(_batching_note(name, joining))
        if own:
            single = "" if joining.largest else " Ask for them with one sample in a request."
            ctx.note(f"'{name}' has {len(own.names)} labels on '{own.output}'.{single}")
        ctx.result.setdefault("served", {})[name] = {"max_batch_size": joining.largest}
    return Package(ctx.out, models=entries)


def _declared(verified: Signature, loaded: Signature) -> Signature:
    """Triton demands the runtime's very sizes for outputs, but lets inputs be narrower."""
    for specs, own in ((verified.inputs, loaded.inputs), (verified.outputs, loaded.outputs)):
        if [spec.name for spec in specs] != [spec.name for spec in own]:
            raise InputError(
                "Triton would know the model's tensors by other names than the check did. "
                "Package what `convert` makes of it."
            )
    inputs = tuple(
        ours if ours.shape and None in (theirs.shape or ()) else theirs
        for ours, theirs in zip(verified.inputs, loaded.inputs, strict=True)
    )
    return replace(loaded, inputs=inputs)


def _batching_note(name: str, joining: Batching) -> str:
    if not joining.largest:
        return f"Batching is off for '{name}': {joining.obstacle}."
    return (
        f"Batching is on for '{name}', up to {joining.largest} samples: {joining.requests} "
        "requests got the same answers joined as alone."
    )
