"""What it takes to drive a generator. It is published with it, as `generator.json`."""

from dataclasses import field
from pathlib import Path
from typing import Literal, Self

from pydantic import TypeAdapter

from convpipe.errors import InputError
from convpipe.files.json_values import plain, read_json, write_json
from convpipe.sdk.artifacts import Precision
from convpipe.sdk.frozen import Frozen
from convpipe.sdk.signatures import Signature


class Decoding(Frozen):
    """A generator's interface, its limits, and the rules by which it picks each token."""

    version: Literal[1] = 1
    signature: Signature
    precision: Precision = "f32"
    """That of the weights in the graphs beside it."""
    vocabulary: int
    context: int | None = None
    """The most tokens that a sequence may have."""
    encoder_context: int | None = None
    """The most tokens, or frames of sound, that the encoder reads."""
    window: int | None = None
    """The longest span that some layer's attention is limited to."""
    end_tokens: tuple[int, ...] = ()
    pad_token: int | None = None

    start_tokens: tuple[int, ...] = ()
    """What an encoder-decoder's decoder is fed first. A causal model has none."""
    start_choices: dict[str, dict[str, int]] = field(default_factory=dict)
    """The tokens that may stand in for one of those, by option and word, as a language's do."""
    detected: tuple[str, ...] = ()
    """The options for which the model picks the token itself, unless it is told."""
    returns_bare_text: bool = False
    """Whether its answer leaves out the start tokens and the end token."""

    # The rest have the names and meanings that Transformers' generation config gives them.
    min_length: int = 0
    min_new_tokens: int = 0
    repetition_penalty: float = 1.0
    no_repeat_ngram_size: int = 0
    encoder_no_repeat_ngram_size: int = 0
    bad_words_ids: tuple[tuple[int, ...], ...] = ()
    suppress_tokens: tuple[int, ...] = ()
    begin_suppress_tokens: tuple[int, ...] = ()
    forced_bos_token_id: int | None = None
    forced_eos_token_id: int | list[int] | None = None

    @property
    def has_encoder(self) -> bool:
        return bool(self.start_tokens)

    def write(self, file: Path) -> None:
        write_json(file, plain(TypeAdapter(type(self)).dump_python(self)))

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            return TypeAdapter(cls).validate_python(read_json(file))
        except (OSError, ValueError) as error:
            raise InputError(
                f"{file} is damaged, or from a later convpipe. Upgrade, or convert the model again."
            ) from error
