"""Put files into the output folder so that a kill never leaves a mismatched model.

The new files are first copied into `.convpipe/staging`, and a journal is written. Then the old
entry file moves aside, the other files move in, and the new entry file comes last. A run that
finds a journal finishes that work.
"""

import contextlib
import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from filelock import FileLock

from convpipe.engine.cache import digests
from convpipe.engine.output.layout import Delivery
from convpipe.errors import InputError, StageError
from convpipe.files.json_values import read_json, write_json
from convpipe.files.paths import files_in


class OutputFolder:
    def __init__(
        self,
        folder: Path,
        protected: Sequence[Path],
        digest: Callable[[Path], str] = digests.of_file,
    ) -> None:
        self.folder, self.digest = folder, digest
        self.private = folder / ".convpipe"
        self.staging = self.private / "staging"
        self.journal = self.private / "journal.json"
        self.ledger = self.private / "published.json"
        self.protected = {path.resolve() for path in protected}

    def recover(self) -> None:
        if self.journal.exists():
            with self._locked():
                self._finish()

    def deliver(self, delivery: Delivery) -> list[str]:
        """Returns the new names of the files that were in the way and are not convpipe's."""
        with self._locked():
            self._finish()
            ledger = self._read_ledger()
            wanted = delivery.digests()
            evidence = json.dumps(delivery.evidence, indent=1).encode() + b"\n"
            if delivery.evidence is not None:
                wanted[f"{delivery.target}.json"] = hashlib.sha256(evidence).hexdigest()
            ours = ledger.pop(delivery.target, {})
            shared = {name for files in ledger.values() for name in files}
            stale = [
                name
                for name, sha in ours.items()
                if name not in wanted and name not in shared and self._holds(name, sha)
            ]
            changed = [name for name, sha in wanted.items() if not self._holds(name, sha)]
            self._check_others_stay_whole(changed, ledger)
            # A user's file stays theirs, though it equals the one that would be published.
            owned = {
                name: sha
                for name, sha in wanted.items()
                if name in changed or name in shared or ours.get(name) == sha
            }
            if delivery.entry and set(changed) & delivery.files.keys():
                changed = [*(name for name in changed if name != delivery.entry), delivery.entry]
            self._check_way_is_clear(delivery, [*changed, *stale], ours)

            if not changed and not stale and ours == owned:
                return []
            self.staging.mkdir()
            for index, name in enumerate(changed):
                if name in delivery.files:
                    _copy(*delivery.files[name], self.staging / str(index))
                else:
                    (self.staging / str(index)).write_bytes(evidence)
            if delivery.is_folder:
                (self.folder / delivery.target).mkdir(parents=True, exist_ok=True)
            journal = {
                "entry": delivery.entry if delivery.entry in changed else None,
                "changed": changed,
                "stale": stale,
                "ledger": {"version": 1, "published": {**ledger, delivery.target: owned}},
            }
            present = (name for name in reversed(changed) if (self.folder / name).is_file())
            strange = [
                name
                for name in present
                if not self._holds(name, ours.get(name, "")) and not self._holds(name, wanted[name])
            ]
            backups = [back_up(self.folder / name).name for name in strange]
            write_json(self.journal, journal)
            self._finish()
            return backups

    def _finish(self) -> None:
        """Carry out the journal. Each step can be repeated."""
        if self.journal.exists():
            journal = read_json(self.journal)
            staged = {name: self.staging / str(i) for i, name in enumerate(journal["changed"])}
            if (entry := journal["entry"]) and staged[entry].exists():
                with contextlib.suppress(FileNotFoundError):
                    (self.folder / entry).replace(self.staging / "previous")
            for name in journal["stale"]:
                (self.folder / name).unlink(missing_ok=True)
            for name, file in staged.items():
                if file.exists():
                    (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                    file.replace(self.folder / name)
            write_json(self.ledger, journal["ledger"])
            self.journal.unlink()
        shutil.rmtree(self.staging, ignore_errors=True)

    def _check_others_stay_whole(
        self, changed: list[str], others: dict[str, dict[str, str]]
    ) -> None:
        """Two models may have a file of the same name, such as `model.bin` or a library."""
        for target, files in others.items():
            for name in sorted(files.keys() & changed):
                if (self.folder / target).exists() and self._holds(name, files[name]):
                    raise InputError(
                        f"It would replace {self.folder / name}, a file of {target}. "
                        f"Publish it in another folder, or remove {target}."
                    )

    def _check_way_is_clear(
        self, delivery: Delivery, names: list[str], ours: dict[str, str]
    ) -> None:
        advice = "Choose another output folder with -o, or another name."
        for path in (self.folder / name for name in names):
            if path.resolve() in self.protected:
                raise InputError(f"It would replace {path}, a source of this run. {advice}")
            if not path.parent.resolve().is_relative_to(self.folder.resolve()):
                raise InputError(f"{path.parent} is a link out of the output folder. {advice}")
            if blocker := path if path.is_dir() else next(filter(Path.is_file, path.parents), None):
                raise InputError(f"{blocker} is in the way. {advice}")
        if delivery.is_folder and delivery.entry and names:  # They would become part of the model.
            for path in (
                files_in(target) if (target := self.folder / delivery.target).is_dir() else []
            ):
                name = path.relative_to(self.folder).as_posix()
                if name not in ours and name not in delivery.files and ".bak" not in path.suffix:
                    raise InputError(f"{path} is in the way, and is not convpipe's. {advice}")

    def _holds(self, name: str, digest: str) -> bool:
        path = self.folder / name
        return path.is_file() and self.digest(path) == digest

    def _read_ledger(self) -> dict[str, dict[str, str]]:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            return dict(read_json(self.ledger)["published"])
        return {}

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.private.mkdir(exist_ok=True)
            with FileLock(self.private / "lock"):
                try:
                    yield
                finally:
                    if not self.journal.exists():
                        shutil.rmtree(self.staging, ignore_errors=True)
        except OSError as error:
            raise StageError(
                f"{self.folder} cannot be written: {error.strerror}. Mend that, and run again."
            ) from error


def back_up(file: Path) -> Path:
    names = (file.with_name(f"{file.name}.bak{number or ''}") for number in itertools.count())
    return file.rename(next(name for name in names if not os.path.lexists(name)))


def _copy(source: Path, digest: str, target: Path) -> None:
    """Copy and hash in one pass, so that the bytes published are the bytes that were judged."""
    seen = hashlib.sha256()
    with target.open("wb") as copy:
        with contextlib.suppress(FileNotFoundError), source.open("rb") as original:
            while block := original.read(1 << 20):
                seen.update(block)
                copy.write(block)
        copy.flush()
        os.fsync(copy.fileno())
    if seen.hexdigest() != digest:
        raise StageError(
            f"{source.name} changed in the cache during the run. Run again to rebuild it."
        )
