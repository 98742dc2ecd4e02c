"""The check of a generator: feed it the reference's tokens, and compare the logits at each step."""

from dataclasses import replace
from pathlib import Path

from convpipe import (
    Artifact,
    Context,
    Dataset,
    FlowContext,
    Generator,
    InputError,
    Model,
    Verdict,
    read_arrays,
    results,
    stage,
)
from convpipe_checks.data import stages as data_stages
from convpipe_checks.generators.records import Replayed, Rounding, Transcript
from convpipe_checks.validate.options import limit_for, precision_of

_OWN_SAMPLES = 8


def recorded(
    ctx: FlowContext,
    reference: Model,
    example: list[Path] | None,
    data: Path | None,
    dataset: Dataset | None,
) -> Transcript:
    if data or dataset:
        dataset = data_stages.given(ctx, reference, data, dataset, limit=_OWN_SAMPLES, labels=False)
    made: Transcript = ctx.submit(
        record, model=reference, example=example, dataset=dataset
    ).result()
    return made


def validate(
    ctx: FlowContext,
    reference: Model,
    candidate: Model,
    transcript: Transcript,
    tolerance: float | None,
    store_calls: bool,
) -> Verdict:
    limit = limit_for(reference, candidate, tolerance)
    replayed = ctx.submit(replay, model=candidate, transcript=transcript, limit=limit).result()
    judging: dict[str, object] = {
        "reference": reference,
        "candidate": candidate,
        "tolerance": tolerance,
        "store_calls": store_calls,
    }
    judging |= {"transcript": transcript, "replayed": replayed}
    verdict: Verdict = ctx.submit(judge, **judging).result()
    if doubtful := results.Check.from_json(verdict.figures).may_be_rounding:
        measured = ctx.submit(
            jitter,
            model=reference,
            transcript=transcript,
            episodes=sorted({transcript.turns[turn].episode for turn in doubtful}),
            precision=precision_of(reference, candidate),
        )
        verdict = ctx.submit(judge, **judging, rounding=measured.result()).result()
    return verdict


@stage("generator.record", hardware=True, internal=True)
def record(
    ctx: Context, model: Model, example: list[Path] | None, dataset: Dataset | None
) -> Transcript:
    """Part of `validate`: lead the reference through made-up episodes, and the user's own."""
    from convpipe_checks.generators import episodes, transcripts

    assert isinstance(model, Generator)
    decoding, main = model.decoding, model.signature.inputs[0].name
    batches = [(path.name, read_arrays(path)) for path in example or []]
    if dataset:
        samples = dataset.batches(1, stop=_OWN_SAMPLES)
        batches += [(sample.names[0], sample.tensors) for sample in samples]
    own = []
    for label, given in batches:
        tensors = {main: next(iter(given.values()))} if len(given) == 1 else given
        if main not in tensors or not model.signature.inputs[0].takes(tensors[main].shape):
            raise InputError(f"{label} needs {model.signature.inputs[0]}.")
        for row in range(min(len(tensors[main]), _OWN_SAMPLES)):
            sample = {name: x[row : row + 1] for name, x in tensors.items()}
            own.append(episodes.of_sample(decoding, f"{label}, row {row}", sample))
    every = [*episodes.made_up(decoding, ctx.seed), *own]
    return transcripts.record(ctx.out, decoding, ctx.open(model), every)


@stage("generator.replay", hardware=True, internal=True)
def replay(ctx: Context, model: Model, transcript: Transcript, limit: float) -> Replayed:
    """Part of `validate`: give the candidate the same calls."""
    from convpipe_checks.generators import verdict
    from convpipe_checks.verify import storing

    predict = ctx.open(model)
    differences = tuple(verdict.differences(predict, transcript))
    at_defaults = storing.store(ctx, model, predict, transcript.path, None, limit)
    return Replayed(ctx.out, differences=differences, at_defaults=at_defaults)


@stage("generator.jitter", hardware=True, internal=True)
def jitter(
    ctx: Context, model: Model, transcript: Transcript, episodes: list[str], precision: str
) -> Rounding:
    """Part of `validate`: measure how far rounding moves the reference's logits."""
    from convpipe_checks.generators import verdict

    return Rounding(ctx.out, reach=verdict.rounding(ctx, model, transcript, episodes, precision))


@stage("generator.judge", internal=True)
def judge(
    ctx: Context,
    reference: Artifact,
    candidate: Artifact,
    transcript: Transcript,
    replayed: Replayed,
    tolerance: float | None,
    rounding: Rounding | None = None,
    store_calls: bool = True,
) -> Verdict:
    """Part of `validate`: give the verdict."""
    from convpipe_checks.generators import verdict
    from convpipe_checks.verify import storing

    assert isinstance(reference, Model) and isinstance(candidate, Model)
    limit = limit_for(reference, candidate, tolerance)
    reach = rounding.reach if rounding else None
    found = verdict.judge(ctx, transcript, replayed.differences, limit, reach)
    judged = replace(found, judged=(candidate.digest,), reference=reference.digest)
    return storing.attach(ctx, judged, candidate, replayed) if store_calls else judged
