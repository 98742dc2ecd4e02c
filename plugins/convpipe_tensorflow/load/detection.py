"""Recognise TensorFlow's files by their content, without TensorFlow."""

import glob
import os
import re
import unicodedata
from pathlib import Path

from convpipe import InputError, Source, read_settings, read_text
from convpipe_tensorflow.load import checkpoint_files

_TEXT_GRAPH = re.compile(
    r"\s*(#.*\s*)*(node|meta_info_def|graph_def|versions|library)\s*:?\s*[{<]\s*\w+\s*[:{]"
)
_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
_DISTRIBUTED = {
    "model-frozengraph": "a frozen graph",
    "model-graphdef": "a GraphDef",
    "model-metagraph": "a MetaGraph",
}


def detect(path: Path) -> Source | None:
    if found := _saved_model(path):
        return found
    if path.is_file():
        if is_graph(path):
            return Source(stage="tf.load", arguments={"path": path}, format="a TensorFlow graph")
        if path.stat().st_size and re.search(
            r"distribution-root[\"']?\s*:", read_text(path, limit=1 << 20)
        ):
            return _distribution(path)
    return _checkpoint(path)


def is_graph(file: Path) -> bool:
    """A GraphDef or a MetaGraph starts with a message whose first field has a length too."""
    with file.open("rb") as stream:
        head = stream.read(256)
    if re.match(rb"[\n\x12][\x80-\xff]{0,4}[\x00-\x7f][\n\x12\x22\x2a]", head, re.S):
        return bool(re.search(rb"[\x00-\x08\x0e-\x1f]", head))
    return bool(head) and bool(_TEXT_GRAPH.match(read_text(file, limit=4096)))


def _saved_model(path: Path) -> Source | None:
    def holds(folder: Path) -> bool:
        files = (folder / name for name in _SAVED_MODEL_FILES)
        return any(file.is_file() and not is_graph(file) for file in files)

    notes = []
    if path.name in (*_SAVED_MODEL_FILES, "fingerprint.pb", "keras_metadata.pb", "variables"):
        path = path.parent
    elif path.parent.name == "variables":
        path = path.parent.parent
    elif path.is_dir() and not holds(path):  # As TensorFlow Serving lays them out.
        versions = [sub for sub in path.iterdir() if sub.name.isdecimal() and holds(sub)]
        path = max(versions, key=lambda sub: int(sub.name), default=path)
        notes = (
            [f"Took {path.name}, the highest of {len(versions)} versions."] if versions[1:] else []
        )
    if not holds(path):
        return None
    return Source(
        stage="tf.load_saved_model", arguments={"path": path}, format="a SavedModel", notes=notes
    )


def _checkpoint(path: Path) -> Source | None:
    """A checkpoint's file, prefix or folder stands for the graph that goes with it."""
    if not checkpoint_files.looks_like_one(path):
        return None
    checkpoint = checkpoint_files.find(path)
    prefix = checkpoint.prefix
    notes = [checkpoint.choice] if checkpoint.choice else []
    if checkpoint_files.is_object_based(checkpoint):
        what = "a TensorFlow 2 checkpoint"
        return Source(stage="keras.load", arguments={"weights": prefix}, format=what, notes=notes)
    own = Path(f"{prefix}.meta")
    graphs = (
        [own] if own.is_file() else _graphs_in(prefix.parent) or _graphs_in(prefix.parent.parent)
    )
    if not graphs:
        raise InputError(
            f"{prefix} is a checkpoint: weights with no graph. Convert the .meta, .pb or .pbtxt "
            "file that goes with it, and pass this with --weights."
        )
    if len({re.sub(r"\d+", "", graph.stem) for graph in graphs}) > 1:
        listed = "".join(f"\n  {graph} --weights {prefix}" for graph in graphs[:10])
        raise InputError(f"Several graphs may go with {prefix.name}. Name one:{listed}")
    notes.append(
        f"Its graph is {graphs[-1].name}" + (f", of {len(graphs)} alike." if graphs[1:] else ".")
    )
    arguments = {"path": graphs[-1], "weights": prefix}
    return Source(
        stage="tf.load", arguments=arguments, format="a TensorFlow checkpoint", notes=notes
    )


def _graphs_in(folder: Path) -> list[Path]:
    graphs = [file for file in sorted(folder.iterdir()) if file.is_file() and is_graph(file)]
    return [file for file in graphs if file.suffix == ".meta"] or graphs


def _located(text: str, base: Path) -> Path:
    """The config may come from Windows, with backslashes, or from macOS, which splits accents."""
    slashed = text.replace("\\", "/")
    spellings = [slashed, text, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))]
    paths = [base / os.path.expanduser(one) for one in spellings]  # noqa: PTH111 (never raises)
    # A checkpoint's prefix is no file, but starts the names of some.
    found = (p for p in paths if p.exists() or any(p.parent.glob(glob.escape(p.name) + "[.-]*")))
    return next(found, paths[0])


def _distribution(path: Path) -> Source:
    settings = read_settings(path)

    def place(key: str, base: Path) -> Path:
        if not isinstance(value := settings.get(key), str | int) or isinstance(value, bool):
            raise InputError(f"{path} needs a path under '{key}'.")
        return _located(str(value).strip(), base)

    root = place("distribution-root", path.parent)
    keys = [key for key in _DISTRIBUTED if settings.get(key)]
    if not keys:
        raise InputError(f"{path} names no model. Add one of: {', '.join(_DISTRIBUTED)}.")
    arguments = {"path": place(keys[0], root)}
    if keys[0] != "model-frozengraph":
        arguments["weights"] = place("model-checkpoint", root)
    notes = [f"Took {keys[0]}, and ignored {', '.join(keys[1:])}."] if keys[1:] else []
    what = f"the distribution config of {_DISTRIBUTED[keys[0]]}"
    return Source(stage="tf.load", arguments=arguments, format=what, notes=notes)
