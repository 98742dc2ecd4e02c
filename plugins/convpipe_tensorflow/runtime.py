"""Run a TensorFlowGraph or a SavedModel."""

from typing import Any

from convpipe import Nudge, Predict, SavedModel, TensorFlowGraph
from convpipe_tensorflow.graph import artifact_files, sessions
from convpipe_tensorflow.graph.graph import Graph
from convpipe_tensorflow.graph.sessions import SessionRun, View
from convpipe_tensorflow.load import saved_model_files


def open_model(model: TensorFlowGraph | SavedModel, view: View, nudge: Nudge | None) -> Predict:
    return sessions.open_graph(*prepared(model), view, nudge)


def prepared(model: TensorFlowGraph | SavedModel) -> tuple[Graph, list[SessionRun], dict[str, Any]]:
    """Its graph, the steps that load its variables, and the constants to feed."""
    if isinstance(model, SavedModel):
        served = saved_model_files.read(model.path, model.tags, model.signature_key)
        return served.graph, [*served.restore, *served.initialise], {}
    graph = artifact_files.graph_of(model)
    values = artifact_files.values_of(model, graph)
    return graph, sessions.assignments(graph, values), model.constants
