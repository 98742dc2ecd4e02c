"""Build a Transformers model as the class that its config names."""

from typing import Any

import torch
import transformers


def _config(source: str, trusted: bool, kind: Any, **options: Any) -> Any:
    transformers.utils.logging.disable_progress_bar()
    reader = getattr(kind, "config_class", None) or transformers.AutoConfig
    return reader.from_pretrained(source, trust_remote_code=trusted, **options)


def read(source: str, trusted: bool, kind: Any = None, **options: Any) -> tuple[Any, Any]:
    """The model, and the report of which weights fitted it. `kind` overrides the class."""
    config = _config(source, trusted, kind, **options)
    named = "" if kind else (config.architectures or [""])[0]
    own_code = getattr(config, "auto_map", {})
    remote = (auto for auto, code in own_code.items() if code.endswith(named))
    title = next((auto for auto in remote if trusted and named), named)
    builder = kind or getattr(transformers, title or "AutoModel", transformers.AutoModel)
    model, report = builder.from_pretrained(
        source,
        config=config,
        dtype=torch.float32,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
        trust_remote_code=trusted,
        **options,
    )
    if named and type(model).__name__ != named:
        raise ValueError(
            f"it is a {named}, which this transformers lacks. Upgrade it, or name the class with "
            "--model-class FILE.py:NAME."
        )
    return model, report


def without_cache(model: Any) -> Any:
    """Its outputs are then tensors alone."""
    model.config.use_cache = False
    for part in model.modules():
        if getattr(getattr(part, "config", None), "use_cache", False):
            part.config.use_cache = False
    return model
