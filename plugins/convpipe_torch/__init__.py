"""PyTorch, Lightning and Hugging Face models: load them, capture them as graphs, and run them."""

import re
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from convpipe import (
    Backend,
    Context,
    ExportedProgram,
    LiveAdapter,
    Metric,
    Model,
    Predict,
    Source,
    Stage,
    TorchModel,
    TorchScript,
    hookimpl,
)
from convpipe_torch import detection, stages
from convpipe_torch.generators import stages as generator_stages
from convpipe_torch.generators.artifact import TorchGenerator


def _open(model: Any, *, device: str, settings: dict[str, Any], view: str = "outputs") -> Predict:
    from convpipe_torch import runtime

    return runtime.open_model(model, device, settings, view)


def _open_generator(model: TorchGenerator, *, device: str, settings: dict[str, Any]) -> Predict:
    from convpipe_torch.generators import steps

    return steps.open_generator(model, device, settings)


def _open_native(model: TorchModel) -> Any:
    from convpipe_torch.load import builder

    return builder.build(model.path, model.recipe).model


def _export_to(ctx: Context, model: TorchModel, convert: Any) -> Model:
    from convpipe_torch.capture import artifacts

    return artifacts.export(ctx, model, convert)


def _locate(model: Any, operations: Sequence[str]) -> dict[str, list[str]]:
    from convpipe_torch.capture import places

    return places.locate(model, operations)


def _step_metric(step: str, key: str = "") -> Metric:
    def steps() -> Any:
        from convpipe_torch import lightning_metric  # Only now, since it imports torch.

        return lightning_metric

    return Metric(
        name=f"{step}:{key}" if key else step,
        measure=lambda batch: steps().measure(step, batch),
        combine=lambda rows: steps().combine(step, key, rows),
        higher_is_better=not re.search("loss|err|mse|mae|nll|perplexity", key, re.I),
        with_option=partial(_step_metric, step),
    )


@hookimpl
def convpipe_metrics() -> list[Metric]:
    return [_step_metric("validation_step"), _step_metric("test_step")]


@hookimpl
def convpipe_stages() -> list[Stage]:
    values = [*vars(stages).values(), *vars(generator_stages).values()]
    return [value for value in values if isinstance(value, Stage)]


@hookimpl
def convpipe_backends() -> list[Backend]:
    generator = Backend(
        model_type=TorchGenerator,
        imports=generator_stages.IMPORTS,
        open=_open_generator,
        takes_nudge=True,
    )
    return [generator] + [
        Backend(
            model_type=kind,
            imports=["torch"],
            open=_open,
            open_scores=partial(_open, view="scores"),
            open_logits=partial(_open, view="logits"),
            takes_nudge=True,
            open_native=_open_native if kind is TorchModel else None,
            export_to=_export_to if kind is TorchModel else None,
            locate=None if kind is TorchModel else _locate,
            thread_safe=True,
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
