"""Find a checkpoint's files, without TensorFlow."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from convpipe import InputError, check_file, describe_file, suggest

_TABLE_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_PART = re.compile(r"(\.index|\.meta|(\.data)?-\d{5}-of-\d{5})$")
_STATE = "checkpoint"


@dataclass(frozen=True)
class Checkpoint:
    prefix: Path
    files: tuple[Path, ...]
    choice: str = ""
    """Why it was taken, if there were several."""


def companions(path: Path) -> list[Path]:
    found = find(path)
    state = found.prefix.with_name(_STATE)
    return [*found.files, *([state] if found.choice and state.is_file() else [])]


def find(path: Path) -> Checkpoint:
    """The checkpoint that a prefix, one of its files or a folder stands for."""
    prefix = path.with_name(_PART.sub("", path.name) or path.name) if path.name else path
    if files := _files_of(path) or _files_of(prefix):
        return Checkpoint(path if _files_of(path) else prefix, files)
    if path.is_dir() or (path.name == _STATE and path.is_file()):
        folder = path if path.is_dir() else path.parent
        if found := in_folder(folder):
            return found
        raise InputError(f"{folder} holds no checkpoint: no .index file, and no V1 checkpoint.")
    if any(name.startswith(f"{prefix.name}.data-") for name in _names(path.parent)):
        raise InputError(
            f"{prefix}.index is missing. A checkpoint needs it beside its .data files."
        )
    if path.is_file() and prefix == path:
        check_file(path)
        raise InputError(f"{path} is not a TensorFlow checkpoint: it is {describe_file(path)}.")
    others = [other.name for other in prefixes_in(path.parent)]
    advice = suggest(prefix.name, others) if others else "Its folder holds none."
    raise InputError(f"There is no checkpoint {prefix}. {advice}")


def looks_like_one(path: Path) -> bool:
    if path.is_dir():
        return bool(prefixes_in(path)) or any(
            prefixes_in(sub) for sub in path.iterdir() if sub.is_dir()
        )
    if path.name == _STATE:
        return bool(prefixes_in(path.parent))
    is_part = bool(_PART.search(path.name)) and path.suffix != ".meta"
    return (is_part and path.is_file()) or path in prefixes_in(path.parent)


def is_object_based(checkpoint: Checkpoint) -> bool:
    """TensorFlow 2 keys its entries by their place in an object graph, which it stores too."""
    index = checkpoint.files[0]
    has_graph = Path(f"{checkpoint.prefix}.meta").exists()
    return (
        index.suffix == ".index"
        and not has_graph
        and b"CHECKPOINTABLE_OBJECT" in index.read_bytes()
    )


def beside(graph: Path) -> Checkpoint | None:
    """The checkpoint that was saved with a graph: of the same name, or else the latest nearby."""
    for prefix in (graph.with_suffix(""), graph.with_suffix(".ckpt")):
        if prefix != graph and (files := _files_of(prefix)):
            return Checkpoint(prefix, files)
    return in_folder(graph.parent)


def in_folder(folder: Path) -> Checkpoint | None:
    """The latest checkpoint in a folder, or else in the folders directly below it."""
    below = [folder / name for name in _names(folder) if (folder / name).is_dir()]
    found = prefixes_in(folder) or [prefix for sub in below for prefix in prefixes_in(sub)]
    if len(found) < 2:
        return Checkpoint(found[0], _files_of(found[0])) if found else None
    named = [prefix for prefix in found if prefix.name == _named_by_state(prefix.parent)]
    series = {re.sub(r"\d+", "", str(prefix)) for prefix in found}
    if len({prefix.parent for prefix in found}) > 1 or (not named and len(series) > 1):
        listed = "".join(f"\n  {prefix}" for prefix in found[:10])
        raise InputError(f"{folder} holds unrelated checkpoints. Name one of them:{listed}")
    latest = max(found, key=lambda prefix: [int(n) for n in re.findall(r"\d+", prefix.name)])
    prefix = named[0] if named else latest
    reason = f"the '{_STATE}' file names it" if named else "it has the highest step"
    choice = f"Took {prefix.name} of {len(found)} checkpoints, since {reason}."
    return Checkpoint(prefix, _files_of(prefix), choice)


def prefixes_in(folder: Path) -> list[Path]:
    files = (folder / name for name in _names(folder))
    tables = (file for file in files if file.suffix == ".index" or is_table(file))
    return sorted({file.with_name(_PART.sub("", file.name)) for file in tables})


def is_table(file: Path) -> bool:
    """Whether it ends as a V1 checkpoint and a V2 index do."""
    try:
        if not file.is_file():
            return False
        with file.open("rb") as stream:
            stream.seek(-len(_TABLE_MAGIC), os.SEEK_END)
            return stream.read() == _TABLE_MAGIC
    except OSError:
        return False


def _files_of(prefix: Path) -> tuple[Path, ...]:
    def shards(infix: str) -> list[Path]:
        pattern = re.escape(prefix.name + infix) + r"-\d{5}-of-\d{5}"
        return [prefix.with_name(n) for n in _names(prefix.parent) if re.fullmatch(pattern, n)]

    if (index := Path(f"{prefix}.index")).is_file():
        data = shards(".data")
        if not data or len(data) < int(data[0].name[-5:]):
            raise InputError(f"{index} lacks some of its .data files. Copy them beside it.")
        return (index, *data)
    if _PART.search(prefix.name):
        return ()
    return (prefix,) if is_table(prefix) else tuple(shards(""))


def _named_by_state(folder: Path) -> str | None:
    """The state file often holds a path on another computer, so only its last part counts."""
    try:
        text = (folder / _STATE).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return None
    match = re.search(r'\bmodel_checkpoint_path:\s*"(.*)"', text)
    return re.split(r"[\\/]", match[1])[-1] if match else None


def _names(folder: Path) -> list[str]:
    try:
        return sorted(entry.name for entry in folder.iterdir())
    except OSError:
        return []
