"""The options that the commands and the Python API hand on to stages, by where they go."""

from convpipe.flows.convert import convert
from convpipe.flows.flags import Flag, flags_of
from convpipe.flows.load import load

FOR_LOAD = flags_of(load)
FOR_CONVERT = {name: flag for name, flag in flags_of(convert).items() if not flag.for_check}
FOR_CHECK = {name: flag for name, flag in flags_of(convert).items() if flag.for_check}
FOR_DATA = {
    "label_column": Flag("--label-column", "text", "COLUMN", "By name, or by number from 0."),
    "text_columns": Flag("--text-column", "texts", "COLUMN", "One, or two for pairs."),
    "header": Flag("--header/--no-header", "switch", None, "Whether a table has a header."),
    "classes": Flag("--classes", "commas", "A,B", "The order of labels that are words."),
    "resize": Flag("--resize", "text", "N|HxW", "An image's shorter side, or its size."),
    "crop": Flag("--crop", "text", "N|HxW", "Cut out an image's centre."),
    "scale": Flag("--scale", "text", "X", "Multiply the data, as by 1/255."),
    "mean": Flag("--mean", "text", "X,X,X", "Then subtract this."),
    "std": Flag("--std", "text", "X,X,X", "Then divide by this."),
    "layout": Flag("--layout", "text", "nchw|nhwc", "Of the model's images.", tidy=str.lower),
    "bgr": Flag("--bgr", "switch", None, "The model takes blue first."),
    "tokenizer": Flag("--tokenizer", "path", "PATH", "A tokenizer.json, or its folder."),
    "max_length": Flag("--max-length", "count", "N", "Tokens in each text."),
    "limit": Flag("--limit", "count", "N", "Take this many samples."),
}
"""The options of `dataset`. It belongs to a plugin, which the core does not import."""

FOR_PACKAGE = {
    "package": Flag("--package", "commas", "SERVERS", "Also write a folder for triton or ovms."),
    "package_name": Flag(
        "--package-name", "text", "NAME", "Serve it under this name, and not the source's."
    ),
    "max_batch_size": Flag(
        "--max-batch-size", "count", "N", "Triton joins up to this many samples (8). 1 joins none."
    ),
    "classes_output": Flag(
        "--classes-output", "text", "OUTPUT", "The output that a package's labels belong to."
    ),
}

FOR_BAKING = {
    "bake_preprocessing": Flag(
        "--bake-preprocessing",
        "switch",
        None,
        "Put resizing, cropping and normalising into the model, which then takes uint8 RGB images.",
    ),
}
IMAGE_STEPS = ("resize", "crop", "scale", "mean", "std", "layout", "bgr")
"""The options of `dataset` that `bake` takes too."""

FLAGS = FOR_LOAD | FOR_CONVERT | FOR_CHECK | FOR_DATA | FOR_BAKING | FOR_PACKAGE
PATHS = {"baseline", *(name for name, flag in FLAGS.items() if flag.form in ("path", "paths"))}
