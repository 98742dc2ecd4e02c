"""PyTorch, Lightning and Hugging Face models: load them, capture them as graphs, and run them."""

import sys
from pathlib import Path
from typing import Any

from convpipe import (
    Backend,
    ExportedProgram,
    LiveAdapter,
    Predict,
    Source,
    Stage,
    TorchModel,
    TorchScript,
    hookimpl,
)
from convpipe_torch import detection, stages


def _opener(*, scores: bool) -> Any:
    def open_model(model: Any, *, device: str, settings: dict[str, Any]) -> Predict:
        from convpipe_torch import runtime

        return runtime.open_model(model, device, settings, scores=scores)

    return open_model


@hookimpl
def convpipe_stages() -> list[Stage]:
    return [value for value in vars(stages).values() if isinstance(value, Stage)]


@hookimpl
def convpipe_backends() -> list[Backend]:
    return [
        Backend(
            model_type=kind,
            imports=["torch"],
            open=_opener(scores=False),
            open_scores=_opener(scores=True),
        )
        for kind in (TorchModel, ExportedProgram, TorchScript)
    ]


@hookimpl
def convpipe_detect(path: Path) -> Source | None:
    return detection.detect(path)


@hookimpl
def convpipe_adapt(model: object) -> LiveAdapter | None:
    if "torch" not in sys.modules:
        return None
    from convpipe_torch import live

    return live.adapt(model)
