"""Run a generator step by step in ONNX Runtime."""

from typing import Any

import numpy as np

from convpipe import OnnxGenerator, Predict, Tensors
from convpipe_onnx import runtime

_PAST, _PRESENT = "past_key_values.", "present."


class _Graph:
    def __init__(self, model: OnnxGenerator, name: str, device: str, settings: Any) -> None:
        self.session = runtime.session_for(str(model.path / name), device, settings)
        self.outputs = [output.name for output in self.session.get_outputs()]

    def run(self, inputs: Tensors) -> Tensors:
        """Each present tensor comes under the name by which the next call takes it."""
        results = zip(self.outputs, self.session.run(None, inputs), strict=True)
        return {name.replace(_PRESENT, _PAST): y for name, y in results}

    def no_past(self, batch: int) -> Tensors:
        past = (x for x in self.session.get_inputs() if x.name.startswith(_PAST))
        return {x.name: np.zeros((batch, x.shape[1], 0, x.shape[3]), np.float32) for x in past}


def open_generator(model: OnnxGenerator, device: str, settings: dict[str, Any]) -> Predict:
    has_encoder = model.decoding.has_encoder
    encoder = _Graph(model, "encoder_model.onnx", device, settings) if has_encoder else None
    decoder = _Graph(model, "decoder_model.onnx" if encoder else "model.onnx", device, settings)
    kept: Tensors = {}

    def predict(tensors: Tensors) -> Tensors:
        nonlocal kept
        inputs = dict(tensors)
        if (order := inputs.pop("beam_idx", None)) is not None:
            kept = {name: x[order] for name, x in kept.items()}
        if encoder:
            tokens = inputs.pop("decoder_input_ids")
            if inputs:
                kept = decoder.no_past(len(tokens)) | encoder.run(inputs)
                del kept["last_hidden_state"]
                if "attention_mask" in inputs:
                    kept["encoder_attention_mask"] = inputs["attention_mask"]
            inputs = {"input_ids": tokens}
        elif inputs["attention_mask"].shape == inputs["input_ids"].shape:
            kept = decoder.no_past(len(inputs["input_ids"]))
        kept |= decoder.run(inputs | kept)
        return {"logits": kept.pop("logits")}

    return predict
