"""A generator is one artifact with several graphs."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from convpipe.files.paths import files_in
from convpipe.sdk.artifacts import Model
from convpipe.sdk.frozen import Frozen
from convpipe.sdk.generators.decoding import Decoding
from convpipe.sdk.signatures import TensorSpec

_GRAPH_FILES = r"(\w+_)?model\."


class Generator(Model):
    """A model that writes token after token. Its backend's function keeps the cache.

    A causal one takes `input_ids`, `attention_mask` and `position_ids`. The mask covers the past
    tokens too, so a call whose mask is only as long as its tokens begins a new sequence.

    An encoder-decoder takes `decoder_input_ids`. A call that also has the encoder's inputs begins
    a new sequence.

    Both give `logits`. In a later call, `beam_idx` may say which row of the past each row goes on.
    """

    entry = "generator.json"
    runtime: ClassVar[str | None] = None
    """The target, as `--to` names it, that this type stands for where the source is a generator."""

    @property
    def decoding(self) -> Decoding:
        return Decoding.read(self.file)

    @classmethod
    def from_folder(cls, folder: Path, **fields: Any) -> Self:
        """A published one. Each file that is no part of a graph is a companion."""
        files = (file.relative_to(folder).as_posix() for file in files_in(folder))
        companions = tuple(sorted(name for name in files if not re.match(_GRAPH_FILES, name)))
        decoding = Decoding.read(folder / cls.entry)
        fields = {"signature": decoding.signature, "precision": decoding.precision, **fields}
        return cls(folder, companions=companions, **fields)

    def recorded(self, decoding: Decoding) -> Self:
        """Write its `generator.json`, by which the folder alone tells the precision."""
        self.file.unlink(missing_ok=True)  # It may be a hard link to another artifact's.
        replace(decoding, precision=self.precision).write(self.file)
        return self


class GeneratorGraph(Frozen):
    """One graph of a generator. It takes and gives flat tuples."""

    inputs: tuple[TensorSpec, ...]
    outputs: tuple[TensorSpec, ...]
    sizes: tuple[tuple[int, ...], ...]
    """A shape for each input that the graph takes."""


class CapturedGenerator(Generator):
    """A generator's graphs as torch captured them, with the cache as inputs and outputs.

    Each `past_key_values.*` input takes the `present.*` output of the same ending. Traces are the
    submodules of `graphs.pt`, and exported programs are `NAME.pt2`.
    """

    kind = "captured_generator"
    intermediate = True

    form: Literal["trace", "export"]
    graphs: dict[str, GeneratorGraph]
    """`decoder`. An encoder-decoder also has `encoder`, and `projection`, which turns the
    encoder's output into the keys and values that the decoder attends to."""


class OnnxGenerator(Generator):
    """`model.onnx`, or `encoder_model.onnx` and `decoder_model.onnx`, with past and present."""

    kind = "onnx_generator"
    runtime = "onnx"


class OpenVINOGenerator(Generator):
    """A stateful `openvino_model.xml`, or `openvino_encoder_model.xml` and its decoder."""

    kind = "openvino_generator"
    runtime = "openvino"
