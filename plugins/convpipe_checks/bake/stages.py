"""`bake`, and the check of what it makes."""

from dataclasses import replace
from pathlib import Path

from convpipe import (
    Context,
    DataPath,
    Dataset,
    FlowContext,
    InputError,
    Model,
    TensorSpec,
    ValueRanges,
    Verdict,
    flow,
    stage,
)
from convpipe_checks import pairing
from convpipe_checks.data import stages as data_stages
from convpipe_checks.data.images import baked
from convpipe_checks.data.options import Layout, Number, Numbers, Options, Size
from convpipe_checks.validate import flows as validate_flows
from convpipe_checks.validate import input_plan
from convpipe_checks.validate import stages as validate_stages
from convpipe_checks.validate.options import Tolerance, limit_for
from convpipe_checks.validate.recording import Recording

_PHOTOS = 16
_PUBLISHED_CALLS = 4
"""The first images are the small ones."""
_BODY_CALLS = "body"


class ImageRecording(Recording):
    """Calls with images, and the reference's answers to the pixels that the baked file made."""

    pixels: str = ""
    """How those compare with the pixels that the reference is meant to get."""
    pixel_fault: str | None = None


@stage("bake")
def bake(
    ctx: Context,
    model: Model,
    input: str | None = None,
    resize: Size | None = None,
    crop: Size | None = None,
    scale: Number | None = None,
    mean: Numbers | None = None,
    std: Numbers | None = None,
    layout: Layout | None = None,
    bgr: bool = False,
) -> Model:
    """Put resizing, cropping and normalising into an ONNX model or an OpenVINO IR.

    It then takes RGB images of any size, as uint8[batch, height, width, 3]. The settings are a hub
    model's own, or these options, which are those of `dataset`. `input` names the image, if
    several inputs could be it. To publish the result, `validate` it against the source.
    """
    from convpipe_checks.bake import baking

    options = Options(
        resize=resize, crop=crop, scale=scale, mean=mean, std=std, layout=layout, bgr=bgr
    )
    return baking.bake(ctx, model, input, options)


@flow("bake.validate")
def validate(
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
    """Check a baked model against one that takes preprocessed images. `validate` leads here.

    One grey level moves the answers by more than a fault in the body may. So the pixels within
    the file are judged by themselves, and its answers against the reference's to those pixels.
    """
    if (marks := baked.read(candidate)) is None:
        raise InputError("The candidate was not made by `bake`. Check it with `validate`.")
    viewed, body = _taking_images(reference, candidate, marks.input, rename or {})
    pairs = pairing.pair(viewed.signature, candidate.signature, rename or {})
    judging: dict[str, object] = {
        "reference": viewed,
        "candidate": candidate,
        "tolerance": tolerance,
        "rename": rename or {},
        "any_order": any_order,
        "ranges": ranges,
    }

    def verdict(**recordings: Recording) -> Verdict:
        judged: Verdict = ctx.submit(validate_stages.judge, **judging, **recordings).result()
        return judged

    if pairs.fault:
        return verdict()
    others, are_private = None, False
    if len(reference.signature.inputs) > 1:
        seen = ctx.submit(validate_stages.graph_uses, model=reference).result()
        plan = input_plan.for_reference(reference, seen, ranges or {})
        trying = {"model": reference, "shapes": {**pairs.narrowed, body.name: body.shape}}
        others = ctx.submit(validate_stages.sample, **trying, plan=plan).result()
        if are_private := bool(others.problem and example):
            others = ctx.submit(
                validate_stages.sample, **trying, plan=plan, example=example
            ).result()
        if others.problem:
            return verdict(expected=others)
    expected: ImageRecording = ctx.submit(
        sample,
        reference=reference,
        candidate=candidate,
        inputs=pairs.inputs,
        others=others,
        are_private=are_private,
        photos=_photos(ctx, candidate, data, dataset),
    ).result()
    if expected.pixel_fault:
        return verdict(actual=replace(expected, problem=expected.pixel_fault), expected=expected)
    own = ctx.submit(body_calls, recording=expected).result()
    limit = limit_for(reference, candidate, tolerance)
    found = validate_flows.compared(
        ctx, reference, candidate, expected, pairs, limit, judging, own_calls=own
    )
    return replace(found, message=f"{found.message}\n{expected.pixels}".rstrip())


@stage("bake.sample", internal=True)
def sample(
    ctx: Context,
    reference: Model,
    candidate: Model,
    inputs: dict[str, str],
    others: Recording | None = None,
    are_private: bool = False,
    photos: Dataset | None = None,
) -> ImageRecording:
    """Part of `validate`: check a baked model's pixels, and record the reference's answers.

    `others` has values for the other inputs. If they `are_private`, no call is published.
    """
    from convpipe_checks.bake import sampling
    from convpipe_checks.validate import recorded_calls
    from convpipe_checks.verify import made_up_calls

    beside = recorded_calls.load(others.path) if others else []
    found = sampling.record(ctx, reference, candidate, inputs, beside, photos)
    (ctx.out / _BODY_CALLS).mkdir()
    recorded_calls.save(ctx.out, found.with_images)
    recorded_calls.save(ctx.out / _BODY_CALLS, found.with_pixels)
    if found.with_pixels and not are_private:
        first = [call for call in found.with_images[:_PUBLISHED_CALLS] if call.made_up]
        made_up_calls.save(ctx, reference, first, has_state=bool(reference.state))
    return ImageRecording(
        ctx.out,
        problem=found.problem,
        has_scores=found.has_scores,
        pixels=found.summary,
        pixel_fault=found.fault,
    )


@stage("bake.body_calls", internal=True)
def body_calls(ctx: Context, recording: ImageRecording) -> Recording:
    """Part of `validate`: the same calls as the reference takes them, with pixels for images."""
    ctx.keep(recording.path / _BODY_CALLS)
    return Recording(ctx.out, has_scores=recording.has_scores)


def _taking_images(
    reference: Model, candidate: Model, body: TensorSpec, rename: dict[str, str]
) -> tuple[Model, TensorSpec]:
    """The reference as if it took the candidate's images, and `body` under the reference's name."""
    own = reference.signature
    shapeless = tuple(replace(spec, shape=None) for spec in own.inputs)
    names = pairing.pair(replace(own, inputs=shapeless), candidate.signature, rename).inputs
    name = next((ours for ours, theirs in names.items() if theirs == body.name), body.name)
    images = {"dtype": "uint8", "shape": ((body.shape or [None])[0], None, None, 3)}
    inputs = tuple(replace(s, **images) if s.name == name else s for s in own.inputs)  # type: ignore[arg-type]
    viewed = replace(reference, signature=replace(own, inputs=inputs, conditions=()))
    return viewed, replace(body, name=name)


def _photos(
    ctx: FlowContext, candidate: Model, data: Path | None, dataset: Dataset | None
) -> Dataset | None:
    """The user's data, if it is images that nothing was done to."""
    if data and not dataset:
        try:
            dataset = data_stages.given(ctx, candidate, data, None, limit=_PHOTOS, labels=False)
        except InputError as error:
            ctx.warn(f"The baked model was checked without {data.name}: {error}")
    if dataset is None:
        return None
    if [(spec.dtype, (spec.shape or ())[2:]) for spec in dataset.specs] == [("uint8", (3,))]:
        return dataset
    ctx.warn("The baked model was checked without the data, which holds no plain RGB images.")
    return None
