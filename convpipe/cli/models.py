"""`convert`, `compare`, `verify` and `inspect`."""

import dataclasses
import tempfile
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from convpipe.cli.flags import (
    BakingFlags,
    CheckFlags,
    ConvertFlags,
    DataFlags,
    Hints,
    ModelFile,
    PackageFlags,
    argument,
    as_options,
    flag,
    pairs,
    with_flags,
)
from convpipe.cli.plugins import Plugins
from convpipe.cli.run_flags import RunFlags, run_and_exit
from convpipe.commands import pipelines


@with_flags
def convert(
    models: Annotated[
        list[str],
        argument(
            "MODEL...",
            "Give a model's file or folder, or hf:NAME for a model on the Hugging Face hub. Of a "
            "TensorFlow checkpoint, give its folder or any of its files. Several models get a "
            "folder each.",
        ),
    ],
    to: Annotated[
        list[str] | None,
        flag(
            "--to",
            "TARGETS",
            "Convert to openvino, onnx, saved_model, pt2 or torchscript, or to several with "
            "commas.",
            "openvino",
        ),
    ] = None,
    no_validate: Annotated[
        bool,
        flag(
            "--no-validate",
            None,
            "Write the model without checking its answers. Its evidence then says unverified.",
            "only a model that passes is written",
        ),
    ] = False,
    save_pipeline: Annotated[
        Path | None,
        flag(
            "--save-pipeline",
            "FILE",
            "Also write this conversion as a pipeline file, to edit and to repeat with `convpipe "
            "run`.",
            "none",
        ),
    ] = None,
    plugins: Plugins = None,
    *,
    conversion: ConvertFlags,
    baking: BakingFlags,
    packaging: PackageFlags,
    check: CheckFlags,
    hints: Hints,
    reading: DataFlags,
    flags: RunFlags,
) -> None:
    """Convert a model, and check that it gives the same answers.

    It reads TensorFlow graphs, checkpoints and SavedModels, and Keras, PyTorch, Hugging Face, ONNX
    and TensorFlow Lite models. It runs the original and the result on the same inputs, and writes
    the result only if they agree. Try it without flags first: where it needs one, the error names
    it.
    """

    def build() -> tuple[pipelines.Document, dict[str, Any]]:
        options = as_options(conversion, baking, packaging, check, hints, reading)
        document = pipelines.convert(models, to or "openvino", options, validate=not no_validate)
        if plugins:
            document["plugins"] = [file.absolute() for file in plugins]
        if save_pipeline:
            needed = "" if flags.device in (None, "cpu") else f" --device {flags.device}"
            needed += " --trust-code" if flags.trust_code else ""
            pipelines.save(document, save_pipeline, seed=flags.chosen_seed, flags=needed)
        return document, {}

    run_and_exit("convert", build, flags)


@with_flags
def compare(
    reference: Annotated[
        str,
        argument(
            "REFERENCE", "Give the original model. The flags for loading a model apply to this one."
        ),
    ],
    candidate: Annotated[str, argument("CANDIDATE", "Give the model that was converted from it.")],
    rename: Annotated[
        list[str] | None,
        flag(
            "--rename",
            "OLD=NEW",
            "Pair the reference's tensor OLD with the candidate's tensor NEW.",
            "tensors are paired by name",
        ),
    ] = None,
    any_order: Annotated[
        bool,
        flag(
            "--any-order",
            None,
            "Accept inputs and outputs in another order, as callers that go by name do.",
            "another order fails the check",
        ),
    ] = False,
    *,
    check: CheckFlags,
    hints: Hints,
    reading: DataFlags,
    flags: RunFlags,
) -> None:
    """Check a model from another converter against its original.

    It runs both on the same inputs, as `convert` does. If their answers differ, it looks for the
    first layer that does, and exits with 1.
    """

    def build() -> tuple[pipelines.Document, dict[str, Any]]:
        options = as_options(check, hints, reading)
        options |= {"rename": pairs(rename, "--rename"), "any_order": any_order}
        return pipelines.compare(reference, candidate, options), {}

    run_and_exit("compare", build, flags)


@with_flags
def verify(
    paths: Annotated[
        list[str],
        argument(
            "PATH...",
            "Give a model that convpipe wrote, or a folder with such models at any depth.",
        ),
    ],
    *,
    flags: RunFlags,
) -> None:
    """Check that a converted model still works on this machine.

    Run it where the model will be served. It checks the files' hashes, then replays the calls that
    were stored with the model, and exits with 1 on a difference. It needs OpenVINO or ONNX Runtime,
    but neither the original model nor its framework.
    """
    from convpipe.cli.terminal import verification

    with tempfile.TemporaryDirectory(prefix="convpipe-") as scratch:
        run_and_exit(
            "verify",
            lambda: (pipelines.verify(paths), {}),
            dataclasses.replace(flags, out=flags.out or Path(scratch), no_cache=True),
            show=verification.show,
        )


@with_flags
def inspect(model: ModelFile, *, hints: Hints, flags: RunFlags) -> None:
    """Show a model's inputs, outputs and operations.

    It also shows the model's format, what convpipe decided in loading it, and what stands in the
    way of a conversion. It converts nothing. Use it to find the names for --input and --output.
    """
    from convpipe.cli.terminal import inspection

    with tempfile.TemporaryDirectory(prefix="convpipe-") as scratch:
        run_and_exit(
            "inspect",
            lambda: (pipelines.inspect(model, as_options(hints)), {}),
            dataclasses.replace(flags, out=flags.out or Path(scratch)),
            show=partial(inspection.show, has_hints=any(hints.values())),
        )
