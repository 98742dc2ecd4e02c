"""Read the settings that travel with a model."""

import json
from typing import Any

from convpipe import InputError, Model


def settings_in(model: Model, name: str) -> dict[str, Any]:
    """Empty if the model has no companion of that name."""
    if name not in model.companions:
        return {}
    try:
        return dict(json.loads((model.path / name).read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"The model's {name} cannot be read: {error}. Correct it.") from error
