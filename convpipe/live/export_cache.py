"""Keep exports in the cache, as ordinary entries.

Exports differ in bytes every time, and the first call differs from process to process. The
pipeline hits the cache only if it is given the same bytes, so the first export that verified is
kept with its example, under the fingerprint of its graph and weights.
"""

import shutil
import tempfile
import threading
from pathlib import Path

from convpipe.engine.cache.store import Outcome, Store
from convpipe.sdk.live_adapters import LiveExport

EXAMPLE = "first_call.npz"


class ExportCache:
    def __init__(self, store: Store, scratch: Path) -> None:
        self.store, self.scratch = store, scratch

    def find(self, key: str) -> Path | None:
        """The model's path within the entry's folder, which also holds the example."""
        with self.store.locked(key, threading.Event()):
            outcome = self.store.get(key)
        return self.store.files(key) / outcome.result["model"] if outcome else None

    def write(self, export: LiveExport, example: Path) -> Path:
        folder = self._new_folder()
        shutil.copyfile(example, folder / EXAMPLE)
        return export.save(folder)

    def keep(self, key: str, model: Path) -> None:
        files = self.store.digests.of_folder(model.parent)
        self._put(key, Outcome(files=files, result={"model": model.name}), model.parent)

    def pass_over(self, key: str) -> None:
        """Remember that a later attempt verified where this one did not."""
        self._put(key, Outcome(result={"model": ""}), self._new_folder())

    def was_passed_over(self, key: str) -> bool:
        return self.find(key) is not None

    def forget(self, key: str) -> None:
        with self.store.locked(key, threading.Event()):
            self.store.remove(key)

    def _put(self, key: str, outcome: Outcome, folder: Path) -> None:
        with self.store.locked(key, threading.Event()):
            if self.store.get(key) is None:
                self.store.put(key, outcome, folder)

    def _new_folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self.scratch), "export")
        folder.mkdir()
        return folder
