"""The stages that `validate` is made of."""

from dataclasses import replace
from pathlib import Path

from convpipe import (
    Artifact,
    Context,
    Dataset,
    InputShapes,
    Model,
    ValueRanges,
    Verdict,
    results,
    stage,
)
from convpipe_checks import pairing, random_draws
from convpipe_checks.random_draws import Draws
from convpipe_checks.validate import input_plan
from convpipe_checks.validate.input_plan import GraphUses, InputPlan
from convpipe_checks.validate.options import (
    INTEGERS,
    SAMPLES,
    TRIES,
    SampleCount,
    Tolerance,
    limit_for,
    precision_of,
)
from convpipe_checks.validate.recording import Recording
from convpipe_checks.verify.records import FOR_MODEL


@stage("validate.uses", internal=True)
def graph_uses(ctx: Context, model: Model) -> GraphUses:
    """Part of `validate`: read from a model's graph what it does with its inputs."""
    from convpipe_checks.validate.inputs import graph_uses, vocabularies

    backend = ctx.backend(model)
    if not backend.graph:
        return GraphUses(ctx.out, narrows=dict(backend.narrows))
    graph = backend.graph(model)
    return GraphUses(
        ctx.out,
        uses=graph_uses.read(graph, model.signature.inputs),
        narrows=dict(backend.narrows),
        computes_positions=graph_uses.computes_positions(graph),
        words=vocabularies.read(graph, model.signature.inputs),
        draws=random_draws.find(graph, model.signature),
        pools=any(op.kind.endswith("Pool") and "Global" not in op.kind for op in graph.operations),
    )


@stage("validate.sample", internal=True)
def sample(
    ctx: Context,
    model: Model,
    shapes: InputShapes | None = None,
    example: list[Path] | None = None,
    dataset: Dataset | None = None,
    samples: SampleCount = SAMPLES,
    plan: InputPlan | None = None,
) -> Recording:
    """Part of `validate`: choose inputs that the reference takes, and record its answers."""
    from convpipe_checks.validate.inputs import sampler, user_inputs

    specs = pairing.narrow(model.signature.inputs, shapes or {})
    given = user_inputs.read_examples(ctx, specs, example or [])
    given += user_inputs.some_calls(dataset, model, specs, samples) if dataset else []
    found = sampler.record_reference(ctx, model, specs, given, plan or InputPlan())
    return Recording(ctx.out, **found)


@stage("validate.infer", internal=True)
def infer(
    ctx: Context,
    model: Model,
    calls: Recording,
    inputs: dict[str, str],
    outputs: dict[str, str] | None = None,
    limit: float | None = None,
) -> Recording:
    """Part of `validate`: record the candidate's answers to the reference's calls.

    With `outputs` and `limit`, it also stores the calls that are to be published with it.
    """
    from convpipe_checks.validate import replay
    from convpipe_checks.verify import storing

    opened = replay.RememberingModel(ctx.open(model))
    recording = Recording(
        ctx.out, **replay.record_candidate(ctx, model, opened.run, calls.path, inputs)
    )
    if recording.problem or not (outputs and limit):
        return recording
    names = storing.Names(inputs=inputs, outputs=outputs)
    fresh = ctx.open(model) if model.state else opened.recall_or_run
    return replace(
        recording, at_defaults=storing.store(ctx, model, fresh, calls.path, names, limit)
    )


@stage("validate.unclipped", internal=True)
def unclipped(
    ctx: Context,
    model: Model,
    calls: Recording,
    answers: Recording,
    inputs: dict[str, str],
    only: list[int],
) -> Recording:
    """Part of `validate`: run a quantised candidate on some calls again, without its clipping."""
    from convpipe_checks.validate import replay

    changed = replay.record_unclipped(ctx, model, calls.path, answers.path, inputs, only)
    if (answers.path / FOR_MODEL).exists():
        ctx.keep(answers.path / FOR_MODEL)
    return replace(answers, path=ctx.out, unclipped=changed)


@stage("validate.logits", internal=True)
def logits(
    ctx: Context,
    model: Model,
    calls: Recording,
    answers: Recording,
    limit: float,
    inputs: dict[str, str] | None = None,
) -> Recording:
    """Part of `validate`: record the logits behind a model's probabilities."""
    from convpipe_checks.validate import logits

    names = inputs or {spec.name: spec.name for spec in model.signature.inputs}
    found = logits.record(ctx, model, calls.path, answers.path, names, limit)
    return Recording(ctx.out, has_scores=found)


