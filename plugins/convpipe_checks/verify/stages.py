"""The stages that store calls for a model that a metric has judged, and the one that replays."""

from dataclasses import replace
from pathlib import Path

from convpipe import (
    Artifact,
    Context,
    Files,
    FlowContext,
    Generator,
    InputShapes,
    Model,
    Verdict,
    results,
    stage,
)
from convpipe_checks import pairing
from convpipe_checks.generators import check as generator_check
from convpipe_checks.validate import input_plan
from convpipe_checks.validate import stages as validate_stages
from convpipe_checks.validate.input_plan import InputPlan
from convpipe_checks.validate.options import as_run, limit_for
from convpipe_checks.verify.records import CandidateCalls, MadeUpCalls

_SATURATES = "its int8 products saturate: it needs VNNI, which this processor lacks."


def with_stored_calls(
    ctx: FlowContext, verdict: Verdict, reference: Model, candidate: Model
) -> Verdict:
    """The same verdict, with calls to publish. `validate` stores them as it goes."""
    renamed = pairing.leftovers(reference.signature, candidate.signature, {})
    pairs = pairing.pair(reference.signature, candidate.signature, renamed)
    if pairs.fault:
        return verdict
    if isinstance(reference, Generator):
        made_up: Artifact = generator_check.recorded(ctx, reference, None, None, None)
    else:
        ours, theirs = (
            ctx.submit(validate_stages.graph_uses, model=model).result()
            for model in (reference, candidate)
        )
        plan = input_plan.for_pair(reference, ours, candidate, theirs, pairs.inputs, {})
        made_up = ctx.submit(make_up, model=reference, shapes=pairs.narrowed, plan=plan).result()
    names = {"inputs": pairs.inputs, "outputs": pairs.outputs}
    limit = limit_for(reference, ctx.as_run(candidate), None)
    found = ctx.submit(store, model=candidate, made_up=made_up, limit=limit, **names).result()
    attached: Verdict = ctx.submit(attach, verdict=verdict, model=candidate, found=found).result()
    return attached


@stage("verify.make_up", internal=True)
def make_up(ctx: Context, model: Model, shapes: InputShapes, plan: InputPlan) -> MadeUpCalls:
    """Record the reference's answers to a few made-up calls."""
    from convpipe_checks.validate.inputs import sampler
    from convpipe_checks.verify import made_up_calls

    specs = pairing.narrow(model.signature.inputs, shapes)
    trials = sampler.from_nothing(ctx.open(model), specs, plan, ctx.seed)
    made_up_calls.record(ctx, model, trials, has_state=bool(model.state))
    return MadeUpCalls(ctx.out)


@stage("verify.store", internal=True)
def store(
    ctx: Context,
    model: Model,
    made_up: Artifact,
    inputs: dict[str, str],
    outputs: dict[str, str],
    limit: float,
) -> CandidateCalls:
    """Give those calls to the candidate."""
    from convpipe_checks.verify import storing

    names = None if isinstance(model, Generator) else storing.Names(inputs=inputs, outputs=outputs)
    at_defaults = storing.store(ctx, model, ctx.open(model), made_up.path, names, limit)
    return CandidateCalls(ctx.out, at_defaults=at_defaults)


@stage("verify.attach", internal=True)
def attach(ctx: Context, verdict: Verdict, model: Artifact, found: CandidateCalls) -> Verdict:
    """Add the calls to the verdict's files."""
    from convpipe_checks.verify import storing

    assert isinstance(model, Model)
    ctx.keep(verdict.path)
    return storing.attach(ctx, replace(verdict, path=ctx.out), model, found)


@stage("verify.example", internal=True)
def example(ctx: Context, calls: Path) -> Files:
    """Part of `verify`: write the first stored call's inputs, in their order, as `example.npz`."""
    import numpy as np

    from convpipe_checks.verify import stored_calls

    np.savez(ctx.out / "example.npz", *stored_calls.load(calls).calls[0].inputs.values())
    return Files(ctx.out)


@stage("verify.replay", cache=False, internal=True)
def replay(
    ctx: Context,
    model: Model,
    calls: Path | None,
    inputs: dict[str, str] | None = None,
    outputs: dict[str, str] | None = None,
) -> Verdict:
    """Part of `verify`: compare a published model with its stored answers, on this machine.

    `inputs` and `outputs` have the model's name for each stored one that differs.
    """
    from convpipe_checks.verify import replaying, stored_calls

    unmet = tuple(ctx.unmet_needs(model))
    if calls is None:  # Then only the processor can be judged.
        figures = results.Replay(calls=0, error=0, limit=0, unmet_needs=unmet).to_json()
        if "vnni" in unmet:
            return Verdict(ctx.out, status="failed", message=_SATURATES, figures=figures)
        return Verdict(ctx.out, status="passed", message="", figures=figures)
    stored = stored_calls.load(calls)
    tried = [one.renamed(inputs or {}, outputs or {}) for one in stored.calls]
    if (running := as_run(ctx, model)).arithmetic != model.arithmetic:
        least = limit_for(running, running, None)
        tried = [replace(call, limit=max(call.limit, least)) for call in tried]
    stored = replace(stored, calls=tried)
    worst = replaying.worst(ctx.open(model), stored.calls)
    found = results.Replay(
        calls=sum(bool(call.answers) for call in stored.calls),
        error=worst.error,
        limit=worst.call.limit,
        are_own_answers=stored.are_own_answers,
        unmet_needs=unmet,
    )
    if "vnni" in found.unmet_needs:  # A few made-up calls need not show what real ones would.
        shown = f" Indeed, {worst}" if worst.share_of_limit > 1 else ""
        message = _SATURATES + shown
        return Verdict(ctx.out, status="failed", message=message, figures=found.to_json())
    if worst.share_of_limit > 1:
        causes = (f"It needs {need}, which this processor lacks." for need in found.unmet_needs)
        message = " ".join([str(worst), *causes])
        return Verdict(ctx.out, status="failed", message=message, figures=found.to_json())
    found = replace(found, at_defaults=replaying.at_defaults(ctx, model, stored.calls))
    replaying.warn_if_over(ctx, found.at_defaults)
    whose = "where it was checked" if stored.are_own_answers else "its source"
    message = (
        f"same answers as {whose} on {found.calls} call{'s' * (found.calls > 1)}. "
        f"The error is {found.error:.2g}, and the limit {found.limit:.2g}."
    )
    return Verdict(ctx.out, status="passed", message=message, figures=found.to_json())
