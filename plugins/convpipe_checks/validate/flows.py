"""`validate` and `compare`: which recordings to make, until the verdict is final."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from convpipe import (
    Artifact,
    DataPath,
    Dataset,
    FlowContext,
    Generator,
    InputError,
    Model,
    Shape,
    SizeCondition,
    ValueRanges,
    Verdict,
    flow,
    results,
)
from convpipe_checks import pairing
from convpipe_checks.data import stages as data_stages
from convpipe_checks.data.images import baked
from convpipe_checks.generators import check as generator_check
from convpipe_checks.random_draws import Draws
from convpipe_checks.validate import input_plan, stages
from convpipe_checks.validate.input_plan import GraphUses, InputPlan
from convpipe_checks.validate.options import (
    SAMPLES,
    TRIES,
    SampleCount,
    Tolerance,
    as_run,
    limit_for,
    precision_of,
)
from convpipe_checks.validate.recording import Recording

_SMALL_GUESS = 128


@flow("validate")
def validate(
    ctx: FlowContext,
    reference: Model,
    candidate: Model,
    example: list[Path] | None = None,
    data: DataPath | None = None,
    dataset: Dataset | None = None,
    samples: SampleCount = SAMPLES,
    tolerance: Tolerance = None,
    rename: dict[str, str] | None = None,
    ranges: ValueRanges | None = None,
    any_order: bool = False,
    edges: list[SizeCondition] | None = None,
    store_calls: bool = True,
) -> Verdict:
    """Check that a candidate gives the same answers as its reference.

    `example` is one or more .npz files, each with the inputs of one call. Of `data`, or
    of a `dataset` stage, `samples` are used. Without any of these, the
    inputs are made up from the seed. `tolerance` replaces the limit for the candidate's precision.
    `rename` gives the candidate's name for an input or output of the reference, where they differ.
    `ranges` states inputs' values, as `x=0:255`, and no made-up value leaves them. With
    `any_order`, the candidate's inputs and outputs may be in another order. `edges` are
    conditions on sizes beyond which the model takes another path. It is tried there too.
    Without `store_calls`, the verdict has no calls for `verify`, nor a warning about the runtime's
    defaults. That suits a model that is only a step towards the one to publish.
    """
    reference, candidate = as_run(ctx, reference), as_run(ctx, candidate)
    if reference.converted:
        ctx.warn(f"The reference ({reference.kind}) is itself converted, and that is not checked.")
    if isinstance(reference, Generator) != isinstance(candidate, Generator):
        raise InputError(
            "Only one of the two is a generator. Load the source with --task generate."
        )
    if isinstance(reference, Generator):
        transcript = generator_check.recorded(ctx, reference, example, data, dataset)
        return generator_check.validate(
            ctx, reference, candidate, transcript, tolerance, store_calls
        )
    if baked.read(candidate) and not baked.is_baked(reference):
        images = {"example": example, "data": data, "dataset": dataset, "ranges": ranges}
        pair = {"reference": reference, "candidate": candidate, "rename": rename}
        judged: Verdict = ctx.submit(
            "bake.validate", **pair, **images, tolerance=tolerance, any_order=any_order
        ).result()
        return judged
    names = rename or {}
    pairs = pairing.pair(reference.signature, candidate.signature, names)
    judging: dict[str, object] = {
        "reference": reference,
        "candidate": candidate,
        "tolerance": tolerance,
        "rename": names,
        "any_order": any_order,
        "ranges": ranges,
        "store_calls": store_calls,
    }
    if pairs.fault or (pairs.reordered and not any_order):
        return _verdict(ctx, judging)
    reading = [ctx.submit(stages.graph_uses, model=model) for model in (reference, candidate)]
    ours, theirs = (call.result() for call in reading)
    # The candidate's graph stands in for one that cannot be read, but its names do not.
    draws = ours.draws
    if ours.uses is None and theirs.draws:
        draws = Draws(theirs.draws.kinds)
    if draws and draws.are_certain:
        return _verdict(ctx, {**judging, "draws": draws})
    plan = input_plan.for_pair(
        reference,
        ours,
        candidate,
        theirs,
        pairs.inputs,
        ranges or {},
        has_real_inputs=bool(example or data or dataset),
    )
    plan = replace(plan, edges=tuple(edges or ()))
    given = (pairs.narrowed, example, data, dataset, samples)
    expected = _recorded(ctx, reference, plan, *given)
    if draws and not expected.repeatable and not pairs.state:
        return _verdict(ctx, {**judging, "draws": draws})
    too_small, limit = None, limit_for(reference, candidate, tolerance)
    while theirs.pools and (sizes := _too_small(ctx, candidate, expected, pairs, limit)):
        longer = replace(plan, least_length=2 * expected.first_length)
        again = _recorded(ctx, reference, longer, *given)
        if again.problem:
            break
        too_small, plan, expected = too_small or sizes, longer, again
    verdict = compared(ctx, reference, candidate, expected, pairs, limit, judging)
    for largest in plan.lower_integers:
        if not _fails_on_large_integers(verdict, expected):
            break
        expected = _recorded(ctx, reference, replace(plan, largest_integer=largest), *given)
        verdict = compared(ctx, reference, candidate, expected, pairs, limit, judging)
    if too_small and verdict.status == "passed":
        ctx.warn(
            f"The candidate raises an error on {too_small}, which the reference takes. "
            "That is likely too small for its pooling, so the check began at a size of "
            f"{expected.first_length}."
        )
    return verdict


def _too_small(
    ctx: FlowContext, candidate: Model, expected: Recording, pairs: pairing.Pairs, limit: float
) -> str | None:
    """The first call's sizes, if they are a small guess and the candidate raises an error there.

    Some runtimes let a pooling window reach past the data, so the reference is no judge of that.
    """
    if not 0 < expected.first_length <= _SMALL_GUESS or not expected.repeatable:
        return None
    actual = _answers(ctx, candidate, expected, pairs, limit)
    return None if actual.failed_call else actual.refused_sizes


def _fails_on_large_integers(verdict: Verdict, expected: Recording) -> bool:
    outputs = check.outputs.values() if (check := _figures(verdict)) else ()
    is_large = any(one.worst and one.worst.call in expected.large_calls for one in outputs)
    return verdict.status == "failed" and is_large


def compared(
    ctx: FlowContext,
    reference: Model,
    candidate: Model,
    expected: Recording,
    pairs: pairing.Pairs,
    limit: float,
    judging: dict[str, object],
    own_calls: Recording | None = None,
) -> Verdict:
    """`own_calls` are the same calls as the reference takes them, if it takes other inputs."""
    if expected.problem:
        return _verdict(ctx, {**judging, "expected": expected})
    actual = _answers(ctx, candidate, expected, pairs, limit)
    verdict = _verdict(ctx, judging := {**judging, "expected": expected, "actual": actual})

    if (check := _figures(verdict)) and check.may_be_clipping:
        again = {"calls": expected, "answers": actual, "only": list(check.may_be_clipping)}
        actual = ctx.submit(
            stages.unclipped, model=candidate, inputs=pairs.inputs, **again
        ).result()
        verdict = _verdict(ctx, judging := {**judging, "actual": actual})

    if (check := _figures(verdict)) and check.saturated:
        looking = {"calls": expected, "limit": limit}
        own = {**looking, "calls": own_calls or expected}
        ours = ctx.submit(stages.logits, model=reference, answers=expected, **own).result()
        if ours.has_scores:
            theirs = ctx.submit(
                stages.logits, model=candidate, answers=actual, inputs=pairs.inputs, **looking
            ).result()
            judging |= {"expected_logits": ours, "actual_logits": theirs}
            verdict = _verdict(ctx, judging)

    if (check := _figures(verdict)) and check.may_be_rounding:
        graphs = (
            ctx.submit(stages.graph_uses, model=model).result() for model in (reference, candidate)
        )
        noise = ctx.submit(
            stages.jitter,
            model=reference,
            calls=own_calls or expected,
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
    if isinstance(reference, Generator):
        return generator_check.recorded(ctx, reference, example, data, dataset)
    seen: GraphUses = ctx.submit(stages.graph_uses, model=reference).result()
    if (plan := input_plan.expected(reference, seen, ranges or {})) is None:
        return seen
    return _recorded(ctx, reference, plan, {}, example, data, dataset, SAMPLES)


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
    recording: Recording = ctx.submit(
        stages.sample, model=reference, shapes=shapes, **given
    ).result()
    return recording


def _answers(
    ctx: FlowContext, candidate: Model, expected: Recording, pairs: pairing.Pairs, limit: float
) -> Recording:
    names = {"inputs": pairs.inputs, "outputs": pairs.outputs}
    recording: Recording = ctx.submit(
        stages.infer, model=candidate, calls=expected, limit=limit, **names
    ).result()
    return recording


def _verdict(ctx: FlowContext, arguments: Mapping[str, object]) -> Verdict:
    verdict: Verdict = ctx.submit(stages.judge, **arguments).result()
    return verdict


def _figures(verdict: Verdict) -> results.Check | None:
    check = verdict.read_figures()
    return check if isinstance(check, results.Check) else None
