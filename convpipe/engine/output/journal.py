"""Put files into the output folder so that a kill never leaves a mismatched model.

The new files are first copied into `.convpipe/staging`, and a journal is written. Then the old
entry file moves aside, the other files move in, and the new entry file comes last. Models that
share companions do so together. A run that finds a journal finishes that work.
"""

import contextlib
import hashlib
import itertools
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from convpipe.engine.cache import digests
from convpipe.engine.output.changes import Content, Owned, Planner
from convpipe.engine.output.layout import Delivery
from convpipe.errors import StageError
from convpipe.files.json_values import read_json, write_json
from convpipe.files.published_models import LEDGER
from convpipe.system import stop_signals

_WRITE_BACK = 8 << 20


@dataclass(frozen=True)
class Delivered:
    delivery: Delivery
    """With its companions placed."""
    moved_aside: list[str]
    """The new names of the files that were in the way and are not convpipe's."""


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
        self.ledger = folder / LEDGER
        self.protected = {path.resolve() for path in protected}

    def recover(self) -> None:
        if self.journal.exists():
            with self._locked():
                self._finish()

    def deliver(self, deliveries: Sequence[Delivery]) -> list[Delivered]:
        """All of them or none."""
        with self._locked():
            self._finish()
            ledger = self._read_ledger()
            planner = Planner(self.folder, self.protected, self.digest, ledger, deliveries)
            with stop_signals.stoppable():
                changes = planner.changes()
            wanted = {name for change in changes for name in change.digests}
            stale = list({n: None for change in changes for n in change.stale if n not in wanted})
            entries = [entry for change in changes for entry in change.entries]
            contents = {name: what for change in changes for name, what in change.new.items()}
            contents = dict(sorted(contents.items(), key=lambda item: item[0] in entries))
            owned = {change.delivery.target: change.owned for change in changes}
            if not contents and not stale and ledger | owned == ledger:
                return [Delivered(change.delivery, []) for change in changes]

            with stop_signals.stoppable():  # From then on, a signal waits for the last file.
                self._stage(contents.values())
            delivered = [
                Delivered(c.delivery, [back_up(file).name for file in planner.strangers(c)])
                for c in changes
            ]
            journal = {
                "entries": entries,
                "changed": list(contents),
                "stale": stale,
                "ledger": {"version": 1, "published": ledger | owned},
            }
            write_json(self.journal, journal)
            self._finish()
            for one in (one for one in deliveries if one.is_folder):  # It may have no files.
                (self.folder / one.target).mkdir(parents=True, exist_ok=True)
            return delivered

    def _stage(self, contents: Iterable[Content]) -> None:
        self.staging.mkdir()
        for index, content in enumerate(contents):
            if isinstance(content, bytes):
                (self.staging / str(index)).write_bytes(content)
            else:
                _copy(*content, self.staging / str(index))

    def _finish(self) -> None:
        """Carry out the journal. Each step can be repeated."""
        if self.journal.exists():
            journal = read_json(self.journal)
            staged = {name: self.staging / str(i) for i, name in enumerate(journal["changed"])}
            # The journals of convpipe 0.1 have one `entry`.
            for entry in journal.get("entries", [journal.get("entry")]):
                if entry and staged[entry].exists():
                    with contextlib.suppress(FileNotFoundError):
                        (self.folder / entry).replace(self.staging / "previous")
            for name in journal["stale"]:
                (self.folder / name).unlink(missing_ok=True)
                with contextlib.suppress(OSError):  # Only a folder that is empty now goes.
                    for folder in Path(name).parents[:-1]:
                        (self.folder / folder).rmdir()
            for name, file in staged.items():
                if file.exists():
                    (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                    file.replace(self.folder / name)
            write_json(self.ledger, journal["ledger"])
            self.journal.unlink()
        shutil.rmtree(self.staging, ignore_errors=True)

    def _read_ledger(self) -> dict[str, Owned]:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            return dict(read_json(self.ledger)["published"])
        return {}

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            self.private.mkdir(exist_ok=True)
            with contextlib.ExitStack() as stack:
                with stop_signals.stoppable():
                    stack.enter_context(FileLock(self.private / "lock"))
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
                if hasattr(os, "posix_fadvise") and not copy.tell() % _WRITE_BACK:
                    # The disk works meanwhile, and the copy takes no memory of its size.
                    os.posix_fadvise(copy.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        copy.flush()
        os.fsync(copy.fileno())
    if seen.hexdigest() != digest:
        raise StageError(
            f"{source.name} changed in the cache during the run. Run again to rebuild it."
        )
