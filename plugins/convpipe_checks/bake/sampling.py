"""Run a baked model's preprocessing on images, and the reference on the pixels that it makes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, islice

import numpy as np
from PIL import Image

from convpipe import Context, Dataset, InputError, Model, Predict, TensorSpec
from convpipe_checks.arrays import Array, as_array, as_arrays, is_float, numpy_dtype
from convpipe_checks.bake import baking, front, made_up_images
from convpipe_checks.bake.pixel_difference import Difference
from convpipe_checks.data import fitting
from convpipe_checks.data.images import baked, settings
from convpipe_checks.data.images.settings import Recipe
from convpipe_checks.validate import recorded_calls, replay
from convpipe_checks.validate.recorded_calls import RecordedCall


@dataclass(frozen=True, kw_only=True)
class Sampled:
    with_images: list[RecordedCall] = field(default_factory=list)
    with_pixels: list[RecordedCall] = field(default_factory=list)
    """The same calls, as the reference takes them."""
    summary: str = ""
    fault: str | None = None
    """What is wrong with the candidate's pixels."""
    problem: str | None = None
    """Why the reference gave too few answers."""
    has_scores: bool = True


def record(
    ctx: Context,
    reference: Model,
    candidate: Model,
    names: dict[str, str],
    others: Sequence[RecordedCall],
    photos: Dataset | None,
) -> Sampled:
    marks = baked.read(candidate)
    assert marks
    (own,) = (s for s in reference.signature.inputs if names[s.name] == marks.input.name)
    spec = replace(marks.input, name=own.name)
    recipe = baking.recipe_for(reference, spec, marks.options)
    maker = f"its {recipe.processor.name}'s" if recipe.processor else "PIL's"
    read_pixels, predict = _open_pixels(ctx, candidate), ctx.open(reference)
    with_images, with_pixels, total, refusal = [], [], Difference(), "it takes too few sizes"
    for call in _image_calls(ctx, spec, recipe, others, photos):
        inputs = replay.for_candidate(candidate, names, call.inputs)
        if not candidate.signature.holds_for({name: x.shape for name, x in inputs.items()}):
            continue
        want = _wanted_pixels(call, spec, recipe)
        try:
            got = as_array(read_pixels(inputs)[front.PIXELS])
        except Exception as error:
            return Sampled(
                with_images=[call], fault=f"The candidate fails on {call.label}: {_gist(error)}"
            )
        if got.shape != want.shape:
            shapes = f"the shape {list(got.shape)}, and {maker} have {list(want.shape)}"
            return Sampled(with_images=[call], fault=f"On {call.label}, its pixels have {shapes}.")
        difference = Difference.between(want, got, recipe)
        if not difference.is_rounding:
            fault = f"On {call.label}, its pixels are not {maker}: {difference}."
            return Sampled(with_images=[call], fault=fault)
        total += difference
        fed = {**call.inputs, spec.name: got.astype(numpy_dtype(own.dtype))}
        try:
            call.outputs = as_arrays(predict(as_arrays(fed)))
        except Exception as error:  # Where the steps fix no size, the body may not take them all.
            refusal = f"on {call.label}, {_gist(error)}"
            continue
        with_images.append(call)
        with_pixels.append(replace(call, inputs=fed))
    if len(with_images) < 2:
        return Sampled(problem=refusal)
    if not total.is_rare:
        return Sampled(with_images=with_images, fault=f"Its pixels are not {maker}: {total}.")
    has_scores = recorded_calls.add_scores(ctx, reference, with_pixels)
    for call, answered in zip(with_images, with_pixels, strict=True):
        call.scores = answered.scores
    return Sampled(
        with_images=with_images,
        with_pixels=with_pixels,
        summary=f"Its pixels are {maker}: {total}.",
        has_scores=has_scores,
    )


def _open_pixels(ctx: Context, model: Model) -> Predict:
    if (open_tensor := ctx.backend(model).open_tensor) is None:
        raise InputError(
            f"The pixels within a {model.kind} model cannot be read. Check it against the baked "
            "model that it was made from."
        )
    device = model.device or ctx.device
    return open_tensor(model, front.PIXELS, device=device, settings=dict(model.settings))


def _image_calls(
    ctx: Context,
    spec: TensorSpec,
    recipe: Recipe,
    others: Sequence[RecordedCall],
    photos: Dataset | None,
) -> Iterator[RecordedCall]:
    """`others` hold values for the model's other inputs, and so settle the size of each batch."""
    random, fixed = np.random.default_rng(ctx.seed), spec.shape[0] if spec.shape else None
    beside = cycle(others or [RecordedCall(label="")])

    def call(label: str, images: Iterator[Array], usual: int, made_up: bool) -> RecordedCall:
        other = next(beside)
        batch = len(other.inputs[spec.name]) if other.inputs else fixed or usual
        inputs = {**other.inputs, spec.name: np.stack(list(islice(images, batch)))}
        return RecordedCall(label=label, made_up=made_up and other.made_up, inputs=inputs)

    for index, (height, width) in enumerate(made_up_images.sizes_for(recipe.steps)):
        images = made_up_images.images(random, height, width)
        if index % 4 == 0:  # The others begin with a sharp one.
            next(images)
        yield call(f"an image of {height}x{width}", images, 2 if index < 2 else 1, made_up=True)
    for photo in photos.batches(1) if photos else ():
        (levels,) = photo.tensors.values()
        yield call(photo.names[0], cycle(levels), 1, made_up=False)


def _wanted_pixels(call: RecordedCall, spec: TensorSpec, recipe: Recipe) -> Array:
    """As reading the images as data gives them."""
    images = (Image.fromarray(levels).convert(recipe.mode) for levels in call.inputs[spec.name])
    values = np.concatenate([settings.pixels(image, recipe, call.label) for image in images])
    return fitting.normalised(values, recipe.options, spec) if is_float(spec.dtype) else values


def _gist(error: Exception) -> str:
    return " ".join(str(error).split())[-400:]
