"""TensorFlow takes a checkpoint's path both as a pattern and as it is, so no escape works."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from convpipe import InputError

_PATTERN = re.compile(r"[\[\]*?\\]")


@contextlib.contextmanager
def plain(prefix: Path) -> Iterator[str]:
    """Meanwhile, a checkpoint's prefix, or a file, has a path in which nothing is a pattern."""
    if not _PATTERN.search(prefix.as_posix()):
        yield str(prefix)
        return
    files = (file for file in prefix.parent.iterdir() if file.name.startswith(prefix.name))
    with linked(prefix, files) as link:
        yield link


@contextlib.contextmanager
def linked(prefix: Path, files: Iterable[Path]) -> Iterator[str]:
    """The same, in a folder that holds only these files."""
    name = _PATTERN.sub("_", prefix.name)
    with tempfile.TemporaryDirectory(prefix="convpipe-", dir=_plain_folder()) as scratch:
        for file in files:
            link = Path(scratch, name + file.name.removeprefix(prefix.name))
            try:
                link.symlink_to(file.absolute())
            except OSError:  # Windows allows links to few users.
                shutil.copyfile(file, link)
        yield str(Path(scratch, name))


def _plain_folder() -> Path:
    for folder in map(Path, (tempfile.gettempdir(), "/tmp", os.path.expanduser("~"))):  # noqa: PTH111
        if not _PATTERN.search(folder.as_posix()) and os.access(folder, os.W_OK):
            return folder
    raise InputError(
        "TensorFlow reads no checkpoint whose path has one of [ ] * ? in it. "
        "Set TMPDIR to a folder without them."
    )
