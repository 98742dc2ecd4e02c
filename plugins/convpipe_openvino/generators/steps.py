"""Run a generator step by step."""

from typing import Any

import numpy as np

from convpipe import OpenVINOGenerator, Predict, Tensors
from convpipe_openvino import runtime
from convpipe_openvino.generators import files


def open_generator(model: OpenVINOGenerator, device: str, settings: dict[str, Any]) -> Predict:
    def request_for(name: str) -> Any:
        is_cpu = runtime.usable(device) == "CPU"  # The IR tells other devices what they can heed.
        chosen = {**files.PINNED, **settings}
        own = {key: value for key, value in chosen.items() if is_cpu or key not in files.IN_THE_IR}
        network = runtime.read(model.path / name)
        return runtime.compile_model(model, device, own, network).create_infer_request()

    encoder = request_for(files.ENCODER) if model.decoding.has_encoder else None
    decoder = request_for(files.DECODER if encoder else files.CAUSAL)
    from_encoder: Tensors = {}

    def predict(tensors: Tensors) -> Tensors:
        nonlocal from_encoder
        inputs = dict(tensors)
        order = inputs.pop("beam_idx", None)
        if encoder:
            tokens = inputs.pop("decoder_input_ids")
            if inputs:
                decoder.reset_state()
                from_encoder = {"encoder_hidden_states": encoder.infer(inputs)[0]}
                if "attention_mask" in inputs:
                    from_encoder["encoder_attention_mask"] = inputs["attention_mask"].copy()
            inputs = {"input_ids": tokens, **from_encoder}
        elif inputs["attention_mask"].shape == inputs["input_ids"].shape:
            decoder.reset_state()
        rows = np.arange(len(inputs["input_ids"])) if order is None else order
        inputs["beam_idx"] = rows.astype(np.int32)
        return {"logits": decoder.infer(inputs, share_inputs=True)["logits"]}

    return predict
