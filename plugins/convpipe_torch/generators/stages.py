"""The stages of generators. Each imports the module that does its work."""

from typing import Literal

from convpipe import CapturedGenerator, Context, OnnxGenerator, stage
from convpipe_torch.generators.artifact import TorchGenerator

IMPORTS = ["torch", "transformers", "transformers.modeling_utils"]


@stage("torch.trace_generator", imports=IMPORTS, role="convert")
def trace(ctx: Context, model: TorchGenerator) -> CapturedGenerator:
    """Capture a generator by tracing, with its cache as inputs and outputs."""
    from convpipe_torch.generators import capture

    captured: CapturedGenerator = capture.capture(ctx, model, "trace")
    return captured


@stage("torch.export_generator", imports=IMPORTS, role="convert")
def export(ctx: Context, model: TorchGenerator) -> CapturedGenerator:
    """Capture a generator with torch.export, which is slower, and follows more code."""
    from convpipe_torch.generators import capture

    captured: CapturedGenerator = capture.capture(ctx, model, "export")
    return captured


@stage(
    "torch.generator_to_onnx",
    imports=["torch", "torch._dynamo", "onnx", "onnxscript"],
    role="convert",
)
def to_onnx(
    ctx: Context,
    model: CapturedGenerator,
    precision: Literal["f32", "f16"] = "f32",
    opset: int | None = None,
) -> OnnxGenerator:
    """Convert a captured generator to ONNX, with past and present tensors."""
    from convpipe_torch.generators import onnx_graphs

    return onnx_graphs.convert(ctx, model, precision, opset)
