"""Convert trained models, with evidence that they give the same answers.

The names below are the whole public API. Every submodule is private.
"""

from typing import TYPE_CHECKING as _TYPE_CHECKING

import convpipe.system.stop_signals as _stop_signals  # noqa: F401  (Before the slow imports.)
from convpipe.api import accelerate, convert, load, run, warm
from convpipe.commands.start import PathLike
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
from convpipe.files.settings import check_switches, read_settings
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
    Precision,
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
from convpipe.sdk.stages import Role, Stage, StageFunction, flow, stage
from convpipe.sdk.traces import Step, Trace
from convpipe.system.devices import DeviceNames

if _TYPE_CHECKING:
    from convpipe.live.accelerated import Accelerated
else:

    def __getattr__(name: str) -> object:
        """`Accelerated` imports NumPy and the engine, so it waits until it is asked for."""
        if name != "Accelerated":
            raise AttributeError(f"module 'convpipe' has no attribute '{name}'")
        from convpipe.live.accelerated import Accelerated

        return Accelerated


__version__ = "0.2.0"

__all__ = [
    "Accelerated",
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
    "DeviceNames",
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
    "PathLike",
    "Precision",
    "Predict",
    "PythonCode",
    "PythonObject",
    "Role",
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
    "StageFunction",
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
    "check_switches",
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
    "warm",
]
