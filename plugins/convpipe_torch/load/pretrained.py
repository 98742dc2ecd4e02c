"""Build a Transformers model as the class that its config names."""

from typing import Any

import torch
import transformers


def read(source: str, trusted: bool, **options: Any) -> tuple[Any, Any]:
    """The model, and the report of which weights fitted it."""
    transformers.utils.logging.disable_progress_bar()
    options["trust_remote_code"] = trusted
    config = transformers.AutoConfig.from_pretrained(source, **options)
    if config.is_encoder_decoder:
        raise ValueError("it is an encoder-decoder, and convpipe takes encoders and classifiers.")
    config.use_cache = False
    named = (config.architectures or [""])[0]
    own_code = getattr(config, "auto_map", {})
    remote = (auto for auto, code in own_code.items() if code.endswith(named))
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
