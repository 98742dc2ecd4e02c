"""Keep what it takes to use a model: its config, tokenizer, and image or audio settings."""

from pathlib import Path

import transformers

from convpipe import Context
from convpipe_torch.hub import load_errors
from convpipe_torch.hub.repository import Repository

# These are copied, since the class that would save them may need a package that is missing.
_SETTINGS = (
    "preprocessor_config.json",
    "processor_config.json",
    "video_preprocessor_config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
)
_TOKENIZER = ("tokenizer.json", "tokenizer_config.json", "vocab.txt", "vocab.json")
_TOKENIZER_PARTS = (
    "merges.txt",
    "special_tokens_map.json",
    "added_tokens.json",
    "spiece.model",
    "sentencepiece.bpe.model",
    "tokenizer.model",
    "spm.model",
    "source.spm",
    "target.spm",
)
LOOKED_FOR = (*_TOKENIZER, *_SETTINGS)


def save(ctx: Context, repository: Repository, folder: Path) -> None:
    """Put the processor's files into the folder of the saved model."""
    has_tokenizer = _save_tokenizer(ctx, repository, folder)
    for name in _SETTINGS if has_tokenizer else (*_SETTINGS, *_TOKENIZER, *_TOKENIZER_PARTS):
        if (file := repository.file(name)) and not (folder / name).exists():
            ctx.keep(file, str(folder.relative_to(ctx.out) / name))
    if any(folder.glob("*processor_config.json")):
        _warn_of_missing_packages(ctx, folder)


def keep(ctx: Context, folder: Path) -> tuple[str, ...]:
    """All that was saved but the weights. The class names are in config.json."""
    files = (file for file in sorted(folder.iterdir()) if file.is_file())
    return tuple(ctx.keep(file).name for file in files if ".safetensors" not in file.name)


def _warn_of_missing_packages(ctx: Context, folder: Path) -> None:
    try:
        transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:
        if load_errors.missing_packages(error):
            ctx.warn(f"The model's processor does not load: {load_errors.explained(error)}")


def _save_tokenizer(ctx: Context, repository: Repository, folder: Path) -> bool:
    if not any(map(repository.file, _TOKENIZER)):
        return False
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            repository.source, trust_remote_code=False, **repository.options
        )
        tokenizer.save_pretrained(folder)
    except Exception as error:  # The model can do without.
        ctx.warn(f"The tokenizer was copied, but does not load: {load_errors.explained(error)}")
        return False
    return True
