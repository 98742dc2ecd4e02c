"""Take in the folder of a published generator."""

from dataclasses import replace
from pathlib import Path

from convpipe import Context, InputError, OpenVINOGenerator
from convpipe_openvino import runtime
from convpipe_openvino.generators import files


def read(ctx: Context, folder: Path) -> OpenVINOGenerator:
    """It gets the settings that its IR holds, since those are what it was judged with."""
    model = OpenVINOGenerator.from_folder(ctx.keep(folder))
    name = files.graphs_of(model)[-1]
    try:
        decoder = runtime.read(model.path / name)
    except RuntimeError as error:
        cause = runtime.gist(error)
        raise InputError(f"{folder / name} cannot be read as an IR: {cause}") from error
    own = {
        option: decoder.get_rt_info(["runtime_options", option]).astype(str)
        for option in files.IN_THE_IR
        if decoder.has_rt_info(["runtime_options", option])
    }
    return replace(model, settings=files.PINNED | own)
