"""The tokenizer as IR, without which OpenVINO GenAI takes and gives no text."""

import importlib.metadata
import importlib.util
from pathlib import Path
from typing import Any

from convpipe import Context

_LIBRARY = "openvino_tokenizers"
_FILES = ("openvino_tokenizer", "openvino_detokenizer")
_PROBES = (
    "The quick brown fox jumps over the lazy dog.",
    "Isn't it 12:30? They've paid $1,234.56 (or 7%) already!",
    "Größe, naïveté, Привет, 你好 and 🙂",
    "def f(x):\n    return  x ** 2\n\nDone",
)


def imports() -> list[str]:
    """Nothing, unless it is made for this OpenVINO: importing another breaks each later `Core`."""
    if not importlib.util.find_spec(_LIBRARY):
        return []
    releases = {tuple(importlib.metadata.version(n).split(".")[:3]) for n in (_LIBRARY, "openvino")}
    return [_LIBRARY] if len(releases) == 1 else []


def write(ctx: Context, source: Path) -> tuple[str, ...]:
    """The names of the files. The model can do without, so a failure is only a warning."""
    if not (source / "tokenizer_config.json").is_file():
        return ()
    if not imports():
        ctx.note('For text in openvino-genai, pip install "convpipe[genai]" and convert again.')
        return ()
    import openvino as ov
    import openvino_tokenizers
    import transformers

    try:
        own = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
        networks = openvino_tokenizers.convert_tokenizer(own, with_detokenizer=True)
        fault = _first_difference(own, *(ov.Core().compile_model(n, "CPU") for n in networks))
    except Exception as error:
        fault = " ".join(str(error).split())[:300]
    if fault:
        ctx.warn(
            f"openvino-genai will take token ids only. The tokenizer does not convert: {fault}"
        )
        return ()
    for name, network in zip(_FILES, networks, strict=True):
        ov.save_model(network, ctx.out / f"{name}.xml", compress_to_fp16=False)
    return tuple(f"{name}.{suffix}" for name in _FILES for suffix in ("xml", "bin"))


def _first_difference(own: Any, encode: Any, decode: Any) -> str | None:
    for text in _PROBES:
        ids = own(text, return_tensors="np")["input_ids"]
        if encode([text])["input_ids"].tolist() != ids.tolist():
            return f"its IR gives other ids for {text!r}."
        if decode(ids)[0].tolist() != own.batch_decode(ids, skip_special_tokens=True):
            return f"its IR gives another text for the ids of {text!r}."
    return None
