"""Recognise Keras files by their content, and pair an architecture with its weights."""

import importlib.util
import re
import zipfile
from pathlib import Path

from convpipe import InputError, Source, read_text

_HDF5 = b"\x89HDF\r\n\x1a\n"
# The second of each is Keras 0's.
_JSON_KEYS = (("class_name", "config"), ("layers|nodes", "W_constraint|custom_name"))
_YAML_LINES = (
    (r"^class_name: (Sequential|Model|Functional)\s*$", r"^config:"),
    (r"^(layers|nodes):", r"\b(W_constraint|custom_name):"),
)


def detect(path: Path) -> Source | None:
    if not path.is_file() or not path.stat().st_size:
        return None
    if is_archive(path) or (is_hdf5(path) and _has_architecture(path)):
        return Source(stage="keras.load", arguments={"path": path}, format="a Keras model")
    if is_hdf5(path):
        arguments, what = {"weights": path}, "a Keras weights file"
        other = _companion(path, [file for file in _beside(path) if is_architecture(file)])
        arguments = {"path": other, **arguments} if other else arguments
    elif is_architecture(path):
        arguments, what = {"path": path}, "a Keras architecture"
        other = _companion(path, [file for file in _beside(path) if is_hdf5(file)])
        arguments = {**arguments, "weights": other} if other else arguments
    else:
        return None
    notes = [f"{other.name} goes with it, unless a flag says otherwise."] if other else []
    return Source(stage="keras.load", arguments=arguments, format=what, notes=notes)


def is_hdf5(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(_HDF5)) == _HDF5


def is_archive(file: Path) -> bool:
    with file.open("rb") as stream:
        head = stream.read(64)
    if not head.startswith(b"PK\x03\x04"):
        return False
    try:
        with zipfile.ZipFile(file) as archive:
            return {"config.json", "metadata.json"} <= set(archive.namelist())
    except zipfile.BadZipFile as error:
        if b"metadata.json" in head:
            raise InputError(
                f"{file} is a .keras file that is cut short. Copy it again."
            ) from error
        return False


def is_architecture(file: Path) -> bool:
    head = read_text(file, limit=4096) if file.stat().st_size else ""
    if head.lstrip().startswith('"{'):  # json.dump(model.to_json()) encodes it twice.
        head = head.lstrip()[1:].replace('\\"', '"')
    if head.lstrip().startswith("{"):
        return any(all(re.search(f'"({key})"\\s*:', head) for key in keys) for keys in _JSON_KEYS)
    return any(all(re.search(line, head, re.MULTILINE) for line in lines) for lines in _YAML_LINES)


def _has_architecture(file: Path) -> bool:
    if importlib.util.find_spec("h5py") is None:
        return True  # The stage will say which extra is missing.
    import h5py

    try:
        with h5py.File(file, "r", locking=False) as content:
            return "model_config" in content.attrs
    except OSError:
        return True  # The stage will say what is wrong with it.


def _beside(path: Path) -> list[Path]:
    files = (file for file in sorted(path.parent.iterdir()) if file != path and file.is_file())
    return [
        file
        for file in files
        if file.suffix.lower() in (".json", ".yaml", ".yml", ".h5", ".hdf5", ".hdf", ".weights")
    ]


def _companion(path: Path, others: list[Path]) -> Path | None:
    """The one of the same name, or the only one. Between others, the user must choose."""

    def stem(file: Path) -> str:
        return re.sub(
            r"[._-]?(weights?|model|architecture|arch|config)[._-]?", "", file.stem.lower()
        )

    alike = [other for other in others if stem(other) == stem(path)] or others
    return alike[0] if len(alike) == 1 else None
