"""Transformers models, from the Hugging Face hub or from a folder."""

import contextlib
import json
from pathlib import Path
from typing import Any

import torch
import transformers

from convpipe import Context, InputError, Shape, TorchModel
from convpipe_torch import examples, interface, loading
from convpipe_torch.building import Built

_IMAGE_SETTINGS = "preprocessor_config.json"


def load(
    ctx: Context, name: str | None, path: Path | None, partial: bool, hints: interface.Hints
) -> TorchModel:
    if bool(name) == bool(path):
        raise InputError("hf.load takes either 'name' or 'path'.")
    source, _, revision = (str(path), "", "") if path else str(name).partition("@")
    options = {"revision": revision or None, "local_files_only": bool(path)}
    try:
        model, report = _from_pretrained(source, ctx.trust_code, **options)
    except Exception as error:
        raise InputError(f"{source} cannot be loaded: {_why(error)}") from error
    initial = sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])})
    if initial and not partial:
        raise InputError(
            f"{source} has no fitting values for {', '.join(initial[:20])}. "
            "Check its config.json, or load what fits with --partial."
        )
    ctx.result["weights"] = {"ignored": sorted(report["unexpected_keys"]), "initial": initial}
    if initial:
        ctx.warn(f"These kept their initial values: {', '.join(initial)}.")
    if commit := getattr(model.config, "_commit_hash", None):
        ctx.result["revision"] = commit
    ctx.note(
        f"It is a {type(model).__name__}" + (f", at revision {commit[:12]}." if commit else ".")
    )

    folder = ctx.out / TorchModel.entry
    model.save_pretrained(folder)
    text_inputs = _keep_tokenizer(model, source, folder, options)
    if file := _optional_file(source, _IMAGE_SETTINGS, options):
        ctx.keep(Path(file), f"{TorchModel.entry}/{_IMAGE_SETTINGS}")
    if _optional_file(source, "modules.json", options):
        ctx.warn("This is the encoder alone. Pool and normalise its output as modules.json says.")
    suited = _example(model, text_inputs, folder)
    found = interface.find(ctx, Built(model.requires_grad_(False)), hints, suited)
    recipe = {"format": "transformers", "file": TorchModel.entry, "trusted": ctx.trust_code}
    return loading.artifact(ctx, recipe, found, bool(initial))


def from_folder(folder: Path, trusted: bool) -> Any:
    return _from_pretrained(str(folder), trusted, local_files_only=True)[0]


def _from_pretrained(source: str, trusted: bool, **options: Any) -> tuple[Any, Any]:
    transformers.utils.logging.disable_progress_bar()
    options["trust_remote_code"] = trusted
    config = transformers.AutoConfig.from_pretrained(source, **options)
    if config.is_encoder_decoder:
        raise ValueError("it is an encoder-decoder, and convpipe takes encoders and classifiers.")
    config.use_cache = False
    named = (config.architectures or [""])[0]
    remote = (
        auto for auto, code in getattr(config, "auto_map", {}).items() if code.endswith(named)
    )
    kind = next((auto for auto in remote if trusted and named), named)
    builder = getattr(transformers, kind or "AutoModel", transformers.AutoModel)
    model, report = builder.from_pretrained(
        source,
        config=config,
        dtype=torch.float32,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
        **options,
    )
    if named and type(model).__name__ != named:
        raise ValueError(f"it is a {named}, which this transformers lacks. Upgrade it.")
    return model, report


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
