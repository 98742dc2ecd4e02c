"""From a built Transformers model to a generator. How it decodes is learnt from a real call."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from convpipe import Context, Decoding, InputError, LoadedGenerator, UnsupportedError
from convpipe_torch import flat
from convpipe_torch.generators import interface, steps
from convpipe_torch.generators.artifact import TorchGenerator

_CONTEXT_KEYS = ("max_target_positions", "max_position_embeddings", "max_seq_len")
_WINDOW_KEYS = ("sliding_window", "window_size", "attention_chunk_size")
_CHOICE_KEYS = {"language": "lang_to_id", "task": "task_to_id"}
_PROBE_TOKENS = 4
_GREEDY = {"do_sample": False, "num_beams": 1, "num_return_sequences": 1}


def is_wanted(model: Any, task: str | None) -> bool:
    if task and not model.can_generate():
        raise InputError(f"A {type(model).__name__} does not generate. Leave --task out.")
    return bool(task or (model.config.is_encoder_decoder and model.can_generate()))


@torch.no_grad()  # type: ignore[untyped-decorator]
def artifact(
    ctx: Context, model: Any, recipe: dict[str, Any], example: Path | None
) -> TorchGenerator:
    inputs = interface.example(model, ctx.out / recipe["file"], example)
    np.savez(ctx.out / flat.EXAMPLE, **{name: flat.to_numpy(x) for name, x in inputs.items()})
    probe = _Probe(model, {name: x[:1] for name, x in inputs.items()})
    _demand_keys_and_values(model, probe.cache)
    decoding = _decoding(model, inputs, probe)
    ours = LoadedGenerator(decoding, steps.stepper(model)).generate(
        **{name: flat.to_numpy(x[:1]) for name, x in inputs.items()}, max_new_tokens=_PROBE_TOKENS
    )
    if ours.tolist() != [probe.answer]:
        ctx.warn(
            "The model's own generate has rules that convpipe.load(...).generate lacks, so their "
            "tokens may differ. The logits are checked all the same."
        )
    decoding.write(ctx.out / TorchGenerator.entry)
    return TorchGenerator(
        ctx.out, signature=decoding.signature, recipe=recipe, companions=(TorchGenerator.entry,)
    )


class _Probe:
    """What a few steps of the model's own `generate` show."""

    def __init__(self, model: Any, inputs: dict[str, Any]) -> None:
        self.starts: list[list[int]] = []
        """The decoder's tokens, at each call that had no past."""
        self.steps = 0
        """How many calls there were from the last of those on."""
        self.cache: Any = None
        hooks = [
            model.register_forward_pre_hook(self._before, with_kwargs=True),
            model.register_forward_hook(self._after),
        ]
        try:
            made = model.generate(**inputs, **_GREEDY, max_new_tokens=_PROBE_TOKENS, use_cache=True)
            self.answer: list[int] = getattr(made, "sequences", made)[0].tolist()
        except Exception as error:
            cause = " ".join(str(error).split())[:300]
            raise UnsupportedError(
                f"A {type(model).__name__} does not generate from '{model.main_input_name}' "
                f"alone: {cause}"
            ) from error
        finally:
            for hook in hooks:
                hook.remove()

    def _before(self, model: Any, args: Any, named: dict[str, Any]) -> None:
        past = named.get("cache", named.get("past_key_values"))
        if steps.DECODER_IDS in named and not (past is not None and past.get_seq_length()):
            self.starts.append(named[steps.DECODER_IDS][0].tolist())
            self.steps = 0
        self.steps += 1

    def _after(self, model: Any, args: Any, answer: Any) -> None:
        self.vocabulary: int = answer.logits.shape[-1]
        self.cache = steps.cache_in(answer)


def _demand_keys_and_values(model: Any, cache: Any) -> None:
    layers = getattr(getattr(cache, "self_attention_cache", cache), "layers", [])
    plain = (DynamicLayer, DynamicSlidingWindowLayer)
    others = {type(layer).__name__ for layer in layers if type(layer) not in plain}
    if others or not layers or any(not x.is_initialized or x.keys.dim() != 4 for x in layers):
        kept = f"its state in a {', '.join(sorted(others))}" if others else "no plain cache"
        way_out = "" if model.config.is_encoder_decoder else " Without --task, it needs no cache."
        raise UnsupportedError(
            f"A {type(model).__name__} keeps {kept}, and a generator is converted only with a "
            f"cache of keys and values.{way_out}"
        )


def _decoding(model: Any, example: dict[str, Any], probe: _Probe) -> Decoding:
    settings, config = model.generation_config, model.config.get_text_config(decoder=True)
    rules = {f.name: getattr(settings, f.name, None) for f in fields(Decoding)}
    decoding = Decoding(
        **{name: value for name, value in rules.items() if value is not None},
        signature=interface.signature(model, example, probe.vocabulary),
        vocabulary=probe.vocabulary,
    )
    start = probe.starts[-1] if probe.starts else []
    tables = {option: getattr(settings, key, None) or {} for option, key in _CHOICE_KEYS.items()}
    choices = {
        option: {word.strip("<|>"): token for word, token in table.items()}
        for option, table in tables.items()
        if set(table.values()) & set(start)
    }
    # A call with only the tokens ahead of a choice was made to pick it.
    picked = {start[len(earlier)] for earlier in probe.starts if len(earlier) < len(start)}
    return replace(
        decoding,
        context=next(iter(_sizes(config, _CONTEXT_KEYS)), None),
        window=max(_sizes(config, _WINDOW_KEYS), default=None),
        end_tokens=tuple(np.ravel([] if (e := settings.eos_token_id) is None else e).tolist()),
        pad_token=settings.pad_token_id,
        start_tokens=tuple(start),
        start_choices=choices,
        detected=tuple(option for option, own in choices.items() if picked & set(own.values())),
        returns_bare_text=bool(start) and len(probe.answer) < len(start) + probe.steps,
    )


def _sizes(config: Any, keys: tuple[str, ...]) -> list[int]:
    return [
        size for key in keys if isinstance(size := getattr(config, key, None), int) and size > 0
    ]
