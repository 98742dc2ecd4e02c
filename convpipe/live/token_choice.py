"""Pick the next token greedily, under the rules of a model's generation config."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from convpipe.sdk.generators.decoding import Decoding


@dataclass(frozen=True, kw_only=True)
class Row:
    """One sequence of a batch, as far as it has come."""

    tokens: Sequence[int]
    padding: int
    """How many of them, on the left, only fill the batch."""
    source: Sequence[int]
    """The prompt, or what the encoder was fed if that was tokens."""
    written: int
    is_last: bool


def next_token(logits: NDArray[np.floating], row: Row, rules: Decoding) -> int:
    scores = logits.astype(np.float32)
    seen = list(set(row.tokens[row.padding :]))
    penalty = rules.repetition_penalty
    scores[seen] = np.where(scores[seen] < 0, scores[seen] * penalty, scores[seen] / penalty)

    banned = [
        *_repeats(row.tokens, row.tokens, rules.no_repeat_ngram_size),
        *_repeats(row.tokens, row.source, rules.encoder_no_repeat_ngram_size),
        *(
            word[-1]
            for word in rules.bad_words_ids
            if _ends_with(row.tokens, word[:-1]) and (word[1:] or word[0] not in rules.end_tokens)
        ),
    ]
    if len(row.tokens) < rules.min_length or row.written < rules.min_new_tokens:
        banned += rules.end_tokens
    scores[banned] = -np.inf

    forced = rules.forced_bos_token_id if len(row.tokens) == 1 else None
    if row.is_last and rules.forced_eos_token_id is not None:
        forced = int(np.min(rules.forced_eos_token_id))
    if forced is not None:
        return forced
    follows_forced = rules.forced_bos_token_id is not None and len(row.tokens) == 2
    begins = row.written == 0 or (row.written == 1 and follows_forced)
    suppressed = [*rules.suppress_tokens, *(rules.begin_suppress_tokens if begins else [])]
    scores[[token for token in suppressed if token < len(scores)]] = -np.inf
    return int(scores.argmax())


def _repeats(tokens: Sequence[int], earlier: Sequence[int], size: int) -> list[int]:
    """The tokens that would complete a run of this size which `earlier` has."""
    runs = (earlier[start : start + size] for start in range(len(earlier) - size + 1))
    return [run[-1] for run in runs if _ends_with(tokens, run[:-1])] if size else []


def _ends_with(tokens: Sequence[int], ending: Sequence[int]) -> bool:
    return list(tokens[len(tokens) - len(ending) :]) == list(ending)
