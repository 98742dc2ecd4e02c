"""From a built Transformers model to a generator. How it decodes is learnt from a real call."""

import contextlib
import inspect
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from convpipe import Context, Decoding, InputError, LoadedGenerator, TensorSpec, UnsupportedError
from convpipe_torch import flat
from convpipe_torch.generators import interface, limits, steps
from convpipe_torch.generators.artifact import TorchGenerator

_CHOICE_KEYS = {"language": "lang_to_id", "task": "task_to_id"}
_RULES_NOT_PROBED = ("guidance_scale", "stop_strings", "token_healing", "max_time")
"""They need more calls, a tokenizer or a clock."""
_RULES_NOT_KEPT = (
    *_RULES_NOT_PROBED,
    "sequence_bias",
    "exponential_decay_length_penalty",
    "encoder_repetition_penalty",
    "watermarking_config",
    "return_timestamps",
)
_PROBE_TOKENS = 4
_CLOSE = 1e-3
_GREEDY = {"do_sample": False, "num_beams": 1, "num_return_sequences": 1}
_OTHER_WAYS_TO_RUN = (
    "cache_implementation",
    "prefill_chunk_size",
    "prompt_lookup_num_tokens",
    "assistant_early_exit",
    "use_mtp",
    "penalty_alpha",
    "dola_layers",
    "constraints",
    "force_words_ids",
)
"""A generation config may ask for another cache or search. That says nothing of the model."""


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
    first_row = {name: flat.to_numpy(x[:1]) for name, x in inputs.items()}
    try:
        with _listening(model) as our_steps:
            generator = LoadedGenerator(decoding, steps.stepper(model))
            ours = generator.generate(**first_row, max_new_tokens=_PROBE_TOKENS)
    except Exception as error:
        raise _own_way(model, f" It says: {_gist(error)}") from error
    _demand_the_same_logits(model, probe.steps, our_steps)
    settings = model.generation_config
    lacking = [
        rule for rule in _RULES_NOT_KEPT if getattr(settings, rule, None) not in (None, 0, 1)
    ]
    if lacking or ours.tolist() != [probe.answer]:
        ctx.warn(
            f"convpipe.load(...).generate lacks {', '.join(lacking) or 'some rules'} of the "
            "model's own generate, so their tokens may differ. The logits are checked all the same."
        )
    decoding.write(ctx.out / TorchGenerator.entry)
    return TorchGenerator(
        ctx.out, signature=decoding.signature, recipe=recipe, companions=(TorchGenerator.entry,)
    )


@dataclass
class _Step:
    """One call of a model, on a batch of one."""

    tokens: list[int]
    begins: bool
    """Whether it had no past."""
    logits: Any = None
    cache: Any = None


@contextlib.contextmanager
def _listening(model: Any) -> Iterator[list[_Step]]:
    heard: list[_Step] = []

    def before(model: Any, args: Any, named: dict[str, Any]) -> None:
        past = named.get("cache", named.get("past_key_values"))
        tokens = named[steps.DECODER_IDS if model.config.is_encoder_decoder else "input_ids"]
        begins = model.config.is_encoder_decoder and not (
            past is not None and past.get_seq_length()
        )
        heard.append(_Step(tokens[0].tolist(), begins))

    def after(model: Any, args: Any, answer: Any) -> None:
        heard[-1].logits, heard[-1].cache = answer.logits[0, -1].clone(), steps.cache_in(answer)

    with (
        model.register_forward_pre_hook(before, with_kwargs=True),
        model.register_forward_hook(after),
    ):
        yield heard


class _Probe:
    """What a few steps of the model's own `generate` show."""

    def __init__(self, model: Any, inputs: dict[str, Any]) -> None:
        options: dict[str, Any] = {**_GREEDY, "max_new_tokens": _PROBE_TOKENS, "use_cache": True}
        for name in (*_RULES_NOT_PROBED, *_OTHER_WAYS_TO_RUN):
            if getattr(model.generation_config, name, None):
                options[name] = None
        try:
            with _listening(model) as self.steps:
                made = model.generate(**inputs, **options)
            self.answer: list[int] = getattr(made, "sequences", made)[0].tolist()
            self.cache = self.steps[-1].cache
        except Exception as error:
            raise UnsupportedError(
                f"A {type(model).__name__} does not generate from '{model.main_input_name}' "
                f"alone: {_gist(error)}"
            ) from error


