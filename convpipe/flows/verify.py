"""`verify`: prove published models where they are to run."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from convpipe.errors import ConvpipeError, InputError
from convpipe.files import published_models
from convpipe.files.evidence_file import EVIDENCE_ENDING, EVIDENCE_VERSION, Evidence, beside
from convpipe.sdk.artifacts import Model, Verdict
from convpipe.sdk.context import Context, FlowContext
from convpipe.sdk.parameters import ModelPath
from convpipe.sdk.results import Replay, Verification, VerifiedModel
from convpipe.sdk.signatures import TensorSpec
from convpipe.sdk.stages import flow, stage
from convpipe.system import libraries

_NO_CALLS = "It has no stored calls, so there is nothing to replay."
_PORTABLE = "For this processor, make a model with `optimize --portable`."


@flow("verify")
def verify(ctx: FlowContext, paths: list[ModelPath]) -> Verdict:
    """Check the hashes of published models, then replay the calls that were published with them.

    Each of `paths` is a model, or a folder that holds some. The calls run on the run's device.
    In a folder, a model whose runtime is not installed gets only its hashes checked, as long as
    another one is replayed.
    """
    found: dict[Path, VerifiedModel] = {}
    for path in paths:
        if not (models := published_models.at(path)):
            raise InputError(
                f"{path} holds no published model. Each has its evidence beside it, such as "
                "model.onnx.json. Copy the whole output folder."
            )
        found |= _verified(ctx, models)
    result = Verification(device=ctx.device, models=list(found.values()))
    verdict: Verdict = ctx.submit(judge, found=result).result()
    return verdict


@stage("verify.judge", cache=False, internal=True)
def judge(ctx: Context, found: Verification) -> Verdict:
    """Part of `verify`: give the verdict. If some models fail, it tells only of those."""
    models = found.models
    failed = [model for model in models if model.status == "failed"]
    message = "\n".join(map(_told, failed or models))
    if failed and len(models) > len(failed):
        message += f"\n{len(failed)} of {len(models)} models failed. The others passed."
    return Verdict(
        ctx.out, status="failed" if failed else "passed", message=message, figures=found.to_json()
    )


def _told(model: VerifiedModel) -> str:
    is_named = model.faulty_files[:1] == (model.path,)
    return model.message if is_named else f"{model.path}: {model.message}"


def _verified(ctx: FlowContext, models: list[Path]) -> dict[Path, VerifiedModel]:
    found: dict[Path, VerifiedModel] = {}
    lacking: dict[Path, str] = {}
    for model in models:
        evidence = Evidence.of(model)
        found[model] = outcome = _by_its_files(model, evidence)
        if outcome.status == "failed" or evidence is None:
            continue
        if evidence.calls is None and not evidence.processor_needs:
            found[model] = _with(outcome, _NO_CALLS)
        elif advice := _advice_if_missing(ctx, model):
            lacking[model] = advice
        else:
            found[model] = _replayed(ctx, model, evidence, outcome)
    is_judged = any(one.replay or one.status == "failed" for one in found.values())
    for model, advice in lacking.items():
        if not is_judged:
            raise InputError(f"To run {_shown(model)}, convpipe {advice}")
        found[model] = _with(found[model], "It was not run.")
        ctx.warn(f"To run {_shown(model)} too, convpipe {advice}")
    return found


def _advice_if_missing(ctx: FlowContext, model: Path) -> str | None:
    loader = ctx.stage(ctx.detect(model).stage)
    return libraries.advice_if_missing(loader.imports, libraries.EXTRAS_TO_RUN)


def _by_its_files(model: Path, evidence: Evidence | None) -> VerifiedModel:
    if evidence and evidence.version > EVIDENCE_VERSION and evidence.is_unchanged:
        raise InputError(f"{_shown(model)} is from a newer convpipe. Upgrade it to verify that.")
    if not (file := beside(model, EVIDENCE_ENDING)).exists():
        lost = _faulty(model, [file], intact=0)
        return _with(lost, "If convpipe did not publish this model, check it with `compare`.")
    if evidence is None or not evidence.is_unchanged:
        return _faulty(model, [file], intact=0)
    files = [*evidence.digests, *evidence.other_digests]
    if faulty := [one for one in files if not evidence.is_intact(one)]:
        return _faulty(model, faulty, intact=len(files) - len(faulty))
    if not any(file.is_relative_to(model) for file in evidence.digests):
        own = ", ".join(file.name for file in evidence.graph_files)
        message = f"its evidence is that of {own}. Give the files their published names again."
        return VerifiedModel(path=_shown(model), status="failed", message=message)
    message = f"{len(files)} {'files are' if files[1:] else 'file is'} as published."
    intact = VerifiedModel(
        path=_shown(model), status="passed", message=message, intact_files=len(files)
    )
    if evidence.is_verified:
        return intact
    doubt = "But it was published unverified, so nothing shows that it is right. "
    doubt += "Convert it again, with its check and all of its weights."
    return replace(_with(intact, doubt), status="failed")


def _faulty(model: Path, files: list[Path], *, intact: int) -> VerifiedModel:
    faults = [
        f"{_shown(file)} is {'damaged or changed' if file.exists() else 'missing'}"
        for file in files
    ]
    return VerifiedModel(
        path=_shown(model),
        status="failed",
        message=f"{', and '.join(faults)}. Copy {'them' if files[1:] else 'it'} again.",
        intact_files=intact,
        faulty_files=tuple(map(_shown, files)),
    )


def _replayed(
    ctx: FlowContext, path: Path, evidence: Evidence, intact: VerifiedModel
) -> VerifiedModel:
    try:
        model = _loaded(ctx, path, evidence)
        # A converted model runs in its runtime alone, and never in a stand-in for that.
        replaying = ctx.submit(
            "verify.replay",
            model=replace(model, converted=True),
            calls=evidence.calls,
            inputs=_by_position(evidence.input_names, model.signature.inputs),
            outputs=_by_position(evidence.output_names, model.signature.outputs),
        )
        verdict: Verdict = replaying.result()
    except InputError:
        raise
    except ConvpipeError as error:
        cause = str(error)
        if needs := " and ".join(evidence.processor_needs):
            cause = f"{cause.splitlines()[0]}\nIt needs {needs}. {_PORTABLE}"
        return replace(_with(intact, f"But it does not run here. {cause}"), status="failed")
    replayed = replace(intact, replay=(replay := Replay.from_json(verdict.figures)))
    if verdict.status == "passed":
        return _with(replayed, f"It gives the {verdict.message}" if evidence.calls else _NO_CALLS)
    advice = "Try another --device, or the runtime's version that its evidence names."
    if replay.unmet_needs:
        advice = _PORTABLE
    return replace(_with(replayed, f"But here, {verdict.message} {advice}"), status="failed")


def _loaded(ctx: FlowContext, path: Path, evidence: Evidence) -> Model:
    try:
        model: Model = ctx.submit("load", path=path, bare=True).result()
    except InputError:  # Some files, such as TorchScript's, do not say what they take.
        folder = ctx.submit("verify.example", calls=evidence.calls).result().path
        model = ctx.submit("load", path=path, bare=True, example=folder / "example.npz").result()
    return model


def _by_position(published: Sequence[str], loaded: Sequence[TensorSpec]) -> dict[str, str]:
    """The loaded name for each published one. A torch file keeps only their order."""
    names = [spec.name for spec in loaded]
    if len(names) != len(published) or set(names) == set(published):
        return {}
    return dict(zip(published, names, strict=True))


def _with(outcome: VerifiedModel, sentence: str) -> VerifiedModel:
    return replace(outcome, message=f"{outcome.message} {sentence}")


def _shown(path: Path) -> str:
    tidy = Path(os.path.normpath(path))
    return os.path.relpath(tidy) if tidy.is_relative_to(Path.cwd()) else str(tidy)
