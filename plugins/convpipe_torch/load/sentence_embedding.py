"""The modules that follow a sentence-transformers model's encoder, as one more of its outputs."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import nn

OUTPUT = "sentence_embedding"
WEIGHTS = "sentence_modules.safetensors"


def _sum(states: Any, weights: Any) -> Any:
    return (states * weights).sum(1)


def _total(weights: Any) -> Any:
    return weights.sum(1).clamp(min=1e-9)


def _weighted_mean(states: Any, mask: Any) -> Any:
    places = mask * mask.cumsum(1).clamp(max=1).cumsum(1)  # From the first token that counts.
    return _sum(states, places) / _total(places)


# A text may be padded on either side. Sums find its ends, since runtimes differ on argmax's ties.
POOLING: dict[str, Callable[[Any, Any], Any]] = {
    "cls": lambda states, mask: _sum(states, mask * (mask.cumsum(1) == 1)),
    "max": lambda states, mask: states.masked_fill(mask == 0, -1e9).amax(1),
    "mean": lambda states, mask: _sum(states, mask) / _total(mask),
    "mean_sqrt_len_tokens": lambda states, mask: _sum(states, mask) / _total(mask).sqrt(),
    "weightedmean": _weighted_mean,
    "lasttoken": lambda states, mask: _sum(states, mask * (mask.cumsum(1) == mask.sum(1, True))),
}


class Dense(nn.Module):  # type: ignore[misc]
    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        activation_function: str = "torch.nn.Tanh",
        use_residual: bool = False,
    ) -> None:
        super().__init__()
        self.linear = nn.Linear(in_features, out_features, bias)
        self.activation_function = _activation(activation_function)
        self.residual = None
        if use_residual:
            same = in_features == out_features
            self.residual = nn.Identity() if same else nn.Linear(in_features, out_features, False)

    def forward(self, x: Any) -> Any:
        y = self.activation_function(self.linear(x))
        return y if self.residual is None else y + self.residual(x)


class LayerNorm(nn.Module):  # type: ignore[misc]
    def __init__(self, dimension: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(dimension)

    def forward(self, x: Any) -> Any:
        return self.norm(x)


class Normalize(nn.Module):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        return nn.functional.normalize(x, dim=-1)


LAYERS = {"Dense": Dense, "LayerNorm": LayerNorm, "Normalize": Normalize}


class SentenceModules(nn.Module):  # type: ignore[misc]
    """Its arguments fit in JSON. A layer is a name in `LAYERS`, and that class's arguments."""

    def __init__(
        self,
        pooling: Sequence[str],
        layers: Sequence[tuple[str, Mapping[str, Any]]],
        width: int | None,
    ) -> None:
        super().__init__()
        self.pooling, self.width = pooling, width
        self.layers = nn.Sequential(*(LAYERS[kind](**settings) for kind, settings in layers))

    def forward(self, states: Any, mask: Any) -> Any:
        mask = torch.ones_like(states[..., :1]) if mask is None else mask[..., None].to(states)
        pooled = torch.cat([POOLING[mode](states, mask) for mode in self.pooling], -1)
        embedding = self.layers(pooled)
        return embedding[:, : self.width] if self.width else embedding


def add_output(model: Any, arguments: Mapping[str, Any], folder: Path) -> None:
    """The model stays of its own class, with its own `forward` and names of weights."""
    model.sentence_modules = SentenceModules(**arguments).eval()
    model.sentence_modules.load_state_dict(load_file(folder / WEIGHTS))
    model.register_forward_hook(_embed, with_kwargs=True)


def _embed(model: Any, args: Any, kwargs: Any, answer: Any) -> Any:
    given = {**inspect.signature(model.forward).bind_partial(*args).arguments, **kwargs}
    # A class with a head does not give the states, which are what sentence-transformers pools.
    encoded = answer if model.base_model is model else model.base_model(**given)
    embedding = model.sentence_modules(encoded["last_hidden_state"], given.get("attention_mask"))
    answer[OUTPUT] = embedding
    return answer


def _activation(path: str) -> Any:
    """A model's files are data, so they may name only one of torch's own activations."""
    name = path.rpartition(".")[2]
    if not path.startswith("torch.nn.") or name not in (*nn.modules.activation.__all__, "Identity"):
        raise ValueError(f"the activation {path} is not known")
    return getattr(nn, name)()
