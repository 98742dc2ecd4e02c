"""A model's files, in a folder or at one commit on the hub."""

import contextlib
import json
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import transformers

from convpipe import InputError

_CONNECTIONS = 4


@dataclass(frozen=True)
class Repository:
    source: str
    commit: str | None = None
    online: bool = False
    _asked: dict[str, Future[Path | None]] = field(default_factory=dict)

    @property
    def options(self) -> dict[str, Any]:
        """For `from_pretrained`."""
        return {"revision": self.commit, "local_files_only": not self.online}

    def ask_for(self, names: Iterable[str]) -> None:
        """Fetch these side by side, since the hub must be asked even for those that it lacks."""
        if self.online:
            pool = ThreadPoolExecutor(_CONNECTIONS)
            self._asked.update({name: pool.submit(self._fetch, name) for name in names})
            pool.shutdown(wait=False)

    def file(self, name: str) -> Path | None:
        return self._asked[name].result() if name in self._asked else self._fetch(name)

    def _fetch(self, name: str) -> Path | None:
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
