"""Samples for a generator: passages of text, each as long as it is, or what its encoder reads."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from convpipe import Context, Generator, InputError, Model, Samples, TensorSpec, read_lines
from convpipe_checks.data import texts
from convpipe_checks.data.options import Options
from convpipe_checks.data.tables import summary, text_columns
from convpipe_checks.data.tables.records import demand_decoded
from convpipe_checks.data.tables.table import Table

_TOKENS = 128
_MASK = "attention_mask"


def as_fed(model: Model) -> Model:
    """A generator with only the input that data has to give. The others follow from that."""
    if not isinstance(model, Generator):
        return model
    return replace(model, signature=replace(model.signature, inputs=model.signature.inputs[:1]))


def inputs_in(model: Model, first: Samples) -> Sequence[TensorSpec]:
    """A generator's tokens may come with the mask of their padding."""
    if not isinstance(model, Generator):
        return model.signature.inputs
    main, *others = model.signature.inputs
    return [main, *(spec for spec in others if spec.name == _MASK and _MASK in first.tensors)]


def read(ctx: Context, path: Path, model: Generator, options: Options) -> Iterator[Samples]:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a text file, a table or an .npz of tokens.")
    tokenizer, _ = texts.tokenizer_of(model, options)
    most = model.decoding.encoder_context if model.decoding.has_encoder else model.decoding.context
    length = min(options.max_length or _TOKENS, most or 1 << 30)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    room = max(length - tokenizer.num_special_tokens_to_add(False), 1)
    passages, is_cut = [], False
    for where, text in _texts(ctx, path, model, options):
        whole = tokenizer.encode(text, add_special_tokens=False)
        whole.truncate(room)
        marked = tokenizer.post_process(whole)
        is_cut |= bool(overflows := marked.overflowing)
        for number, part in enumerate([marked, *overflows] if len(whole) else [], 1):
            name = f"{where}, part {number}" if overflows else where
            passages.append(Samples(names=[name], tensors={"input_ids": np.array([part.ids])}))
    if is_cut:
        ctx.note(f"Cut the text into passages of {length} tokens. --max-length overrides this.")
    return (passages[row] for row in options.rows(len(passages)))


def _texts(ctx: Context, path: Path, model: Generator, options: Options) -> list[tuple[str, str]]:
    if not (path.suffix.lower() in (".csv", ".tsv") or options.text_columns or options.header):
        return _paragraphs(path)
    table = Table.open(path, options, model.signature.inputs, is_text=True)
    chosen, _ = text_columns.find(table, model, options)
    unlimited = options.model_copy(update={"limit": None})  # A limit counts passages, not rows.
    ctx.note(summary.line(table, {"text": chosen}, None, unlimited))
    joined = ((where, " ".join(cells[c.index] for c in chosen)) for where, cells in table.rows())
    return [(where, demand_decoded(where, text)) for where, text in joined]


def _paragraphs(path: Path) -> list[tuple[str, str]]:
    """Blank lines part them. In a file that has none, each line is one."""
    lines = [line.rstrip() for line in read_lines(path)]
    is_prose = re.search(r"\S\n\n", "\n".join(lines).strip())
    found: list[tuple[str, list[str]]] = []
    for number, (before, line) in enumerate(zip(["", *lines], lines, strict=False), 1):
        if "\0" in line:
            raise InputError(f"{path} is no text. Give a text file, a table or an .npz of tokens.")
        if line and before and is_prose:
            found[-1][1].append(line)
        elif line:
            found.append((f"{path.name}:{number}", [line]))
    return [(where, "\n".join(own)) for where, own in found]