@stage("validate.jitter", internal=True)
def jitter(
    ctx: Context,
    model: Model,
    calls: Recording,
    precision: str,
    only: list[int],
    tries: int = TRIES,
    logits_limit: float | None = None,
    positional: bool = False,
) -> Recording:
    """Part of `validate`: measure how far rounding alone moves the reference's answers."""
    from convpipe_checks.validate import noise, recorded_calls

    made = recorded_calls.load(calls.path)
    return Recording(
        ctx.out, **noise.record(ctx, model, made, only, precision, tries, logits_limit, positional)
    )


@stage("validate.judge", internal=True)
def judge(
    ctx: Context,
    reference: Artifact,
    candidate: Artifact,
    expected: Recording | None = None,
    actual: Recording | None = None,
    noise: Recording | None = None,
    tolerance: Tolerance = None,
    rename: dict[str, str] | None = None,
    expected_logits: Recording | None = None,
    actual_logits: Recording | None = None,
    any_order: bool = False,
    ranges: ValueRanges | None = None,
    draws: Draws | None = None,
    store_calls: bool = True,
) -> Verdict:
    """Part of `validate`: compare the two recordings. A diagnosis gets `ranges` from here.

    With `draws`, the reference is known to be random, and there is nothing to compare.
    """
    from convpipe_checks.arrays import is_float
    from convpipe_checks.validate import domain, figures, verdict
    from convpipe_checks.validate.output_comparison import Limits
    from convpipe_checks.verify import storing

    assert isinstance(reference, Model) and isinstance(candidate, Model)
    pairs = pairing.pair(reference.signature, candidate.signature, rename or {})
    if pairs.reordered and not any_order:
        advice = "If all callers go by name, pass 'any_order' (--any-order)."
        pairs = replace(pairs, fault=f"{pairs.reordered} {advice}")
    limit = limit_for(reference, candidate, tolerance)
    # A blanket limit for a low precision is far more than the rounding of most models.
    is_blanket = tolerance is None and precision_of(reference, candidate) != "f32"
    # In f32, a norm magnifies the rounding of a long sum of equal values more than any nudge.
    limits = Limits(limit=limit, unmeasured=limit, logits_margin=8)
    if is_blanket:
        limits = Limits(limit=limit, unmeasured=limit / 10)
    # Values within a stated range are the user's word, and the candidate must take them.
    # A reference that is quantised itself clips where the candidate does.
    may_clip = candidate.precision in INTEGERS and reference.arithmetic != "int8" and not ranges
    # Nor does a lower precision's rounding excuse it there: the source has no such rounding.
    is_lowered = precision_of(reference, candidate) != precision_of(reference, reference)
    floats = {spec.name for spec in reference.signature.inputs if is_float(spec.dtype)}
    closer = verdict.CloserLook(
        noise=noise,
        expected_logits=expected_logits,
        actual_logits=actual_logits,
        may_clip=may_clip,
        holds_every_call=is_lowered and bool(floats) and floats <= set(ranges or ()),
    )
    if draws:
        unrepeatable = results.UnrepeatableReference(repeatable=False)
        judgement = verdict.Judgement("failed", random_draws.refusal(draws), unrepeatable)
    else:
        judgement = verdict.judge(reference, pairs, expected, actual, limits, closer)
    if expected and not expected.problem and expected.repeatable:
        verdict.save_worst_call(ctx.out, reference.signature, expected, actual, judgement)
    if judgement.status == "passed" and isinstance(check := judgement.result, results.Check):
        narrows = ctx.backend(candidate).narrows
        narrowed = input_plan.narrowed_types(reference, candidate, narrows, pairs.inputs)
        warnings = domain.narrower_types(
            check, reference.signature, candidate.kind, narrowed, is_stated=bool(ranges)
        )
        for warning in filter(None, [*warnings, pairs.reordered, figures.far_off_warning(check)]):
            ctx.warn(warning)
    judged = Verdict(
        ctx.out,
        status=judgement.status,
        message=judgement.message,
        figures=judgement.result.to_json() if judgement.result else {},
        judged=(candidate.digest,),
        reference=reference.digest,
    )
    return storing.attach(ctx, judged, candidate, actual) if actual and store_calls else judged
