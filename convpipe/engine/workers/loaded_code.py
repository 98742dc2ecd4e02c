"""Tell whether the code that this process has loaded is still what a new one would load."""

import contextlib
import os
import sys
from types import ModuleType

_INSTALLATIONS = (".dist-info", ".egg-info", ".pth")


class LoadedCode:
    def __init__(self, started_ns: int) -> None:
        self._started_ns = started_ns
        self._entries = _on_the_search_path()

    def is_outdated(self) -> bool:
        """After an edit, an installation, or a new module that hides one which is loaded."""
        changed = {name for _, name, _ in self._entries ^ _on_the_search_path()}
        return any(
            name.endswith(_INSTALLATIONS) or name.partition(".")[0] in sys.modules
            for name in changed - {"__pycache__"}
        ) or any(map(self._was_edited, list(sys.modules.values())))

    def _was_edited(self, module: object) -> bool:
        # Asking a lazy module for an attribute would load it.
        is_module = issubclass(type(module), ModuleType)
        spec = object.__getattribute__(module, "__dict__").get("__spec__") if is_module else None
        if not spec or not spec.has_location:
            return False
        try:
            return os.stat(spec.origin).st_ctime_ns > self._started_ns  # noqa: PTH116
        except NotADirectoryError:  # It lies in an archive.
            return False
        except OSError:
            return True


def _on_the_search_path() -> set[tuple[str, str, int]]:
    """Each folder and name in it, with the time of an installation."""
    found = set()
    for folder in list(sys.path):
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                is_installation = entry.name.endswith(_INSTALLATIONS)
                found.add((folder, entry.name, entry.stat().st_ctime_ns if is_installation else 0))
    return found
