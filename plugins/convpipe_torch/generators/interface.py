"""What a generator takes: tokens, or whatever its encoder reads."""

import contextlib
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from convpipe import InputError, Signature, TensorSpec, read_arrays
from convpipe_torch import flat
from convpipe_torch.generators import steps
from convpipe_torch.load import examples, processors


def tokens(name: str, axis: str, highest: int | None) -> TensorSpec:
    bounds = None if highest is None else (0, highest)
    return TensorSpec(
        name=name, dtype="int64", shape=(None, None), bounds=bounds, axes=("batch", axis)
    )


def logits(vocabulary: int) -> TensorSpec:
    shape, axes = (None, None, vocabulary), ("batch", "sequence", None)
    return TensorSpec(name="logits", dtype="float32", shape=shape, axes=axes)


def signature(model: Any, example: dict[str, Any], vocabulary: int) -> Signature:
    if not model.config.is_encoder_decoder:
        inputs = [
            tokens("input_ids", "sequence", _highest_token(model)),
            tokens("attention_mask", "total_sequence", 1),
            tokens("position_ids", "sequence", None),
        ]
    elif "input_ids" in example:
        inputs = [
            tokens("input_ids", "encoder_sequence", _highest_token(model.get_encoder())),
            tokens("attention_mask", "encoder_sequence", 1),
        ]
    else:
        inputs = [_signal(model, name, x) for name, x in example.items()]
    if model.config.is_encoder_decoder:
        inputs.append(tokens(steps.DECODER_IDS, "sequence", vocabulary - 1))
    return Signature(inputs=tuple(inputs), outputs=(logits(vocabulary),))


def example(model: Any, folder: Path, given: Path | None) -> dict[str, Any]:
    """A batch of two for the encoder, or for a causal model."""
    name = model.main_input_name
    if name == "input_ids":
        mask = torch.ones(2, 7, dtype=torch.int64)
        highest = _highest_token(model.get_encoder() if model.config.is_encoder_decoder else model)
        ids = np.random.default_rng(0).integers(highest // 4, highest // 2 + 1, mask.shape)
        return {name: torch.tensor(ids), "attention_mask": mask}
    for shape in _shapes(model, folder, given):
        if _encodes(model, inputs := {name: examples.made_up([2, *shape], torch.float32)}):
            return inputs
    raise InputError(
        f"The shape of '{name}' is not known, since the model has no processor that fits it. "
        "Give one call's inputs with --example."
    )


def _highest_token(model: Any) -> int:
    return int(model.get_input_embeddings().num_embeddings) - 1


def _shapes(model: Any, folder: Path, given: Path | None) -> Iterator[tuple[int, ...]]:
    """Of one sample: as the user, the processor or the config has it."""
    name = model.main_input_name
    if given:
        arrays = read_arrays(given)
        yield arrays.get(name, next(iter(arrays.values()))).shape[1:]
    config = model.get_encoder().config
    for maker in chain(
        processors.for_sounds(config, folder), processors.for_images(config, folder)
    ):
        with contextlib.suppress(Exception):
            yield tuple(maker.usual(1)[name].shape[1:])


def _signal(model: Any, name: str, x: Any) -> TensorSpec:
    """A sound may have any length, if the encoder takes another. An image keeps its size."""
    shape: list[int | None] = [None, *x.shape[1:]]
    axes: list[str | None] = ["batch", *(None for _ in x.shape[1:])]
    for axis in range(1, x.dim()) if x.dim() < 4 else ():
        if _encodes(model, {name: torch.cat([x, x], axis)[:1]}):
            shape[axis], axes[axis] = None, f"{name}_length"
    return TensorSpec(name=name, dtype=flat.dtype_of(x), shape=tuple(shape), axes=tuple(axes))


def _encodes(model: Any, inputs: dict[str, Any]) -> bool:
    with contextlib.suppress(Exception), torch.no_grad():
        return steps.encode(model, inputs) is not None
    return False
