"""When a check fails, have `diagnose` look at the pair that it compared."""

import itertools
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from convpipe.sdk.artifacts import Artifact, Model, Verdict
from convpipe.sdk.generators.artifacts import Generator
from convpipe.sdk.parameters import find
from convpipe.sdk.results import Check

Failure = tuple[Verdict, dict[str, Any]]
"""A failed verdict, and the arguments of the call that gave it."""


def arguments_for(failures: Sequence[Failure]) -> dict[str, Any] | None:
    """The first failure that was final, and that names its two models."""
    for verdict, given in failures:
        models = find(given, Model)
        reference = next((model for model in models if model.digest == verdict.reference), None)
        others = (m for m in models if m is not reference and m.digest in verdict.judged)
        found = verdict.read_figures()
        is_final = not (
            isinstance(found, Check) and (found.may_be_rounding or found.may_be_clipping)
        )
        if isinstance(reference, Generator):  # Its check has named the step already.
            return None
        if reference and (candidate := next(others, None)) and is_final:
            example = verdict.path / "example.npz"
            return {
                "reference": reference,
                "candidate": candidate,
                "example": example if example.is_file() else None,
                **{
                    name: given[name] for name in ("rename", "tolerance", "ranges") if name in given
                },
            }
    return None


def save_reproducer(
    artifact: Artifact, output: Path, node: str, sources: Sequence[Path]
) -> str | None:
    """Returns where it is, relative to the output folder."""
    if not (artifact.path / "reproduce.py").is_file():
        return None
    names = itertools.chain([node], (f"{node}-{number}" for number in itertools.count(2)))
    places = (Path("diagnosis", name) for name in names)
    place = next(place for place in places if _may_replace(output / place, sources))
    for old in ("model.xml", "model.bin", "model.onnx"):
        (output / place / old).unlink(missing_ok=True)
    shutil.copytree(
        artifact.path, output / place, copy_function=shutil.copyfile, dirs_exist_ok=True
    )
    return place.as_posix()


def _may_replace(folder: Path, sources: Sequence[Path]) -> bool:
    """Whether it is new, or holds an earlier reproducer that this run does not read."""
    if not folder.exists():
        return True
    is_read = any(source.resolve().is_relative_to(folder.resolve()) for source in sources)
    return (folder / "reproduce.py").is_file() and not is_read
