"""TensorFlow: load graphs and checkpoints, export SavedModels, and run them all."""

from typing import Any

from convpipe import Backend, Predict, SavedModel, Stage, TensorFlowGraph, hookimpl
from convpipe_tensorflow import stages


def _opener(*, scores: bool) -> Any:
    def open_model(model: TensorFlowGraph | SavedModel, *, device: str, settings: Any) -> Predict:
        from convpipe_tensorflow import sessions

        return sessions.open_model(model, scores=scores)

    return open_model


@hookimpl
def convpipe_stages() -> list[Stage]:
    return [stages.load_graph, stages.restore_checkpoint, stages.export_saved_model]


@hookimpl
def convpipe_backends() -> list[Backend]:
    return [
        Backend(
            model_type=kind,
            imports=stages.IMPORTS,
            open=_opener(scores=False),
            open_scores=_opener(scores=True),
        )
        for kind in (TensorFlowGraph, SavedModel)
    ]
