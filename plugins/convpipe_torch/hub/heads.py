"""Find the class that has a place for every trained weight in a Transformers model's files."""

import contextlib
import copy
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

_PRETRAINING = ("ForPreTraining", "ForMaskedLM", "ForMaskedImageModeling")
# Training puts it in the place of stretches of a sound, and many files leave it out.
_AUGMENTATION = "masked_spec_embed"
_NO_PART_OF_AN_ANSWER = re.compile(
    # Heads that only pretraining uses, though no class of the library shows that.
    r"(^|\.)(pooler|lm_predictions|mask_predictions|mask_token|masked_spec_embed)(\.|$)"
    # Tables that older releases saved, and that today's compute.
    r"|\.(position_ids|token_type_ids|inv_freq|num_batches_tracked|relative_position_index"
    r"|masked_bias|(attn|attention)\.bias)$"
)


@dataclass(frozen=True)
class Fit:
    """How the weights in the files suit one class."""

    name: str
    initial: list[str]
    """The model's weights that the files have no fitting value for."""
    ignored: list[str]
    lost: list[str]
    """Those of the ignored weights that are not known to serve training only."""
    size: int

    @property
    def is_whole(self) -> bool:
        return not self.initial and not self.lost


def fit_of(model: Any, report: Any) -> Fit:
    missing = (name for name in report["missing_keys"] if not name.endswith(_AUGMENTATION))
    initial = sorted({*missing, *(key for key, *_ in report["mismatched_keys"])})
    ignored = sorted(report["unexpected_keys"])
    lost = [name for name in ignored if not _NO_PART_OF_AN_ANSWER.search(name)]
    if lost:
        heads = _pretraining_heads(model.config)
        buffers = {name for name, _ in model.named_buffers()}
        prefix = f"{model.base_model_prefix}."
        lost = [
            name
            for name in lost
            if name.partition(".")[0] not in heads
            and not {name, name.removeprefix(prefix)} & buffers
        ]
    return Fit(type(model).__name__, initial, ignored, lost, len(model.state_dict()))


def fitting_classes(config: Any, read: Callable[[Any], tuple[Any, Any]]) -> list[Fit]:
    """The classes for this kind of model that the files suit. Those that use most come first."""
    fits = []
    for name in _classes(config):
        with contextlib.suppress(Exception):  # A class may not take this config.
            fits.append(fit_of(*read(getattr(transformers, name))))
    return sorted((fit for fit in fits if fit.is_whole), key=lambda fit: -fit.size)


def only_match(fits: list[Fit], config: Any) -> Fit | None:
    # A tagger of older releases carries a pooler, and so has just a text classifier's weights.
    has_tags = any(str(label).startswith(("B-", "I-")) for label in config.id2label.values())
    best = [fit for fit in fits if fit.size == fits[0].size or has_tags]
    return best[0] if len(best) == 1 else None


def _classes(config: Any) -> list[str]:
    tables = (table for name, table in vars(modeling_auto).items() if name.endswith("_NAMES"))
    listed = (table.get(config.model_type, ()) for table in tables if isinstance(table, dict))
    names = {name for own in listed for name in ([own] if isinstance(own, str) else own)}
    if not getattr(config, "is_decoder", False) and any(n.endswith("MaskedLM") for n in names):
        # An encoder's causal form has the same weights as its masked one.
        names.discard(modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(config.model_type))
    return sorted(name for name in names if not name.endswith("Config"))


def _pretraining_heads(config: Any) -> set[str]:
    heads = set()
    for name in (name for name in _classes(config) if name.endswith(_PRETRAINING)):
        with contextlib.suppress(Exception), torch.device("meta"):
            model = getattr(transformers, name)(copy.deepcopy(config))
            heads |= {own for own, part in model.named_children() if part is not model.base_model}
    return heads
