"""From the user's files to a model artifact."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from convpipe import Context, InputError, TorchModel, check_file, describe_file
from convpipe_torch import flat
from convpipe_torch.detection import format_of
from convpipe_torch.load import archive_check, checkpoints, hyperparameters, interface, state_check
from convpipe_torch.load.builder import BuiltModel, Recipe, build


def keep_sources(
    ctx: Context,
    path: Path,
    model_class: Path | None,
    hparams: Path | None,
    weights_key: str | None,
    partial: bool,
) -> Recipe:
    """Check the files, copy them into the artifact, and say how to build the model from them."""
    check_file(path)
    if (kind := format_of(path)) is None:
        raise InputError(f"{path} is no PyTorch file: it is {describe_file(path)}.")
    if kind not in ("legacy", "safetensors"):
        checkpoints.check_archive(path)
    if kind in ("script", "program"):
        if model_class or hparams or weights_key or partial:
            flags = "--model-class, --hparams, --weights-key and --partial"
            raise InputError(f"{path.name} holds the whole model. Leave out {flags}.")
        if not ctx.trust_code:
            archive_check.refuse_code(path, kind)
    elif model_class and not hparams:
        hparams = _logged_hparams(ctx, path)
    if hparams:
        hyperparameters.read(hparams)  # So that a mistake is reported under the user's path.
        ctx.keep(hparams, f"source/hparams{hparams.suffix}")
    ctx.keep(path, "source/model")
    return {
        "format": kind,
        "file": "source/model",
        "name": path.name,
        "model_class": model_class and ctx.keep_code(model_class),
        "hparams": hparams and f"source/hparams{hparams.suffix}",
        "weights_key": weights_key,
        "partial": partial,
        "trusted": ctx.trust_code,
        "seed": ctx.seed,
    }


def load(ctx: Context, recipe: Recipe, hints: interface.Hints) -> TorchModel:
    built = build(ctx.out, recipe)
    for note in built.notes:
        ctx.note(note)
    for warning in built.warnings:
        ctx.warn(warning)
    partial = _judge_weights(ctx, built, recipe)
    found = interface.find(ctx, built, hints)
    if not found.state:
        state_check.check(flat.Flat(built.model, found.call), found.example)
    if built.weights and not partial and _depends_on_the_seed(ctx, recipe, found):
        text = (
            "The model draws random values when it is built, and the checkpoint does not hold "
            "them, so it is not the model that was trained."
        )
        if not (partial := recipe["partial"]):
            raise InputError(f"{text} Save them with register_buffer, or pass --partial.")
        ctx.warn(text)
    return artifact(ctx, recipe, found, partial)


def artifact(ctx: Context, recipe: Recipe, found: interface.Interface, partial: bool) -> TorchModel:
    state = found.state.specs if found.state else ()
    zeros = (np.zeros([size or 0 for size in spec.shape or ()]) for spec in state)
    np.savez(ctx.out / flat.EXAMPLE, *map(flat.to_numpy, found.example), *zeros)
    recipe = {**recipe, "call": asdict(found.call)}
    if found.state:
        recipe["state"] = found.state.paths
    return TorchModel(
        ctx.out,
        signature=found.signature,
        recipe=recipe,
        partial=partial,
        precision=found.arithmetic,
        arithmetic=found.arithmetic,
        state=state,
    )


def _logged_hparams(ctx: Context, path: Path) -> Path | None:
    places = hyperparameters.beside(path)
    for place in places:
        ctx.depends_on(place)
    found = next((place for place in places if place.is_file() and place.stat().st_size), None)
    if found is None or path.suffix != ".ckpt":
        return None
    if hyperparameters.in_checkpoint(checkpoints.read(path, path.name, trusted=ctx.trust_code)):
        return None
    ctx.note(f"Took the hyperparameters in {found.name}. --hparams overrides this.")
    return found


def _judge_weights(ctx: Context, built: BuiltModel, recipe: Recipe) -> bool:
    """Raise unless the weights are good enough. Returns whether some kept their initial values."""
    if (report := built.weights) is None:
        return False
    faults = "".join(f"\n  {line}" for line in report.faults())
    if not any(not name.endswith("num_batches_tracked") for name in report.loaded):
        advice = "Check --model-class, --hparams and --weights-key."
        raise InputError(f"Nothing in {recipe['name']} fits the model. {advice}{faults}")
    if faults and not recipe["partial"]:
        advice = "Check --model-class and --hparams, or load what fits with --partial."
        raise InputError(f"{recipe['name']} does not fit the model. {advice}{faults}")
    initial, ignored = [*report.missing, *report.misshapen], [*report.unexpected, *report.misshapen]
    ctx.result["weights"] = {"loaded": report.loaded, "ignored": ignored, "initial": initial}
    if faults:
        ending = f" {len(initial)} kept their initial values." if initial else ""
        ctx.warn(f"Loaded {len(report.loaded)} tensors of {recipe['name']}.{ending}{faults}")
    return bool(initial)


def _depends_on_the_seed(ctx: Context, recipe: Recipe, found: interface.Interface) -> bool:
    """Comparing cannot show this, since both sides would share the same draw."""
    answers = []
    for seed in (ctx.seed, ctx.seed ^ 1):
        model = build(ctx.out, {**recipe, "seed": seed}).model
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            np.random.seed(0)
            answers.append(flat.Flat(model, found.call).run(found.example))
    return not flat.agree(*answers)
