"""The stages of generators. Each imports the module that does its work."""

from pathlib import Path
from typing import Literal

from convpipe import CapturedGenerator, Context, OpenVINOGenerator, stage
from convpipe_openvino.generators import tokenizer_ir


@stage(
    "openvino.convert_generator",
    imports=["torch", "torch._dynamo", "openvino", *tokenizer_ir.imports()],
    role="convert",
)
def convert(
    ctx: Context, model: CapturedGenerator, precision: Literal["f32", "f16"] = "f32"
) -> OpenVINOGenerator:
    """Convert a captured generator to IR that keeps its cache as state."""
    from convpipe_openvino.generators import conversion

    return conversion.to_ir(ctx, model, precision)


@stage("openvino.read_generator", imports=["openvino"])
def read(ctx: Context, path: Path, task: Literal["generate"] | None = None) -> OpenVINOGenerator:
    """Read the folder of a generator that was published for OpenVINO. It needs no `task`."""
    from convpipe_openvino.generators import reading

    return reading.read(ctx, path)


@stage("openvino_generator.int8", imports=["openvino", "nncf"], role="variant")
def int8(ctx: Context, model: OpenVINOGenerator, round_inputs: bool = False) -> OpenVINOGenerator:
    """Store a generator's weights as int8. It needs no data.

    `round_inputs` also rounds what they multiply. That reads a prompt faster, and loses more.
    """
    from convpipe_openvino.generators import weights

    return weights.quantize(ctx, model, "int8", round_inputs)


@stage("openvino_generator.int4", imports=["openvino", "nncf"], role="variant")
def int4(
    ctx: Context,
    model: OpenVINOGenerator,
    group_size: Literal[16, 32, 64, 128] = 32,
    round_inputs: bool = True,
) -> OpenVINOGenerator:
    """Store them as int4, with a scale for each `group_size`, or for fewer if only that divides.

    Embeddings and the last layer get int8, and so does a layer that no group of 16 divides.
    """
    from convpipe_openvino.generators import weights

    return weights.quantize(ctx, model, "int4", round_inputs, group_size)
