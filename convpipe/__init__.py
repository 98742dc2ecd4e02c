"""Convert trained models, with evidence that they give the same answers.

The names below are the whole public API. Every submodule is private.
"""

from convpipe.api import accelerate, convert, load, run
from convpipe.artifacts import (
    Artifact,
    Description,
    ExportedProgram,
    Files,
    KerasModel,
    Model,
    OnnxModel,
    OpenVINOModel,
    SavedModel,
    TensorFlowGraph,
    TorchModel,
    TorchScript,
    Verdict,
)
from convpipe.backends import Backend, Predict, Tensors
from convpipe.context import Context, FlowContext
from convpipe.datasets import DataPath, Dataset, Samples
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
from convpipe.live.adapters import LiveAdapter, LiveExport
from convpipe.loaded import LoadedModel
from convpipe.metrics import Batch, Metric
from convpipe.reading import read_arrays, read_lines, read_settings, read_text
from convpipe.signatures import InputShapes, Shape, Signature, TensorSpec
from convpipe.sources import Companions, Source, check_file, describe_file
from convpipe.stages import Stage, flow, stage
from convpipe.traces import Step, Trace
from convpipe.usercode import PythonCode, PythonObject, import_file, import_object

__version__ = "0.1.0"

__all__ = [
    "Artifact",
    "Backend",
    "Batch",
    "CheckError",
    "Companions",
    "Context",
    "ConvpipeError",
    "DataPath",
    "Dataset",
    "Description",
    "Event",
    "ExportedProgram",
    "Files",
    "FlowContext",
    "InputError",
    "InputShapes",
    "KerasModel",
    "LiveAdapter",
    "LiveExport",
    "LoadedModel",
    "Metric",
    "Model",
    "OnnxModel",
    "OpenVINOModel",
    "Predict",
    "PythonCode",
    "PythonObject",
    "RunRecord",
    "Samples",
    "SavedModel",
    "Shape",
    "Signature",
    "Source",
    "Stage",
    "StageError",
    "StageRecord",
    "Step",
    "TensorFlowGraph",
    "TensorSpec",
    "Tensors",
    "TorchModel",
    "TorchScript",
    "Trace",
    "UnsupportedError",
    "Verdict",
    "accelerate",
    "check_file",
    "convert",
    "describe_file",
    "flow",
    "hookimpl",
    "import_file",
    "import_object",
    "load",
    "read_arrays",
    "read_lines",
    "read_settings",
    "read_text",
    "run",
    "stage",
    "suggest",
]
