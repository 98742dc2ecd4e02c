"""The stages that `diagnose` is made of."""

from pathlib import Path
from typing import Any

from convpipe import Artifact, Context, Dataset, Files, Model, Trace, stage
from convpipe_checks import pairing
from convpipe_checks.diagnose.findings import Findings, Layers
from convpipe_checks.validate.options import TRIES


@stage("diagnose.batch", internal=True)
def first_batch(ctx: Context, model: Artifact, dataset: Dataset) -> Files:
    """Part of `diagnose`: save some samples as an example."""
    from convpipe_checks.validate import recorded_calls

    assert isinstance(model, Model)
    recorded_calls.save_example(ctx.out, next(dataset.calls(model, dataset.samples))[0])
    return Files(ctx.out)


@stage("diagnose.call", internal=True)
def one_call(ctx: Context, model: Artifact, example: Path) -> Dataset:
    """Part of `diagnose`: read the call to look at."""
    from convpipe_checks.validate.inputs import user_inputs

    assert isinstance(model, Model)
    return Dataset.of_call(
        ctx.out, user_inputs.read_examples(ctx, model.signature.inputs, [example])[0].inputs
    )


@stage("diagnose.rename", internal=True)
def renamed(
    ctx: Context, call: Dataset, reference: Artifact, candidate: Artifact, rename: dict[str, str]
) -> Dataset:
    """Part of `diagnose`: the same call for the candidate."""
    from convpipe_checks.validate import replay

    assert isinstance(reference, Model) and isinstance(candidate, Model)
    pairs = pairing.pair(reference.signature, candidate.signature, rename)
    return Dataset.of_call(ctx.out, replay.for_candidate(candidate, pairs.inputs, call.call()))


@stage("diagnose.reference", internal=True)
def ask_reference(ctx: Context, model: Model, call: Dataset, limit: float) -> Findings:
    """Part of `diagnose`: record how the reference answers."""
    from convpipe_checks import arrays
    from convpipe_checks.diagnose import causes
    from convpipe_checks.validate import recorded_calls

    predict, inputs = ctx.open(model), call.call()
    outputs = arrays.as_arrays(predict(arrays.as_arrays(inputs)))
    recorded_calls.save(ctx.out, [recorded_calls.RecordedCall(label="call", outputs=outputs)])
    return Findings(ctx.out, mixes_samples=causes.mixes_samples(predict, inputs, limit))


@stage("diagnose.candidate", internal=True)
def ask_candidate(
    ctx: Context,
    model: Model,
    reference: Artifact,
    rename: dict[str, str],
    call: Dataset,
    wanted: Findings,
    limit: float,
) -> Findings:
    """Part of `diagnose`: try the candidate on the call, and on rearranged forms of it."""
    from convpipe_checks import arrays, tensor_error
    from convpipe_checks.diagnose import causes
    from convpipe_checks.validate import recorded_calls, replay

    assert isinstance(reference, Model)
    pairs, opened = pairing.pair(reference.signature, model.signature, rename), ctx.open(model)

    def predict(inputs: Any) -> Any:
        outputs = opened(replay.for_candidate(model, pairs.inputs, inputs))
        return {name: outputs[own] for name, own in pairs.outputs.items()}

    inputs, outputs = call.call(), recorded_calls.load(wanted.path)[0].outputs
    found = list(causes.from_outside(predict, inputs, outputs, limit))
    if not wanted.mixes_samples and causes.mixes_samples(predict, inputs, limit):
        found.append(causes.batch_statistics())
    try:
        got = arrays.as_arrays(predict(inputs))
    except Exception:
        return Findings(ctx.out, causes=tuple(found))
    recorded_calls.save(ctx.out, [recorded_calls.RecordedCall(label="call", outputs=got)])
    differs = any(tensor_error.worst(y, got[name]) > limit / 10 for name, y in outputs.items())
    return Findings(ctx.out, causes=tuple(found), differs=differs)


@stage("diagnose.rounding", internal=True)
def measure_rounding(
    ctx: Context,
    model: Model,
    call: Dataset,
    wanted: Findings,
    seen: Findings,
    precision: str,
    limit: float,
) -> Findings:
    """Part of `diagnose`: see whether rounding moves the reference as far as the error."""
    from convpipe_checks.validate import noise, output_comparison, recorded_calls

    calls = [recorded_calls.RecordedCall(label="call", inputs=call.call())]
    want, got = (recorded_calls.load(one.path)[0].outputs for one in (wanted, seen))
    (found,), _ = noise.measure(ctx, model, calls, precision, TRIES)
    limits = output_comparison.Limits(limit=limit, unmeasured=limit / 10)
    series = (
        output_comparison.Series(
            name=name,
            want=[y],
            got=[got[name]],
            moved={0: found.moved[name]} if name in found.moved else {},
            reshaped=[0] if name in found.reshaped else [],
        )
        for name, y in want.items()
    )
    faults = (output_comparison.compare(one, calls, limits).fault for one in series)
    return Findings(ctx.out, within_rounding=not any(faults))


@stage("diagnose.layers", internal=True)
def compare_layers(
    ctx: Context, ours: Trace, theirs: Trace, limit: float, precision: str
) -> Layers:
    """Part of `diagnose`: pair the layers of two traces, and find the first that is wrong."""
    from convpipe_checks.diagnose import layer_errors

    found, call = layer_errors.examine(ours, theirs, limit, precision)
    return Layers(**vars(Dataset.write(ctx.out, call, whole_calls=True)), found=found)


@stage("diagnose.cut", internal=True)
def run_cut(ctx: Context, model: Model, call: Dataset) -> Findings:
    """Part of `diagnose`: run the cut on the reference's values, and keep all that it takes."""
    import numpy as np

    from convpipe_checks.diagnose import step_matching

    given = next(call.batches(1))
    assert given.labels is not None
    names = [spec.name for spec in model.signature.inputs]
    inputs = dict(zip(names, call.call().values(), strict=True))
    (actual,), expected = ctx.open(model)(inputs).values(), given.labels[0, ...]
    ctx.keep(model.path)
    np.savez(ctx.out / "inputs.npz", allow_pickle=False, **inputs)
    np.save(ctx.out / "expected.npy", expected)
    np.save(ctx.out / "actual.npy", actual)
    return Findings(ctx.out, cut_error=step_matching.difference(expected, np.asarray(actual)))


@stage("diagnose.nothing", internal=True)
def nothing(ctx: Context) -> Files:
    """Part of `diagnose`: an empty folder, where there is no reproducer."""
    return Files(ctx.out)
