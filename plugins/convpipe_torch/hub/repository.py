"""A model's files, in a folder or at one commit on the hub."""

import contextlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import transformers

from convpipe import InputError


@dataclass(frozen=True)
class Repository:
    source: str
    commit: str | None = None
    online: bool = False

    @property
    def options(self) -> dict[str, Any]:
        """For `from_pretrained`."""
        return {"revision": self.commit, "local_files_only": not self.online}

    def file(self, name: str) -> Path | None:
        with contextlib.suppress(OSError):
            if found := transformers.utils.cached_file(self.source, name, **self.options):
                return Path(found)
        return None

    def read_json(self, name: str) -> Any:
        """None if there is no such file."""
        try:
            return json.loads(file.read_bytes()) if (file := self.file(name)) else None
        except ValueError as error:
            raise InputError(f"{name} in {self.source} is no JSON: {error}. Correct it.") from error
