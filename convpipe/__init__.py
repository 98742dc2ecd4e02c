"""Convert trained models, with evidence that they give the same answers.

The names below are the whole public API. Every submodule is private.
"""

import convpipe.system.stop_signals as _stop_signals  # noqa: F401  (Before the slow imports.)
from convpipe.api import accelerate, convert, load, run
from convpipe.errors import (
    CheckError,
    ConvpipeError,
    InputError,
    StageError,
    UnsupportedError,
    suggest,
)
from convpipe.files.paths import Companions, check_file, describe_file
from convpipe.files.readers import read_arrays, read_lines, read_text
from convpipe.files.settings import read_settings
from convpipe.files.user_code import PythonCode, PythonObject, import_file, import_object
from convpipe.live.loaded_generator import LoadedGenerator
from convpipe.live.loaded_model import LoadedModel
from convpipe.sdk import results
from convpipe.sdk.artifacts import (
    Artifact,
    Batching,
    Description,
    ExportedProgram,
    Files,
    KerasModel,
    Model,
    OnnxModel,
    OpenVINOModel,
    Package,
    SavedModel,
    TensorFlowGraph,
    TFLiteModel,
    TorchModel,
    TorchScript,
    Verdict,
)
from convpipe.sdk.backends import (
    Backend,
    Graph,
    Nudge,
    Operation,
    Predict,
    RuntimeDefaults,
    RuntimeView,
    Tensors,
)
from convpipe.sdk.context import Context, FlowContext
from convpipe.sdk.datasets import DataPath, Dataset, Samples
from convpipe.sdk.events import Event, RunRecord, StageRecord
from convpipe.sdk.generators.artifacts import (
    CapturedGenerator,
    Generator,
    GeneratorGraph,
    OnnxGenerator,
    OpenVINOGenerator,
)
from convpipe.sdk.generators.decoding import Decoding
from convpipe.sdk.hooks import Source, hookimpl
from convpipe.sdk.live_adapters import LiveAdapter, LiveExport
from convpipe.sdk.metrics import Batch, Metric
from convpipe.sdk.parameters import ModelPath, Target
from convpipe.sdk.signatures import (
    InputShapes,
    Shape,
    Signature,
    TensorSpec,
    ValueRanges,
)
from convpipe.sdk.size_conditions import SizeCondition
from convpipe.sdk.stages import Stage, flow, stage
from convpipe.sdk.traces import Step, Trace

__version__ = "0.1.0"

__all__ = [
    "Artifact",
    "Backend",
    "Batch",
    "Batching",
    "CapturedGenerator",
    "CheckError",
    "Companions",
    "Context",
    "ConvpipeError",
    "DataPath",
    "Dataset",
    "Decoding",
    "Description",
    "Event",
    "ExportedProgram",
    "Files",
    "FlowContext",
    "Generator",
    "GeneratorGraph",
    "Graph",
    "InputError",
    "InputShapes",
    "KerasModel",
    "LiveAdapter",
    "LiveExport",
    "LoadedGenerator",
    "LoadedModel",
    "Metric",
    "Model",
    "ModelPath",
    "Nudge",
    "OnnxGenerator",
    "OnnxModel",
    "OpenVINOGenerator",
    "OpenVINOModel",
    "Operation",
    "Package",
    "Predict",
    "PythonCode",
    "PythonObject",
    "RunRecord",
    "RuntimeDefaults",
    "RuntimeView",
    "Samples",
    "SavedModel",
    "Shape",
    "Signature",
    "SizeCondition",
    "Source",
    "Stage",
    "StageError",
    "StageRecord",
    "Step",
    "TFLiteModel",
    "Target",
    "TensorFlowGraph",
    "TensorSpec",
    "Tensors",
    "TorchModel",
    "TorchScript",
    "Trace",
    "UnsupportedError",
    "ValueRanges",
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
    "results",
    "run",
    "stage",
    "suggest",
]
