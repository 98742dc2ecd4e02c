"""Convert trained models, with evidence that they give the same answers.

The names below are the whole public API. Every submodule is private.
"""

from convpipe.api import run
from convpipe.artifacts import (
    Artifact,
    Files,
    Model,
    OpenVINOModel,
    SavedModel,
    TensorFlowGraph,
    Verdict,
)
from convpipe.backends import Backend, Predict, Tensors
from convpipe.context import Context, FlowContext
from convpipe.errors import (
    CheckError,
    ConvpipeError,
    InputError,
    StageError,
    UnsupportedError,
    suggest,
)
from convpipe.events import Event, RunRecord, StageRecord
from convpipe.hooks import hookimpl
from convpipe.signatures import InputShapes, Shape, Signature, TensorSpec
from convpipe.sources import Companions, check_file, describe_file
from convpipe.stages import Stage, flow, stage
from convpipe.usercode import PythonCode, import_file

__version__ = "0.1.0"

__all__ = [
    "Artifact",
    "Backend",
    "CheckError",
    "Companions",
    "Context",
    "ConvpipeError",
    "Event",
    "Files",
    "FlowContext",
    "InputError",
    "InputShapes",
    "Model",
    "OpenVINOModel",
    "Predict",
    "PythonCode",
    "RunRecord",
    "SavedModel",
    "Shape",
    "Signature",
    "Stage",
    "StageError",
    "StageRecord",
    "TensorFlowGraph",
    "TensorSpec",
    "Tensors",
    "UnsupportedError",
    "Verdict",
    "check_file",
    "describe_file",
    "flow",
    "hookimpl",
    "import_file",
    "run",
    "stage",
    "suggest",
]
