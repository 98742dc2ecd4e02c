"""From a Transformers model's name or folder to a model artifact."""

import contextlib
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers

from convpipe import Context, InputError, Shape, TorchModel
from convpipe_torch.load import examples, interface, loader, pretrained
from convpipe_torch.load.builder import BuiltModel

_IMAGE_SETTINGS = "preprocessor_config.json"


def load(
    ctx: Context, name: str | None, path: Path | None, partial: bool, hints: interface.Hints
) -> TorchModel:
    if bool(name) == bool(path):
        raise InputError("hf.load takes either 'name' or 'path'.")
    source, _, revision = (str(path), "", "") if path else str(name).partition("@")
    options = {"revision": revision or None, "local_files_only": bool(path)}
    try:
        model, report = pretrained.read(source, ctx.trust_code, **options)
    except Exception as error:
        raise InputError(f"{source} cannot be loaded: {_why(error)}") from error
    initial = sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})
    if initial and not partial:
        raise InputError(
            f"{source} has no fitting values for {', '.join(initial[:20])}. "
            "Check its config.json, or load what fits with --partial."
        )
    ignored = sorted(report["unexpected_keys"])
    ctx.result["weights"] = {"ignored": ignored, "initial": initial}
    # A spare head is usual. A spare layer means that the config describes another model.
    own = {_unnumbered(name, model) for name in model.state_dict()}
    spare = [name for name in ignored if _unnumbered(name, model) in own]
    if spare and not partial:
        raise InputError(
            f"{source} holds more layers than its config.json asks for, such as {spare[0]}. "
            "Check its config.json, or load what fits with --partial."
        )
    if ignored:
        ctx.warn(f"A {type(model).__name__} has no place for {', '.join(ignored[:20])}.")
    if initial:
        ctx.warn(f"These kept their initial values: {', '.join(initial)}.")
    if commit := getattr(model.config, "_commit_hash", None):
        ctx.result["revision"] = commit
    at_revision = f", at revision {commit[:12]}" if commit else ""
    ctx.note(f"It is a {type(model).__name__}{at_revision}.")

    folder = ctx.out / TorchModel.entry
    model.save_pretrained(folder)
    text_inputs = _keep_tokenizer(model, source, folder, options)
    if file := _optional_file(source, _IMAGE_SETTINGS, options):
        ctx.keep(Path(file), f"{TorchModel.entry}/{_IMAGE_SETTINGS}")
    if _optional_file(source, "modules.json", options):
        ctx.warn("This is the encoder alone. Pool and normalise its output as modules.json says.")
    suited = _example(model, text_inputs, folder)
    if suited and (shaped := [hints.inputs[n] for n in suited.arguments if hints.inputs.get(n)]):
        # A text's inputs all have one shape.
        inputs = {**dict.fromkeys(suited.arguments, shaped[0]), **hints.inputs}
        hints = replace(hints, inputs=inputs)
    found = interface.find(ctx, BuiltModel(model.requires_grad_(False)), hints, suited)
    recipe = {"format": "transformers", "file": TorchModel.entry, "trusted": ctx.trust_code}
    return loader.artifact(ctx, recipe, found, bool(initial))


def _unnumbered(name: str, model: Any) -> str:
    return re.sub(r"\.\d+\.", ".N.", name.removeprefix(f"{model.base_model_prefix}."))


def _keep_tokenizer(model: Any, source: str, folder: Path, options: dict[str, Any]) -> list[str]:
    """Returns the inputs that it makes."""
    files = ("tokenizer.json", "tokenizer_config.json", "vocab.txt", "vocab.json")
    if model.main_input_name == "input_ids" and any(
        _optional_file(source, f, options) for f in files
    ):
        with contextlib.suppress(Exception):  # The model can do without.
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                source, trust_remote_code=False, **options
            )
            tokenizer.save_pretrained(folder)
            return list(tokenizer.model_input_names)
    segments = ["token_type_ids"] * (getattr(model.config, "type_vocab_size", 0) > 1)
    return ["input_ids", "attention_mask", *segments]


def _optional_file(source: str, name: str, options: dict[str, Any]) -> Any:
    with contextlib.suppress(OSError):
        return transformers.utils.cached_file(source, name, **options)
    return None


def _example(model: Any, text_inputs: list[str], folder: Path) -> examples.Example | None:
    config, taken = model.config, examples.parameters_of(model).names
    shapes: dict[str, Shape]
    if model.main_input_name == "input_ids":
        length = min(12, getattr(config, "max_position_embeddings", 12) - 2)
        names = [name for name in taken if name in text_inputs]
        tensors = {name: examples.made_up([2, length], torch.int64) for name in names}
        shapes = dict.fromkeys(names, (None, None))
    elif model.main_input_name == "pixel_values":
        size = [getattr(config, "num_channels", 3), *_image_size(config, folder)]
        tensors = {"pixel_values": examples.made_up([2, *size], torch.float32)}
        shapes = {"pixel_values": (None, *size)}
    else:
        return None
    return examples.Example(tensors, "its config", shapes)


def _image_size(config: Any, folder: Path) -> tuple[int, int]:
    file = folder / _IMAGE_SETTINGS
    settings = json.loads(file.read_bytes()) if file.is_file() else {}
    cropped = settings.get("do_center_crop") and settings.get("crop_size")
    size = cropped or settings.get("size") or getattr(config, "image_size", 224)
    if isinstance(size, dict):
        size = [size.get(side) or size.get("shortest_edge", 224) for side in ("height", "width")]
    return (size, size) if isinstance(size, int) else (size[0], size[1])


def _why(error: Exception) -> str:
    if "trust_remote_code" in str(error):
        return "it brings code of its own. If you trust its author, pass --trust-code."
    return " ".join(str(error).split())[:400]
