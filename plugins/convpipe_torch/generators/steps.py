"""One step of a Transformers model. The reference keeps its cache as the model itself does."""

import inspect
from typing import Any

import torch
from transformers.cache_utils import Cache

from convpipe import Predict, Tensors
from convpipe_torch import flat, nudging, runtime
from convpipe_torch.generators.artifact import TorchGenerator
from convpipe_torch.load import builder

DECODER_IDS = "decoder_input_ids"


def step(model: Any, cache: Any, **inputs: Any) -> tuple[Any, Any]:
    """The logits and the cache. A model with no use for positions is not given them."""
    taken = inspect.signature(model.forward).parameters
    if "position_ids" not in taken:
        inputs.pop("position_ids", None)
    if cache is not None:
        inputs["cache" if "cache" in taken else "past_key_values"] = cache
    answer = model(**inputs, use_cache=True, return_dict=True)
    return answer.logits, cache_in(answer)


def cache_in(answer: Any) -> Any:
    return next((part for part in answer.values() if isinstance(part, Cache)), None)


def encode(model: Any, inputs: dict[str, Any]) -> Any:
    return model.get_encoder()(**inputs, return_dict=True)


def encoded(output: Any, mask: Any) -> dict[str, Any]:
    """The arguments by which a model skips its encoder."""
    outputs = {"encoder_outputs": output}
    return outputs if mask is None else {**outputs, "attention_mask": mask}


def open_generator(generator: TorchGenerator, device: str, settings: dict[str, Any]) -> Predict:
    device = runtime.prepare(device, settings)
    model = builder.build(generator.path, generator.recipe).model.to(device)
    if nudge := settings.get("nudge"):
        nudging.move_weights(model, nudge)
    return stepper(model)


def stepper(model: Any) -> Predict:
    cache: Any = None
    from_encoder: dict[str, Any] = {}

    def predict(tensors: Tensors) -> Tensors:
        nonlocal cache, from_encoder
        inputs = {name: torch.tensor(x, device=model.device) for name, x in tensors.items()}
        if (order := inputs.pop("beam_idx", None)) is not None:
            cache.reorder_cache(order.long())
        if DECODER_IDS in inputs:
            tokens = inputs.pop(DECODER_IDS)
            if inputs:
                cache = None
                from_encoder = encoded(encode(model, inputs), inputs.get("attention_mask"))
            inputs = {DECODER_IDS: tokens, **from_encoder}
        elif inputs["attention_mask"].shape == inputs["input_ids"].shape:
            cache = None
        logits, cache = step(model, cache, **inputs)
        return {"logits": flat.to_numpy(logits)}

    without_gradients: Predict = torch.no_grad()(predict)
    return without_gradients
