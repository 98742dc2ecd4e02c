"""Work out what publishing changes in the output folder, and refuse what would do harm there."""

import hashlib
import itertools
import os
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from convpipe.engine.output.layout import Delivery
from convpipe.errors import InputError
from convpipe.files.companions import with_usual_names
from convpipe.files.paths import files_in

Owned: TypeAlias = dict[str, str]
"""The digest of each file that convpipe wrote."""
Content: TypeAlias = tuple[Path, str] | bytes
"""A file to copy with its digest, or the bytes themselves."""


@dataclass(frozen=True)
class Change:
    """What one delivery does to the folder."""

    delivery: Delivery
    digests: dict[str, str]
    new: dict[str, Content]
    stale: list[str]
    owned: Owned
    entries: tuple[str, ...]
    """The entry files, if they must be away while the others change."""


class Planner:
    """For deliveries that go together: they have the same companions and the same parent folder."""

    def __init__(
        self,
        folder: Path,
        protected: Set[Path],
        digest: Callable[[Path], str],
        ledger: Mapping[str, Owned],
        deliveries: Sequence[Delivery],
    ) -> None:
        self.folder, self.protected, self.digest = folder, protected, digest
        self.deliveries = deliveries
        self.before = {one.target: ledger.get(one.target, {}) for one in deliveries}
        self.ours = {name: sha for files in self.before.values() for name, sha in files.items()}
        """The files of what these deliveries replace."""
        self.others = {
            target: files
            for target, files in ledger.items()
            if target not in self.before and (folder / target).exists()
        }
        self.shared = {name for files in self.others.values() for name in files}

    def changes(self) -> list[Change]:
        deliveries = self.deliveries
        if deliveries[0].companions and not deliveries[0].companions_in:
            folder = self._folder_for_companions(deliveries[0])
            deliveries = [one.placed(folder) for one in deliveries]
        changes = list(map(self._change, deliveries))
        seen: dict[str, str] = {}
        for name, sha in (item for change in changes for item in change.digests.items()):
            if seen.setdefault(name, sha) != sha:
                raise InputError(f"Two models have a file {name}. Give each its own name.")
        return changes

    def strangers(self, change: Change) -> list[Path]:
        """The files in its way that convpipe did not write, or that were edited since."""
        return [
            self.folder / name
            for name in reversed(change.new)
            if (self.folder / name).is_file()
            and not self._holds(name, self.ours.get(name, ""))
            and not self._holds(name, change.digests[name])
        ]

    def _folder_for_companions(self, delivery: Delivery) -> Path:
        """Beside the models, unless they would replace other files there, or mix with them."""
        is_hopeless = any(map(Path.is_file, (self.folder / delivery.target).parents))
        if is_hopeless or self._is_free(delivery.parent, delivery):
            return delivery.parent
        endings = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        folders = (Path(f"{delivery.name}-companions{ending}") for ending in endings)
        return next(folder for folder in folders if self._is_free(folder, delivery))

    def _is_free(self, folder: Path, delivery: Delivery) -> bool:
        wanted = {(folder / n).as_posix(): sha for n, (_, sha) in delivery.companions.items()}
        present = {(folder / name).as_posix() for name in with_usual_names(self.folder / folder)}
        return all(self._may_write(name, sha) for name, sha in wanted.items()) and all(
            self._may_remove(name) and not self._is_source(name) for name in present - wanted.keys()
        )

    def _may_write(self, companion: str, digest: str) -> bool:
        path = self.folder / companion
        if any(companion in (*one.files, f"{one.target}.json") for one in self.deliveries):
            return False
        if any(files.get(companion, digest) != digest for files in self.others.values()):
            return False
        if self._holds(companion, digest):
            return True
        if os.path.lexists(path):
            return companion in self.ours and path.is_file() and not self._is_source(companion)
        return not any(map(Path.is_file, path.parents))

    def _may_remove(self, name: str) -> bool:
        return name in self.ours and name not in self.shared and self._holds(name, self.ours[name])

    def _change(self, delivery: Delivery) -> Change:
        own = self.before[delivery.target]
        copied, evidence = delivery.files | delivery.stored_calls(), delivery.evidence_files()
        contents: dict[str, Content] = {**copied, **evidence}
        wanted = {name: digest for name, (_, digest) in copied.items()}
        wanted |= {name: hashlib.sha256(text).hexdigest() for name, text in evidence.items()}
        stale = [name for name in own if name not in wanted and self._may_remove(name)]
        if not delivery.is_folder:  # There it would be part of the model, which is refused below.
            stale = [name for name in stale if not self._is_source(name)]
        changed = [name for name, sha in wanted.items() if not self._holds(name, sha)]
        self._check_others_stay_whole(changed)
        # A user's file stays theirs, though it equals the one that would be published.
        owned = {
            name: sha
            for name, sha in wanted.items()
            if name in changed or self.ours.get(name) == sha or name in self.shared
        }
        entries = delivery.entries if stale or set(changed) & delivery.files.keys() else ()
        changed = [*(name for name in changed if name not in entries), *entries]
        self._check_way_is_clear(delivery, [*changed, *stale], own)
        return Change(delivery, wanted, {n: contents[n] for n in changed}, stale, owned, entries)

    def _check_others_stay_whole(self, changed: list[str]) -> None:
        """Two models may have a file of the same name, such as `model.bin` or a library."""
        for target, files in self.others.items():
            for name in sorted(files.keys() & changed):
                if self._holds(name, files[name]):
                    raise InputError(
                        f"It would replace {self.folder / name}, a file of {target}. "
                        f"Publish it in another folder, or remove {target}."
                    )

    def _check_way_is_clear(self, delivery: Delivery, names: list[str], ours: Owned) -> None:
        advice = "Choose another output folder with -o, or another name."
        for path in (self.folder / name for name in names):
            if path.resolve() in self.protected:
                raise InputError(f"It would replace {path}, a source of this run. {advice}")
            if not path.parent.resolve().is_relative_to(self.folder.resolve()):
                raise InputError(f"{path.parent} is a link out of the output folder. {advice}")
            if blocker := path if path.is_dir() else next(filter(Path.is_file, path.parents), None):
                raise InputError(f"{blocker} is in the way. {advice}")
        is_model = delivery.target in delivery.proofs and delivery.entries
        if delivery.is_folder and is_model and names:  # They would become part of the model.
            for path in (
                files_in(target) if (target := self.folder / delivery.target).is_dir() else []
            ):
                name = path.relative_to(self.folder).as_posix()
                if name not in ours and name not in delivery.files and ".bak" not in path.suffix:
                    raise InputError(f"{path} is in the way, and is not convpipe's. {advice}")

    def _is_source(self, name: str) -> bool:
        return (self.folder / name).resolve() in self.protected

    def _holds(self, name: str, digest: str) -> bool:
        path = self.folder / name
        return path.is_file() and self.digest(path) == digest
