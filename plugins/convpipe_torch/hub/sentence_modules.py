"""Read a sentence-transformers model's modules.json. What is not understood gives no embedding."""

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from convpipe import Context
from convpipe_torch.hub.repository import Repository
from convpipe_torch.load import sentence_embedding
from convpipe_torch.load.sentence_embedding import OUTPUT, SentenceModules

FILE = "modules.json"
_POOLING_FLAGS = {  # In the order in which their results are joined.
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_POOLING_KEYS = {
    "pooling_mode",
    "include_prompt",
    "word_embedding_dimension",
    "embedding_dimension",
}
_TOKEN_STATES = {"method": "forward", "method_output_name": "last_hidden_state"}


@dataclass(frozen=True)
class _Module:
    kind: str
    folder: PurePosixPath


def add_embedding(ctx: Context, repository: Repository, model: Any) -> dict[str, Any] | None:
    """Give the model its embedding, and return what a recipe needs to do that again."""
    if not repository.file(FILE):
        return None
    try:
        modules = [_module(entry) for entry in repository.read_json(FILE)]
        encoder = repository.read_json("sentence_bert_config.json") or {}
        _demand_token_states(model, encoder, modules)
        arguments, weights = _read(repository, modules)
        _try_out(model, SentenceModules(**arguments), weights)
    except Exception as error:  # Whatever the files hold, the encoder alone is still right.
        cause = " ".join(str(error).split()).rstrip(".")[:300]
        ctx.warn(f"It gives no {OUTPUT}: {cause}. Apply what {FILE} lists to its outputs yourself.")
        return None
    save_file(weights, ctx.out / sentence_embedding.WEIGHTS)
    sentence_embedding.add_output(model, arguments, ctx.out)
    steps = [f"{' and '.join(arguments['pooling'])} pooling", *(k for k, _ in arguments["layers"])]
    longest = encoder.get("max_seq_length")
    cut = f" sentence-transformers cuts a text at {longest} tokens." if longest else ""
    ctx.note(f"It also gives {OUTPUT}: {', '.join(steps)}.{cut}")
    if encoder.get("do_lower_case"):
        ctx.warn("sentence-transformers puts its texts in lower case. Do so before you tokenise.")
    return arguments


def _try_out(model: Any, modules: SentenceModules, weights: dict[str, Any]) -> None:
    modules.load_state_dict(weights)
    ones = torch.ones(1, 4, dtype=torch.int64)
    with torch.no_grad():
        modules(model.base_model(input_ids=ones, attention_mask=ones)["last_hidden_state"], ones)


def _module(entry: dict[str, str]) -> _Module:
    folder = PurePosixPath(entry["path"])
    if folder.is_absolute() or ".." in folder.parts:
        raise ValueError(f"the module in {folder} lies outside the model")
    is_own = entry["type"].startswith("sentence_transformers.")
    return _Module(entry["type"].rpartition(".")[2] if is_own else entry["type"], folder)


def _demand_token_states(model: Any, settings: dict[str, Any], modules: list[_Module]) -> None:
    known = ("Transformer", "Pooling", "Dropout", *sentence_embedding.LAYERS)
    for module in (module for module in modules if module.kind not in known):
        raise ValueError(f"the module {module.kind} is not known")
    if [m.kind for m in modules[:2]] != ["Transformer", "Pooling"] or modules[0].folder.parts:
        raise ValueError("its modules do not start with this model and a pooling")
    if (
        model.config.is_encoder_decoder
        or model.main_input_name != "input_ids"
        or settings.get("transformer_task", "feature-extraction") != "feature-extraction"
        or not _TOKEN_STATES.items() <= _text_settings(settings).items()
    ):
        raise ValueError("it pools something other than the last states of a text's tokens")
    for key in ("config_args", "config_kwargs", "model_args", "model_kwargs"):
        if changed := ", ".join((settings.get(key) or {}).keys() - {"trust_remote_code"}):
            raise ValueError(f"sentence_bert_config.json changes the model's {changed}")


def _text_settings(settings: dict[str, Any]) -> dict[str, Any]:
    return dict(settings.get("modality_config", {"text": _TOKEN_STATES}).get("text", {}))


def _read(repository: Repository, modules: list[_Module]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments of `SentenceModules`, and its weights."""
    pooling = _pooling_modes(repository.read_json(str(modules[1].folder / "config.json")))
    layers = []
    weights: dict[str, Any] = {}
    for index, module in enumerate(m for m in modules[2:] if m.kind != "Dropout"):
        settings = repository.read_json(str(module.folder / "config.json")) or {}
        ends = (settings.pop(f"module_{end}_name", None) for end in ("input", "output"))
        if module.kind not in sentence_embedding.LAYERS or set(ends) - {None, OUTPUT}:
            raise ValueError(f"its {module.kind} in {module.folder} does not act on the embedding")
        layers.append((module.kind, settings))
        if module.kind != "Normalize":
            own = _weights(repository, module)
            weights |= {f"layers.{index}.{name}": x.float().clone() for name, x in own.items()}
    width = (repository.read_json("config_sentence_transformers.json") or {}).get("truncate_dim")
    return {"pooling": pooling, "layers": layers, "width": width}, weights


def _pooling_modes(settings: dict[str, Any] | None) -> list[str]:
    if settings is None:
        raise ValueError("its pooling has no config.json")
    if not settings.get("include_prompt", True):
        raise ValueError("its pooling leaves out a prompt, whose length no input gives")
    flagged = [mode for flag, mode in _POOLING_FLAGS.items() if settings.get(flag)]
    named = settings.get("pooling_mode") or flagged or "mean"
    modes = [named] if isinstance(named, str) else list(named)
    unknown = settings.keys() - _POOLING_KEYS - _POOLING_FLAGS.keys()
    for name in sorted(unknown | (set(modes) - sentence_embedding.POOLING.keys())):
        raise ValueError(f"its pooling's '{name}' is not known")
    return modes


def _weights(repository: Repository, module: _Module) -> dict[str, Any]:
    try:
        if file := repository.file(str(module.folder / "model.safetensors")):
            return dict(load_file(file))
        if file := repository.file(str(module.folder / "pytorch_model.bin")):
            return dict(torch.load(file, map_location="cpu", weights_only=True))
    except Exception as error:
        raise ValueError(f"the weights in {module.folder} cannot be read") from error
    raise ValueError(f"{module.folder} holds no weights")