def _demand_the_same_logits(model: Any, its_own: list[_Step], ours: list[_Step]) -> None:
    """The check drives the reference as it drives the candidate, so it could not see this."""
    for theirs, mine in zip(its_own, ours, strict=False):
        if theirs.tokens != mine.tokens and theirs is not its_own[0]:
            return  # A rule has picked another token.
        gap = (theirs.logits - mine.logits).nan_to_num().abs().max()
        if gap > _CLOSE * theirs.logits.nan_to_num(neginf=0).std():
            raise _own_way(model)


def _own_way(model: Any, cause: str = "") -> UnsupportedError:
    return UnsupportedError(
        f"A {type(model).__name__} prepares the inputs of each step in a way of its own, which a "
        f"generator's tokens, mask and positions do not follow.{_way_out(model)}{cause}"
    )


def _gist(error: Exception) -> str:
    return " ".join(str(error).split())[:300]


def _way_out(model: Any) -> str:
    return "" if model.config.is_encoder_decoder else " Without --task, it needs no cache."


def _layers(cache: Any) -> list[Any]:
    return list(getattr(getattr(cache, "self_attention_cache", cache), "layers", []))


def _demand_keys_and_values(model: Any, cache: Any) -> None:
    layers = _layers(cache)
    plain = (DynamicLayer, DynamicSlidingWindowLayer)
    others = {type(layer).__name__ for layer in layers if type(layer) not in plain}
    if others or not layers or any(not x.is_initialized or x.keys.dim() != 4 for x in layers):
        kept = f"its state in a {', '.join(sorted(others))}" if others else "no plain cache"
        raise UnsupportedError(
            f"A {type(model).__name__} keeps {kept}, and a generator is converted only with a "
            f"cache of keys and values.{_way_out(model)}"
        )


def _decoding(model: Any, example: dict[str, Any], probe: _Probe) -> Decoding:
    settings, vocabulary = model.generation_config, len(probe.steps[-1].logits)
    rules = {f.name: getattr(settings, f.name, None) for f in fields(Decoding)}
    if settings.min_new_tokens is not None:  # It takes the other's place.
        rules["min_length"] = None
    signature = interface.signature(model, example, vocabulary)
    decoding = Decoding(
        **{name: value for name, value in rules.items() if value is not None},
        signature=signature,
        vocabulary=vocabulary,
    )
    *earlier, start = [step.tokens for step in probe.steps if step.begins] or [[]]
    tables = {option: getattr(settings, key, None) or {} for option, key in _CHOICE_KEYS.items()}
    choices = {
        option: _by_word(model, table)
        for option, table in tables.items()
        if set(table.values()) & set(start)
    }
    # A call with only the tokens ahead of a choice was made to pick it.
    picked = {start[len(tokens)] for tokens in earlier if len(tokens) < len(start)}
    written = len(probe.steps) - len(earlier)
    return replace(
        decoding,
        context=limits.context(model),
        encoder_context=_encoder_context(model, example, signature.inputs[0], probe)
        if start
        else None,
        window=limits.window(model, _layers(probe.cache)),
        end_tokens=tuple(np.ravel([] if (e := settings.eos_token_id) is None else e).tolist()),
        pad_token=settings.pad_token_id,
        start_tokens=tuple(start),
        start_choices=choices,
        detected=tuple(option for option, own in choices.items() if picked & set(own.values())),
        returns_bare_text=bool(start) and len(probe.answer) < len(start) + written,
    )


def _by_word(model: Any, table: dict[str, int]) -> dict[str, int]:
    """A language also goes by its name, where the model's own generate knows it so."""
    tokens = {word.strip("<|>"): token for word, token in table.items()}
    names = getattr(inspect.getmodule(type(model).generate), "TO_LANGUAGE_CODE", {})
    return tokens | {name: tokens[code] for name, code in names.items() if code in tokens}


def _encoder_context(
    model: Any, example: dict[str, Any], spec: TensorSpec, probe: _Probe
) -> int | None:
    """Along the input's own axis, which the encoder's strides may shorten."""
    sizes = zip(example[spec.name].shape[1:], (spec.shape or ())[1:], strict=True)
    lengths = [size for size, declared in sizes if declared is None]
    if not lengths or not (positions := limits.encoder_context(model)):
        return None
    read = probe.cache.cross_attention_cache.get_seq_length()
    return positions * max(int(lengths[0] // max(read, 1)), 1)
