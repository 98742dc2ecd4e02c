"""The companion that marks a model whose preprocessing is baked in."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from convpipe import InputError, Model, TensorSpec
from convpipe_checks.data.options import Options

COMPANION = "baked_preprocessing.json"
VERSION = 1


class Baked(BaseModel, frozen=True):
    version: int
    input: TensorSpec
    """What the model took before, and its body still takes."""
    options: Options
    """Those that the user gave. A check takes the rest from the source, as baking did."""

    def write(self, folder: Path) -> None:
        (folder / COMPANION).write_text(self.model_dump_json(indent=2, exclude_defaults=True))


def read(model: Model) -> Baked | None:
    if COMPANION not in model.companions:
        return None
    try:
        found = Baked.model_validate_json((model.path / COMPANION).read_bytes())
    except ValidationError as error:
        raise InputError(f"The model's {COMPANION} is damaged. Convert it again.") from error
    if found.version > VERSION:
        raise InputError(f"The model's {COMPANION} is from a newer convpipe. Upgrade to use it.")
    return found


def is_baked(model: Model) -> bool:
    """A file that lies beside a hub model's config without its evidence shows it by its input."""
    if COMPANION in model.companions:
        return True
    takes_photos = any(
        spec.dtype == "uint8" and (spec.shape or ())[1:] == (None, None, 3)
        for spec in model.signature.inputs
    )
    return takes_photos and any(name.endswith("config.json") for name in model.companions)


def demand_alike(models: Sequence[Model]) -> None:
    """For a job that feeds the same samples to them all."""
    if len(set(map(is_baked, models))) > 1:
        raise InputError(
            "One model has its preprocessing baked in and another has not, so they cannot take "
            "the same samples. Run them apart, or check the baked one with `compare`."
        )
