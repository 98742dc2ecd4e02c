"""From a Transformers model's name or folder to a model artifact."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import transformers

from convpipe import Context, InputError, Model, TorchModel, import_object
from convpipe_torch.generators import loading as generators
from convpipe_torch.hub import (
    axis_names,
    companions,
    example_call,
    heads,
    load_errors,
    revisions,
    sentence_modules,
    weight_files,
)
from convpipe_torch.hub.repository import Repository
from convpipe_torch.load import interface, loader, pretrained
from convpipe_torch.load.builder import BuiltModel

_CLASS = "transformers:BertModel"
_NAME_THE_CLASS = (
    "Name its class with --model-class FILE.py:NAME or transformers:NAME, and check the labels "
    "in its config.json. Or leave those weights out with --partial."
)


def load(
    ctx: Context,
    source: str,
    commit: str | None,
    model_class: Path | None,
    partial: bool,
    hints: interface.Hints,
    task: str | None,
) -> Model:
    online = commit is not None and revisions.can_download(source, commit)
    repository = Repository(source, commit, online)
    repository.ask_for([*companions.LOOKED_FOR, sentence_modules.FILE])
    kept_class = model_class and ctx.keep_code(model_class)
    kind = import_object(kept_class, folder=ctx.out) if kept_class else None
    if kind and not (isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel)):
        raise InputError(f"--model-class must name a Transformers model's class, such as {_CLASS}.")

    def read(kind: Any) -> tuple[Any, Any]:
        try:
            return pretrained.read(source, ctx.trust_code, kind, **repository.options)
        except Exception as error:
            raise InputError(
                f"{source} cannot be loaded: {load_errors.explained(error)}"
            ) from error

    model, report = read(kind)
    fit, choices = heads.fit_of(model, report), []
    if fit.initial and not (kind or partial) and repository.file(sentence_modules.FILE):
        # Its config may name the class that it was trained from, though that head is gone.
        model, report = read(transformers.AutoModel)
        fit = heads.fit_of(model, report)
    # Where the config names a class, missing weights alone are no reason to take a smaller one.
    if not kind and (fit.lost or (fit.initial and not model.config.architectures)):
        choices = heads.fitting_classes(model.config, read)
        if match := heads.only_match(choices, model.config):
            ctx.warn(_changed_class(model.config, match, choices))
            model, fit = read(getattr(transformers, match.name))[0], match
    if not partial:
        _refuse_a_misfit(source, model, fit, choices)
    if fit.ignored:
        ctx.warn(f"A {fit.name} has no place for {', '.join(fit.ignored[:20])}.")
    if fit.initial:
        ctx.warn(f"These kept their initial values: {', '.join(fit.initial)}.")
    ctx.note(f"It is a {fit.name}, at revision {commit}." if commit else f"It is a {fit.name}.")

    folder = ctx.out / TorchModel.entry
    weight_files.save(model, repository, folder, trusted=ctx.trust_code, kind=kind)
    companions.save(ctx, repository, folder)
    kept = companions.keep(ctx, folder)
    recipe = {
        "format": "transformers",
        "file": TorchModel.entry,
        "trusted": ctx.trust_code,
        "model_class": kept_class,
        "weights": {"ignored": fit.ignored, "initial": fit.initial},
    }
    if generators.is_wanted(model, task):
        if hints.inputs or hints.outputs or hints.constants:
            raise InputError(
                "A generator's tensors are fixed. Leave out --input, --output and --const."
            )
        generator: Model = generators.artifact(ctx, model, recipe, hints.example)
        kept = (*generator.companions, *kept)
        return replace(generator, partial=bool(fit.initial), companions=kept)
    if model.can_generate():
        ctx.note("It is converted without a cache. For generating text, pass --task generate.")
    pretrained.without_cache(model)
    if modules := sentence_modules.add_embedding(ctx, repository, model):
        recipe["sentence_modules"] = modules
    found = _interface(ctx, model.requires_grad_(False), folder, hints)
    return replace(loader.artifact(ctx, recipe, found, bool(fit.initial)), companions=kept)


def _interface(
    ctx: Context, model: Any, folder: Path, hints: interface.Hints
) -> interface.Interface:
    if (call := example_call.find(ctx, model, folder, hints)) is None:
        return interface.find(ctx, BuiltModel(model), hints)
    found = interface.find(ctx, BuiltModel(model), call.spread(hints), call.for_interface(hints))
    return found if found.state else axis_names.added(model, found, call)


def _changed_class(config: Any, match: heads.Fit, choices: list[heads.Fit]) -> str:
    named = f"a {config.architectures[0]}" if config.architectures else "no class"
    others = " or a ".join(fit.name for fit in choices if fit is not match)
    also = f" A {others} would leave some of them out." if others else ""
    return (
        f"Its config.json names {named}, and its weights are those of a {match.name}, so that "
        f"was built.{also} --model-class transformers:NAME overrides this."
    )


def _refuse_a_misfit(source: str, model: Any, fit: heads.Fit, choices: list[heads.Fit]) -> None:
    own = {_unnumbered(name, model) for name in model.state_dict()}
    advice = "Check its config.json or --model-class, or load what fits with --partial."
    if spare := [name for name in fit.lost if _unnumbered(name, model) in own]:
        fault = f"holds more layers than its config.json asks for, such as {spare[0]}"
        raise InputError(f"{source} {fault}. {advice}")
    if fit.lost:
        flags = "".join(f"\n  --model-class transformers:{choice.name}" for choice in choices)
        advice = f"Choose its class:{flags}" if flags else _NAME_THE_CLASS
        raise InputError(
            f"{source} holds trained weights that a {fit.name} has no place for: "
            f"{', '.join(fit.lost[:20])}.\n{advice}"
        )
    if fit.initial:
        raise InputError(
            f"{source} has no fitting values for {', '.join(fit.initial[:20])}. {advice}"
        )


def _unnumbered(name: str, model: Any) -> str:
    return re.sub(r"\.\d+\.", ".N.", name.removeprefix(f"{model.base_model_prefix}."))
