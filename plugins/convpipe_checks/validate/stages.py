"""`validate`, and the stages that it is made of."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from convpipe import (
    Artifact,
    Context,
    DataPath,
    Dataset,
    FlowContext,
    InputShapes,
    Model,
    Shape,
    SizeCondition,
    ValueRanges,
    Verdict,
    flow,
    results,
    stage,
)
from convpipe_checks import pairing
from convpipe_checks.data import stages as data_stages
from convpipe_checks.validate import input_plan
from convpipe_checks.validate.input_plan import GraphUses, InputPlan
from convpipe_checks.validate.recording import Recording

Tolerance = Annotated[float, Field(gt=0, lt=1)] | None
SampleCount = Annotated[int, Field(ge=2)]


_SAMPLES = 64
TRIES = 8
"""How often the reference is nudged, to measure its rounding."""
_LIMITS = {"f32": 1e-4, "f16": 1e-2, "bf16": 5e-2, "int8": 1e-1}


def precision_of(reference: Model, candidate: Model) -> str:
    """The coarsest rounding that can set the two apart."""
    return max(reference.arithmetic, candidate.precision, key=_LIMITS.__getitem__)


def limit_for(reference: Model, candidate: Model, tolerance: float | None) -> float:
    return tolerance or _LIMITS[precision_of(reference, candidate)]


@flow("validate")
def validate(
    ctx: FlowContext,
    reference: Model,
    candidate: Model,
    example: list[Path] | None = None,
    data: DataPath | None = None,
    dataset: Dataset | None = None,
    samples: SampleCount = _SAMPLES,
    tolerance: Tolerance = None,
    rename: dict[str, str] | None = None,
    ranges: ValueRanges | None = None,
    any_order: bool = False,
    edges: list[SizeCondition] | None = None,
) -> Verdict:
    """Check that a candidate gives the same answers as its reference.

    `example` is one or more .npz files, each with the inputs of one call. Of `data`, or
    of a `dataset` stage, `samples` are used. Without any of these, the
    inputs are made up from the seed. `tolerance` replaces the limit for the candidate's precision.
    `rename` gives the candidate's name for an input or output of the reference, where they differ.
    `ranges` states inputs' values, as `x=0:255`, and no made-up value leaves them. With
    `any_order`, the candidate's inputs and outputs may be in another order. `edges` are
    conditions on sizes beyond which the model takes another path. It is tried there too.
    """
    if reference.converted:
        ctx.warn(f"The reference ({reference.kind}) is itself converted, and that is not checked.")
    names = rename or {}
    pairs = pairing.pair(reference.signature, candidate.signature, names)
    judging: dict[str, object] = {
        "reference": reference,
        "candidate": candidate,
        "tolerance": tolerance,
        "rename": names,
        "any_order": any_order,
        "ranges": ranges,
    }
    if pairs.fault or (pairs.reordered and not any_order):
        return _verdict(ctx, judging)
    ours, theirs = (ctx.submit(graph_uses, model=model) for model in (reference, candidate))
    plan = input_plan.for_pair(
        reference,
        ours.result(),
        candidate,
        theirs.result(),
        pairs.inputs,
        ranges or {},
        has_real_inputs=bool(example or data or dataset),
    )
    plan = replace(plan, edges=tuple(edges or ()))
    given = (pairs.narrowed, example, data, dataset, samples)
    expected = _recorded(ctx, reference, plan, *given)
    verdict = _compared(ctx, reference, candidate, expected, pairs, tolerance, judging)
    for largest in plan.lower_integers:
        if not _fails_on_large_integers(verdict, expected):
            break
        expected = _recorded(ctx, reference, replace(plan, largest_integer=largest), *given)
        verdict = _compared(ctx, reference, candidate, expected, pairs, tolerance, judging)
    return verdict


def _fails_on_large_integers(verdict: Verdict, expected: Recording) -> bool:
    outputs = check.outputs.values() if (check := _figures(verdict)) else ()
    is_large = any(one.worst and one.worst.call in expected.large_calls for one in outputs)
    return verdict.status == "failed" and is_large


def _compared(
    ctx: FlowContext,
    reference: Model,
    candidate: Model,
    expected: Recording,
    pairs: pairing.Pairs,
    tolerance: float | None,
    judging: dict[str, object],
) -> Verdict:
    if expected.problem:
        return _verdict(ctx, {**judging, "expected": expected})
    actual = ctx.submit(infer, model=candidate, calls=expected, inputs=pairs.inputs).result()
    verdict = _verdict(ctx, judging := {**judging, "expected": expected, "actual": actual})
    limit = limit_for(reference, candidate, tolerance)

    if (check := _figures(verdict)) and check.may_be_clipping:
        again = {"calls": expected, "answers": actual, "only": list(check.may_be_clipping)}
        actual = ctx.submit(unclipped, model=candidate, inputs=pairs.inputs, **again).result()
        verdict = _verdict(ctx, judging := {**judging, "actual": actual})

    if (check := _figures(verdict)) and check.saturated:
        looking = {"calls": expected, "limit": limit}
        ours = ctx.submit(logits, model=reference, answers=expected, **looking).result()
        if ours.has_scores:
            theirs = ctx.submit(
                logits, model=candidate, answers=actual, inputs=pairs.inputs, **looking
            ).result()
            judging |= {"expected_logits": ours, "actual_logits": theirs}
            verdict = _verdict(ctx, judging)

    if (check := _figures(verdict)) and check.may_be_rounding:
        graphs = (ctx.submit(graph_uses, model=model).result() for model in (reference, candidate))
        noise = ctx.submit(
            jitter,
            model=reference,
            calls=expected,
            precision=precision_of(reference, candidate),
            only=list(check.may_be_rounding),
            tries=TRIES if verdict.status == "failed" else TRIES // 2,
            logits_limit=limit if "expected_logits" in judging else None,
            positional=any(seen.computes_positions for seen in graphs),
        )
        verdict = _verdict(ctx, {**judging, "noise": noise.result()})
    return verdict


@flow("compare")
def compare(
    ctx: FlowContext,
    reference: Model,
    candidate: Model,
    example: list[Path] | None = None,
    data: DataPath | None = None,
    dataset: Dataset | None = None,
    tolerance: Tolerance = None,
    rename: dict[str, str] | None = None,
    ranges: ValueRanges | None = None,
    any_order: bool = False,
) -> Verdict:
    """Like `validate`, for a pair that was converted elsewhere and whose names may differ."""
    obvious = pairing.leftovers(reference.signature, candidate.signature, rename or {})
    for ours, theirs in obvious.items():
        ctx.note(f"Paired '{ours}' with '{theirs}': neither has another counterpart.")
    pair = {"reference": reference, "candidate": candidate, "rename": obvious | (rename or {})}
    inputs = {"example": example, "data": data, "dataset": dataset, "ranges": ranges}
    verdict: Verdict = ctx.submit(
        validate, **pair, **inputs, tolerance=tolerance, any_order=any_order
    ).result()
    return verdict


@flow("validate.ahead", internal=True)
def ahead(
    ctx: FlowContext,
    reference: Model,
    example: list[Path] | None = None,
    data: DataPath | None = None,
    dataset: Dataset | None = None,
    ranges: ValueRanges | None = None,
) -> Artifact:
    """The part of `validate` that needs no candidate, and so can run beside the conversion.

    It is reused unless the candidate's graph shows more values to try.
    """
    seen: GraphUses = ctx.submit(graph_uses, model=reference).result()
    takes_ids = any(spec.dtype in ("int32", "int64") for spec in reference.signature.inputs)
    if seen.uses is None and takes_ids:  # The candidate's graph is sure to show more.
        return seen
    plan = input_plan.for_reference(reference, seen, ranges or {})
    return _recorded(ctx, reference, plan, {}, example, data, dataset, _SAMPLES)


def _recorded(
    ctx: FlowContext,
    reference: Model,
    plan: InputPlan,
    shapes: Mapping[str, Shape],
    example: list[Path] | None,
    data: Path | None,
    dataset: Dataset | None,
    samples: int,
) -> Recording:
    if data or dataset:
        dataset = data_stages.given(ctx, reference, data, dataset, limit=samples, labels=False)
    given = {"example": example, "dataset": dataset, "samples": samples, "plan": plan}
    recording: Recording = ctx.submit(sample, model=reference, shapes=shapes, **given).result()
    return recording


def _verdict(ctx: FlowContext, arguments: Mapping[str, object]) -> Verdict:
    verdict: Verdict = ctx.submit(judge, **arguments).result()
    return verdict


def _figures(verdict: Verdict) -> results.Check | None:
    check = verdict.read_figures()
    return check if isinstance(check, results.Check) else None


@stage("validate.uses", internal=True)
def graph_uses(ctx: Context, model: Model) -> GraphUses:
    """Part of `validate`: read from a model's graph what it does with its inputs."""
    from convpipe_checks.validate.inputs import graph_uses

    backend = ctx.backend(model)
    if not backend.graph:
        return GraphUses(ctx.out, narrows=dict(backend.narrows))
    graph = backend.graph(model)
    return GraphUses(
        ctx.out,
        uses=graph_uses.read(graph, model.signature.inputs),
        narrows=dict(backend.narrows),
        computes_positions=graph_uses.computes_positions(graph),
    )


