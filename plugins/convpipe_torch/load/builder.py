"""Build the user's model from the files in its artifact: frozen, and in eval mode."""

import contextlib
import random
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from convpipe import InputError, SizeCondition, import_object
from convpipe_torch import lightning_cli, programs
from convpipe_torch.load import checkpoints, hyperparameters, observers, operator_packages, weights
from convpipe_torch.sizes import declared

Recipe = dict[str, Any]


@dataclass
class BuiltModel:
    model: Any
    program: Any = None
    """The ExportedProgram, if the source is one."""
    conditions: tuple[SizeCondition, ...] | None = None
    """Those in its file's metadata, if convpipe wrote that."""
    weights: "weights.LoadReport | None" = None
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def build(folder: Path, recipe: Recipe, *, device: str = "cpu") -> BuiltModel:
    file = folder / recipe["file"]
    if recipe["format"] in ("program", "script"):
        operator_packages.import_for(file, recipe["name"], trusted=recipe["trusted"])
    if recipe["format"] == "program":
        with file.open("rb") as stream:
            program = programs.on_device(torch.export.load(stream), device)
        model = programs.unguarded(program).requires_grad_(False)
        return BuiltModel(model, program, conditions=declared.stored_in(file))
    if recipe["format"] == "script":
        script, stored = torch.jit.load(file, map_location="cpu"), declared.stored_in(file)
        built = BuiltModel(
            programs.unguarded_script(script) if stored else script, conditions=stored
        )
    elif recipe["format"] == "transformers":
        from convpipe_torch.load import (  # Transformers may not be installed.
            pretrained,
            sentence_embedding,
        )

        kind = (named := recipe.get("model_class")) and import_object(named, folder=folder)
        model, _ = pretrained.read(str(file), recipe["trusted"], kind, local_files_only=True)
        if modules := recipe.get("sentence_modules"):
            sentence_embedding.add_output(model, modules, folder)
        built = BuiltModel(pretrained.without_cache(model))
    else:
        with _seeded(recipe["seed"]):
            built = _from_checkpoint(folder, recipe, on_gpu=device != "cpu")
    built.model.eval()
    if count := observers.switch_off(built.model):
        built.notes.append(f"Switched off the observers of quantisation-aware training ({count}).")
    for parameter in built.model.parameters():
        parameter.requires_grad_(False)
    for module in built.model.modules():
        if hasattr(type(module), "_jit_is_scripting"):
            module._jit_is_scripting = True  # Or Lightning's `trainer` raises during a trace.
    return built


def _from_checkpoint(folder: Path, recipe: Recipe, on_gpu: bool) -> BuiltModel:
    name, factory = recipe["name"], None
    if recipe["model_class"]:
        factory = import_object(recipe["model_class"], folder=folder)
    with _as_if_run_as_a_script(factory if recipe["trusted"] else None):
        checkpoint = checkpoints.read(folder / recipe["file"], name, trusted=recipe["trusted"])
    whole = checkpoint
    if isinstance(checkpoint, Mapping) and (recipe["weights_key"] or not factory):
        whole = checkpoint.get(recipe["weights_key"] or "model")
    if isinstance(whole, torch.nn.Module):
        if whole is not checkpoint and whole.state_dict() and not recipe["weights_key"]:
            # This refuses a head that lies beside it.
            weights.find(checkpoint, whole, None, [], recipe["partial"])
        return BuiltModel(weights.unwrapped(whole), notes=["Unpickled the whole model."])
    if getattr(whole, "is_module", False):
        raise InputError(
            f"{name} is a whole pickled model ({whole.name}), and reading it runs code. "
            "If you trust its author, pass --trust-code."
        )
    if factory is None:
        raise InputError(
            f"{name} holds weights, but not the model's code. "
            "Name its class with --model-class FILE.py:NAME."
        )

    built = BuiltModel(None)
    given = hyperparameters.read(folder / recipe["hparams"]) if recipe["hparams"] else {}
    built.model = model = weights.unwrapped(_construct(factory, checkpoint, given, on_gpu, built))
    for hook, arguments in (
        ("configure_model", ()),
        ("on_load_checkpoint", (checkpoint,)),
        ("load_model_specific", (checkpoint,)),
    ):
        # Outside Lightning, `configure_model` may mean anything.
        if hasattr(model, hook) and (arguments or hasattr(model, "on_load_checkpoint")):
            try:
                getattr(model, hook)(*arguments)
            except Exception as error:
                raise InputError(f"{hook} failed on {name}: {error!r}") from error
    saved = weights.find(checkpoint, model, recipe["weights_key"], built.notes, recipe["partial"])
    built.weights = weights.give(model, saved, built.notes)
    return built


def _construct(
    factory: Any, checkpoint: Any, given: Mapping[str, Any], on_gpu: bool, built: BuiltModel
) -> Any:
    if isinstance(factory, torch.nn.Module):
        return factory
    title = getattr(factory, "__name__", "--model-class")
    if not callable(factory):
        raise InputError(f"{title} must name a class or a function, not {type(factory).__name__}.")
    saved = hyperparameters.in_checkpoint(checkpoint)
    lost = [] if isinstance(saved, Mapping) or given else checkpoints.stand_ins(saved)
    saved = saved if isinstance(saved, Mapping) else {}
    saved_as = str(checkpoint.get("hparams_name", "")) if saved else ""
    arguments = hyperparameters.arguments_for(
        factory, saved, given, on_gpu=on_gpu, notes=built.notes, saved_as=saved_as
    )
    built.warnings += lightning_cli.check_class(factory, {**given, **saved})
    if differing := "; ".join(hyperparameters.passed_over(factory, checkpoint, arguments)):
        built.warnings.append(f"{title} keeps its defaults: {differing}. Choose with --hparams.")
    if lost := lost or checkpoints.stand_ins(arguments):
        raise InputError(
            f"The checkpoint's hyperparameters hold a pickled {lost[0]}. Give plain values with "
            "--hparams, or pass --trust-code if you trust its author."
        )
    try:
        model = factory(**lightning_cli.with_modules(factory, arguments))
    except InputError:
        raise
    except Exception as error:
        lacking = isinstance(error, TypeError | AttributeError | KeyError)
        advice = " Give its arguments with --hparams." * lacking
        raise InputError(f"{title} could not be built: {error!r}.{advice}") from error
    if not isinstance(model, torch.nn.Module):
        raise InputError(f"{title} gave {type(model).__name__}, not a torch.nn.Module.")
    return model


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """Every stage builds the model anew, and each must get the same initial values."""
    states = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])


@contextlib.contextmanager
def _as_if_run_as_a_script(factory: Any) -> Iterator[None]:
    """A training script pickles its own classes as `__main__.Name`."""
    main = sys.modules["__main__"]
    sys.modules["__main__"] = sys.modules.get(getattr(factory, "__module__", ""), main)
    try:
        yield
    finally:
        sys.modules["__main__"] = main
