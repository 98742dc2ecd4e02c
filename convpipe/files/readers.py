"""Read the files that people save: text and arrays."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from convpipe.errors import InputError
from convpipe.files.paths import check_file, describe_file


def read_text(path: Path, *, limit: int = -1) -> str:
    """A file in UTF-8, UTF-16 or UTF-32, with or without a BOM; or its first `limit` bytes."""
    check_file(path)
    with path.open("rb") as file:
        data = file.read(limit)
    try:
        return data.decode(json.detect_encoding(data), "strict" if limit < 0 else "replace")
    except UnicodeDecodeError as error:
        raise _undecodable(path, data.count(b"\n", 0, error.start) + 1) from None


def read_lines(path: Path, *, strict: bool = True) -> Iterator[str]:
    """The same, line by line, each with its own ending.

    Unless `strict`, bytes that are not UTF-8 stay in it, as Python's `surrogateescape` keeps them.
    """
    check_file(path)
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    with path.open(encoding=encoding, errors=errors, newline="") as lines:
        for number, line in enumerate(lines, 1):
            if strict and not line.isascii() and re.search("[\udc80-\udcff]", line):
                raise _undecodable(path, number)
            yield line


def _undecodable(path: Path, line: int) -> InputError:
    return InputError(f"{path}:{line}: this is not UTF-8 or UTF-16. Save it as UTF-8.")


def read_arrays(path: Path) -> dict[str, Any]:
    """The arrays of an .npz file. The one array of an .npy file has the empty name."""
    import numpy as np

    check_file(path)
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return {"": loaded}
        with loaded:
            return {name: np.asarray(loaded[name]) for name in loaded.files}
    except Exception as error:
        if "Object arrays" in str(error):
            cause = "it holds pickled Python objects. Save arrays of numbers or of fixed-size text"
        elif describe_file(path) in ("a zip archive", "a NumPy array"):
            cause = "it is cut short or damaged. Save it again"
        else:
            cause = f"it is {describe_file(path)}. Save the inputs with numpy.savez"
        raise InputError(f"{path} cannot be read as .npz or .npy: {cause}.") from error
