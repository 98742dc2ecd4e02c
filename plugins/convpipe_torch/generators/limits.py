"""The limits on lengths that a model's config states, under whichever names it has for them."""

import re
from typing import Any

_POSITIONS = r"(max_\w*(positions?|seq)\w*|n_positions)$"
_OF_THE_ENCODER = r"source|encoder|speech"
_OF_THE_DECODER = r"target|decoder"
_WINDOW = r".*(window|chunk|topk)"


def context(model: Any) -> int | None:
    config = _decoder_config(model)
    sizes = _sizes(config, _POSITIONS, but=_OF_THE_ENCODER)
    # Beyond this the rotations change, and the keys in the cache no longer fit them.
    if (rope := getattr(config, "rope_parameters", None) or {}).get("rope_type") == "longrope":
        sizes.append(rope["original_max_position_embeddings"])
    return min(sizes, default=None)


def encoder_context(model: Any) -> int | None:
    """In the encoder's positions. A key that names no side counts tokens, and not sound."""
    config = getattr(model.get_encoder(), "config", model.config)
    pattern = _POSITIONS
    if model.main_input_name != "input_ids":
        pattern = f"(?=.*({_OF_THE_ENCODER})){pattern}"
    return min(_sizes(config, pattern, but=_OF_THE_DECODER), default=None)


def window(model: Any, cache_layers: list[Any]) -> int | None:
    """The longest that a sequence can outgrow. A false one only lengthens the check."""
    configs = [_decoder_config(model), model.config]
    if model.config.is_encoder_decoder:
        configs.append(getattr(model.get_encoder(), "config", model.config))
    sizes = [size for config in configs for size in _sizes(config, _WINDOW)]
    sizes += [layer.sliding_window for layer in cache_layers if layer.is_sliding]
    most = context(model)
    return max((size for size in sizes if most is None or size < most), default=None)


def _decoder_config(model: Any) -> Any:
    return model.config.get_text_config(decoder=True)


def _sizes(config: Any, pattern: str, but: str = "^$") -> list[int]:
    own = (v for k, v in vars(config).items() if re.match(pattern, k) and not re.search(but, k))
    listed = (size for value in own for size in (value if isinstance(value, list) else [value]))
    return [size for size in listed if type(size) is int and size > 0]