@stage("validate.sample", internal=True)
def sample(
    ctx: Context,
    model: Model,
    shapes: InputShapes | None = None,
    example: list[Path] | None = None,
    dataset: Dataset | None = None,
    samples: SampleCount = _SAMPLES,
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
def infer(ctx: Context, model: Model, calls: Recording, inputs: dict[str, str]) -> Recording:
    """Part of `validate`: record the candidate's answers to the reference's calls."""
    from convpipe_checks.validate import replay

    return Recording(ctx.out, **replay.record_candidate(ctx, model, calls.path, inputs))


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
    return Recording(ctx.out, has_scores=answers.has_scores, unclipped=changed)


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
) -> Verdict:
    """Part of `validate`: compare the two recordings. A diagnosis gets `ranges` from here."""
    from convpipe_checks.validate import domain, verdict
    from convpipe_checks.validate.output_comparison import Limits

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
    may_clip = candidate.precision == "int8" and not ranges
    closer = verdict.CloserLook(
        noise=noise, expected_logits=expected_logits, actual_logits=actual_logits, may_clip=may_clip
    )
    judgement = verdict.judge(reference.signature, pairs, expected, actual, limits, closer)
    if expected and not expected.problem and expected.repeatable:
        verdict.save_worst_call(ctx.out, reference.signature, expected, actual, judgement)
    if judgement.status == "passed" and isinstance(check := judgement.result, results.Check):
        narrows = ctx.backend(candidate).narrows
        narrowed = input_plan.narrowed_types(reference, candidate, narrows, pairs.inputs)
        warnings = [*domain.narrower_types(check, reference.signature, narrowed), pairs.reordered]
        for warning in filter(None, warnings):
            ctx.warn(warning)
    return Verdict(
        ctx.out,
        status=judgement.status,
        message=judgement.message,
        figures=judgement.result.to_json() if judgement.result else {},
        judged=(candidate.digest,),
        reference=reference.digest,
    )
