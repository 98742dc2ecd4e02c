"""Compare a sample of a stored format with what is written today."""

import json
from pathlib import Path


def read(path):
    return json.loads(Path(path).read_bytes())


def assert_keeps(stored, fresh, where):
    """Each stored key is still there, with the same type. New keys are allowed."""
    if isinstance(stored, dict):
        assert isinstance(fresh, dict), where
        if where.endswith(".sources"):  # Its keys are paths.
            stored, fresh = (dict(enumerate(files.values())) for files in (stored, fresh))
        for key, value in stored.items():
            assert key in fresh, f"{where} lost '{key}'"
            assert_keeps(value, fresh[key], f"{where}.{key}")
    elif isinstance(stored, list):
        assert isinstance(fresh, list) and (fresh or not stored), where
        for first, other in zip(stored[:1], fresh, strict=False):
            assert_keeps(first, other, f"{where}[0]")
    elif stored is not None:
        assert isinstance(fresh, int | float if isinstance(stored, float) else type(stored)), where
