"""Seed a worker's random generators, and those of each framework that it imports.

Keras 2 and Keras 3 draw their seeds from Python's generator and TensorFlow's. Their own
`set_random_seed` is left alone: called on import, it would restart both in the middle of a stage.
"""

import random
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from convpipe.engine.settings import Settings


def seed_everything(settings: Settings) -> None:
    """Call it in the stage's own process, never in the host. It imports no framework."""
    import numpy as np

    for name, seed in _FRAMEWORKS.items():
        if module := sys.modules.get(name):
            seed(module, settings)
    sys.meta_path.insert(0, _SeedOnImport(settings))
    random.seed(settings.seed)
    np.random.seed(settings.seed)


def _seed_tensorflow(tf: Any, settings: Settings) -> None:
    tf.random.set_seed(settings.seed)
    if settings.deterministic:
        tf.config.experimental.enable_op_determinism()


def _seed_torch(torch: Any, settings: Settings) -> None:
    torch.manual_seed(settings.seed)
    if settings.deterministic:
        torch.use_deterministic_algorithms(True)
        torch.backends.cudnn.deterministic = True
        torch.backends.cudnn.benchmark = False


_FRAMEWORKS: dict[str, Callable[[Any, Settings], None]] = {
    "tensorflow": _seed_tensorflow,
    "torch": _seed_torch,
}
_WATCHED = {*_FRAMEWORKS, "keras", "tf_keras"}


class _SeedOnImport:
    """An import hook, for the stage that imports a framework without declaring it."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _WATCHED:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            loader: Any = spec.loader
            loader.exec_module = self._then_seed(loader.exec_module, name)
        return spec

    def _then_seed(
        self, execute: Callable[[ModuleType], None], name: str
    ) -> Callable[[ModuleType], None]:
        def exec_module(module: ModuleType) -> None:
            import numpy as np

            if module.__name__ != name:  # Some loaders serve many modules.
                execute(module)
                return
            # Imports draw numbers too, and a stage's must not depend on what its host had loaded.
            python, numpy = random.getstate(), np.random.get_state()
            execute(module)
            if seed := _FRAMEWORKS.get(name):
                seed(sys.modules[name], self.settings)
            random.setstate(python)
            np.random.set_state(numpy)

        return exec_module
