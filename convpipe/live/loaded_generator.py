"""A generator that is loaded into the calling process, and greedy decoding with it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from convpipe.errors import InputError, suggest
from convpipe.live.loaded_model import LoadedModel, fitted
from convpipe.sdk.backends import Predict, Tensors
from convpipe.sdk.generators.decoding import Decoding

if TYPE_CHECKING:
    from numpy.typing import NDArray

_DECODER_IDS = "decoder_input_ids"


class LoadedGenerator(LoadedModel):
    """What `convpipe.load` returns for a generator. It decodes one batch at a time."""

    def __init__(self, decoding: Decoding, predict: Predict) -> None:
        super().__init__(decoding.signature, predict)
        self.decoding = decoding

    def generate(
        self,
        *first: Any,
        max_new_tokens: int = 20,
        min_new_tokens: int | None = None,
        **inputs: Any,
    ) -> NDArray[Any]:
        """Decode greedily, and give the tokens as Transformers' `generate` does.

        `inputs` are what the tokenizer or the processor gives. A causal model's batch is padded
        on the left. A model that has such options also takes `language` and `task`.
        """
        import numpy as np

        rules = self.decoding
        if min_new_tokens is not None:
            rules = replace(rules, min_new_tokens=min_new_tokens, min_length=0)
        if not isinstance(max_new_tokens, int | np.integer) or max_new_tokens < 1:
            raise InputError(f"max_new_tokens must be a whole number from 1, not {max_new_tokens}.")
        call = self._first_call(first, inputs)
        written = np.stack(list(self._steps(call, max_new_tokens, rules)), axis=1)
        if rules.returns_bare_text:
            lengths = np.cumsum(np.isin(written, rules.end_tokens), axis=1) == 0
            return np.where(lengths, written, _filler(rules))[:, : lengths.sum(axis=1).max()]
        start = call[_DECODER_IDS if rules.has_encoder else "input_ids"]
        return np.concatenate([start, written], axis=1)

    def _first_call(self, first: tuple[Any, ...], inputs: dict[str, Any]) -> Tensors:
        import numpy as np

        rules, specs = self.decoding, {spec.name: spec for spec in self.signature.inputs}
        main = self.signature.inputs[0].name
        given = {name: value for name, value in inputs.items() if value is not None}
        if len(first) + (main in given) != 1:
            raise InputError(f"generate needs {specs[main]}, once.")
        if given.pop("do_sample", False) or given.pop("num_beams", 1) != 1:
            raise InputError("convpipe decodes greedily. Use the runtime's own library for more.")
        if not np.any(given.get("token_type_ids", 0)):  # Some tokenizers give them to any model.
            given.pop("token_type_ids", None)
        # An encoder of a fixed length reads the padding too.
        open_axes = [i for i, size in enumerate(specs[main].shape or ()) if i and size is None]
        if (
            "attention_mask" not in specs
            and not np.asarray(given.pop("attention_mask", 1)).all()
            and open_axes
        ):
            raise InputError(f"The encoder takes no mask. Give each '{main}' alone, unpadded.")
        words = {name: given.pop(name) for name in rules.start_choices if name in given}
        for name in given.keys() - specs.keys():
            known = [*specs, *rules.start_choices, "max_new_tokens", "min_new_tokens"]
            raise InputError(f"generate takes no '{name}'. {suggest(name, known)}")
        given |= {main: first[0]} if first else {}
        call = {name: fitted(value, specs[name]) for name, value in given.items()}
        if not call[main].size:
            raise InputError(f"'{main}' is empty. Give at least one token.")
        for name, (low, high) in (
            (n, s.bounds) for n, s in specs.items() if s.bounds and n in call
        ):
            if call[name].min() < low or call[name].max() > high:
                raise InputError(f"'{name}' must lie in {low}..{high}. Use the model's tokenizer.")
        if "attention_mask" in specs:
            mask = call.setdefault("attention_mask", _mask_for(call[main], rules))
            if mask.shape != call[main].shape[:2]:
                raise InputError(f"'attention_mask' must have the shape of '{main}'.")
            if not rules.has_encoder:
                call.setdefault("position_ids", (mask.cumsum(axis=1) - 1) * mask)
        if rules.has_encoder:
            length = max((call[main].shape[axis] for axis in open_axes), default=0)
            if length > (most := rules.encoder_context or length):
                raise InputError(
                    f"The encoder reads a length of {most}, not {length}. Shorten '{main}'."
                )
            call[_DECODER_IDS] = self._start_tokens(call, words)
        return call

    def _start_tokens(self, call: Tensors, words: dict[str, Any]) -> NDArray[Any]:
        import numpy as np

        rules = self.decoding
        start = np.tile(np.array(rules.start_tokens), (len(next(iter(call.values()))), 1))
        if (own := call.get(_DECODER_IDS)) is not None:
            lacks_start = not rules.returns_bare_text and (own[:, 0] != start[:, 0]).all()
            return np.concatenate([start[:, :1], own], axis=1) if lacks_start else own
        for option, choices in rules.start_choices.items():
            tokens = np.array(list(choices.values()))
            place = int(np.isin(start[0], tokens).argmax())
            if option in words:
                own_words = [str(word).strip("<|>").lower() for word in np.ravel(words[option])]
                for word in (word for word in own_words if word not in choices):
                    raise InputError(f"There is no {option} '{word}'. {suggest(word, choices)}")
                if len(own_words) not in (1, len(start)):
                    raise InputError(f"Give one {option}, or one for each row.")
                start[:, place] = [choices[word] for word in own_words]
            elif option in rules.detected:
                logits = self._predict({**call, _DECODER_IDS: start[:, :place]})["logits"]
                start[:, place] = tokens[logits[:, -1, tokens].argmax(axis=1)]
        return start

    def _steps(self, call: Tensors, count: int, rules: Decoding) -> Iterator[NDArray[Any]]:
        """Each row's next token, until every row has ended."""
        import numpy as np

        from convpipe.live.token_choice import Row, next_token

        sequences = call[_DECODER_IDS if rules.has_encoder else "input_ids"].tolist()
        paddings, sources = [0] * len(sequences), [[] for _ in sequences]  # type: ignore[var-annotated]
        if not rules.has_encoder:
            paddings = call["attention_mask"].argmax(axis=1).tolist()
        if "input_ids" in call:
            sources = call["input_ids"].tolist()
        ended = np.zeros(len(sequences), bool)
        for step in range(count):
            self._demand_room(len(sequences[0]) - min(paddings))
            last = self._predict(call)["logits"][:, -1]
            rows = (
                Row(tokens=own, padding=n, source=source, written=step, is_last=step + 1 == count)
                for own, n, source in zip(sequences, paddings, sources, strict=True)
            )
            picked = [
                next_token(logits, row, rules) for logits, row in zip(last, rows, strict=True)
            ]
            tokens = np.where(ended, _filler(rules), picked).astype(np.int64)
            yield tokens
            if (ended := ended | np.isin(tokens, rules.end_tokens)).all():
                return
            sequences = [[*own, int(token)] for own, token in zip(sequences, tokens, strict=True)]
            call = self.next_call(call, tokens[:, None])

    def next_call(self, call: Tensors, tokens: NDArray[Any]) -> Tensors:
        """The inputs that carry on from a call with these tokens, a row of them for each row."""
        import numpy as np

        if self.decoding.has_encoder:
            return {_DECODER_IDS: tokens}
        return {
            "input_ids": tokens,
            "attention_mask": np.concatenate(
                [call["attention_mask"], np.ones_like(tokens)], axis=1
            ),
            "position_ids": call["position_ids"][:, -1:] + 1 + np.arange(tokens.shape[1]),
        }

    def _demand_room(self, length: int) -> None:
        if (context := self.decoding.context) and length > context:
            raise InputError(
                f"The model takes at most {context} tokens in a sequence. Shorten the prompt, or "
                "lower max_new_tokens."
            )

    def __repr__(self) -> str:
        return f"<LoadedGenerator {self.signature}>"


def _filler(rules: Decoding) -> int:
    return next((t for t in (rules.pad_token, *rules.end_tokens) if t is not None), 0)


def _mask_for(tokens: NDArray[Any], rules: Decoding) -> NDArray[Any]:
    """Transformers looks for padding only in a causal prompt, and by a token of its own."""
    pad = None if rules.has_encoder or rules.pad_token in rules.end_tokens else rules.pad_token
    mask: NDArray[Any] = (tokens != pad).astype("int64")
    return mask
