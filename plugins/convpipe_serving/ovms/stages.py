"""`package.ovms`: a folder of models, with its `config.json`."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from convpipe import (
    CheckError,
    Context,
    DataPath,
    Dataset,
    FlowContext,
    InputError,
    Model,
    OnnxModel,
    OpenVINOModel,
    Package,
    StageError,
    ValueRanges,
    Verdict,
    flow,
    stage,
)
from convpipe_serving import labels, limits, names, version_folder
from convpipe_serving.ovms import config

_MODEL_SUFFIXES = (".xml", ".bin", ".onnx")
_WAY_OUT = "Use --to openvino for OVMS, or --package triton for ONNX."


class OnnxInOpenVINO(OpenVINOModel):
    """An ONNX file as OVMS runs it: in OpenVINO, with none of a conversion's repairs."""

    kind = "onnx_in_openvino"
    entry = OnnxModel.entry


@flow("package.ovms")
def ovms(
    ctx: FlowContext,
    models: list[Model],
    name: names.ServedName | None = None,
    named_after: str = "model",
    classes: list[str] | None = None,
    classes_output: str | None = None,
    example: list[Path] | None = None,
    data: DataPath | None = None,
    dataset: Dataset | None = None,
    ranges: ValueRanges | None = None,
    tolerance: float | None = None,
    validate: bool = True,
) -> Package:
    """Write a folder for OpenVINO Model Server, from IRs and ONNX models. Publish it as `ovms`.

    The names and the classes are as for `package.triton`. OVMS runs an ONNX file in OpenVINO, so
    with `validate` the file is checked there too. That check gets `example`, `data`, `dataset`,
    `ranges` and `tolerance`.
    """
    limits.demand_servable("ovms", models)
    inputs = {"example": example, "data": data, "dataset": dataset, "ranges": ranges}
    checking = {**inputs, "tolerance": tolerance}
    run_as = [
        _in_openvino(ctx, model, checking if validate else None)
        if isinstance(model, OnnxModel)
        else model
        for model in models
    ]
    package: Package = ctx.submit(
        write,
        models=models,
        run_as=run_as,
        served_as=names.for_models(models, name or names.stem_of(named_after)),
        classes=classes,
        classes_output=classes_output,
    ).result()
    return package


def _in_openvino(ctx: FlowContext, model: OnnxModel, checking: Mapping[str, Any] | None) -> Model:
    if conditions := model.signature.conditions:
        raise InputError(
            f"The ONNX model holds only where {conditions[0]}, and only ONNX Runtime is known to "
            f"refuse other sizes. OVMS would run it in OpenVINO. {_WAY_OUT}"
        )
    view: Model = ctx.submit(read_onnx, model=model).result()
    if checking is not None:
        reference = replace(model, converted=False)  # The gate asks for its own check.
        verdict: Verdict = ctx.submit(
            "validate", reference=reference, candidate=view, **checking
        ).result()
        if verdict.status != "passed":
            raise CheckError(
                "OVMS runs an ONNX file in OpenVINO, and there this one does not verify. "
                f"{_WAY_OUT}\n{verdict.message}"
            )
        ctx.note("OVMS runs an ONNX file in OpenVINO. This one gives the same answers there.")
    return view


@stage("package.ovms.read_onnx", imports=["openvino"], internal=True)
def read_onnx(ctx: Context, model: OnnxModel) -> OnnxInOpenVINO:
    """Part of `package.ovms`: hand an ONNX file to OpenVINO as it is."""
    ctx.keep(model.path)
    view = OnnxInOpenVINO(
        ctx.out, signature=model.signature, precision=model.precision, quantized=model.quantized
    )
    try:
        ctx.open(view)
    except StageError as error:
        raise InputError(
            f"OVMS runs an ONNX file in OpenVINO, which does not load this one. {_WAY_OUT}"
        ) from error
    return view


@stage("package.ovms.write", internal=True)
def write(
    ctx: Context,
    models: list[Model],
    run_as: list[Model],
    served_as: list[str],
    classes: list[str] | None,
    classes_output: str | None,
) -> Package:
    """Part of `package.ovms`. `run_as` has each model as OpenVINO runs it."""
    entries, configs = {}, []
    for model, running, name in zip(models, run_as, served_as, strict=True):
        _demand_one_model(model)
        loaded = version_folder.loaded(ctx, running)
        entry = version_folder.fill(ctx, model, name)
        entries[entry.as_posix()] = model.digest
        settings = ctx.backend(running).settings_for(running)
        configs.append(config.model_entry(name, loaded.device, settings))
        if any((mapping := config.mapping(model.signature, loaded.signature)).values()):
            _write_json(ctx.out / entry.with_name("mapping_config.json"), mapping)
        for library in version_folder.libraries(model):
            ctx.warn(f"Start OVMS with --cpu_extension {entry.with_name(library).as_posix()}.")
        ctx.note(f"Batching is off for '{name}': OVMS runs each request as it comes.")
        if own := labels.write(ctx, model, ctx.out / name, classes, classes_output):
            ctx.note(f"OVMS gives no labels. Those of '{own.output}' are in {name}/{labels.FILE}.")
    _write_json(ctx.out / "config.json", {"model_config_list": configs})
    return Package(ctx.out, models=entries)


def _demand_one_model(model: Model) -> None:
    """OVMS takes the first file with a model's ending, and one library."""
    for other in (name for name in model.companions if name.endswith(_MODEL_SUFFIXES)):
        raise InputError(
            f"OVMS could take the companion {other} for the model. "
            "Convert a copy of the source without that file."
        )
    if len(found := version_folder.libraries(model)) > 1:
        raise InputError(
            f"OVMS loads one extension library, and the model needs {', '.join(found)}. "
            "Build them as one."
        )


def _write_json(file: Path, content: object) -> None:
    file.write_bytes(f"{json.dumps(content, indent=2, ensure_ascii=False)}\n".encode())
