"""The stages of generators. Each imports the module that does its work."""

from pathlib import Path
from typing import Literal

from convpipe import CapturedGenerator, Context, OpenVINOGenerator, stage
from convpipe_openvino.generators import files


@stage("openvino.convert_generator", imports=["torch", "torch._dynamo", "openvino"], role="convert")
def convert(
    ctx: Context, model: CapturedGenerator, precision: Literal["f32", "f16"] = "f32"
) -> OpenVINOGenerator:
    """Convert a captured generator to IR that keeps its cache as state."""
    from convpipe_openvino.generators import conversion

    return conversion.to_ir(ctx, model, precision)


@stage("openvino.read_generator")
def read(ctx: Context, path: Path) -> OpenVINOGenerator:
    """Read the folder of a generator that was published for OpenVINO."""
    return OpenVINOGenerator.from_folder(ctx.keep(path), settings=dict(files.PINNED))
