"""Seed the random generators of the libraries that a worker has imported."""

import random
import sys

from convpipe.engine.settings import Settings


def seed_everything(settings: Settings) -> None:
    import numpy as np

    random.seed(settings.seed)
    np.random.seed(settings.seed)
    if tf := sys.modules.get("tensorflow"):
        tf.random.set_seed(settings.seed)
        if settings.deterministic:
            tf.config.experimental.enable_op_determinism()
