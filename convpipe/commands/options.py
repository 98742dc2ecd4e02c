"""The options that the commands and the Python API hand on to stages, by where they go."""

from convpipe.flows.convert import convert
from convpipe.flows.flags import Flag, flags_of
from convpipe.flows.load import load

FOR_LOAD = flags_of(load)
FOR_CONVERT = {name: flag for name, flag in flags_of(convert).items() if not flag.for_check}
FOR_CHECK = {name: flag for name, flag in flags_of(convert).items() if flag.for_check}
FOR_DATA = {
    "label_column": Flag(
        "--label-column",
        "text",
        "COLUMN",
        "Take the labels from this column, by its name or its number from 0, or from this array "
        "of an .npz file.",
        "one with a name like label or target",
    ),
    "text_columns": Flag(
        "--text-column",
        "texts",
        "COLUMN",
        "Take the text from this column. Name two for pairs of texts.",
        "one called text, sentence or review, else the column of prose",
    ),
    "columns": Flag(
        "--columns",
        "commas",
        "A,B",
        "Feed these columns to the model, in this order. FIRST:LAST is a run of columns, and "
        "INPUT=COLUMN feeds one input.",
        "matched to the inputs by name, else by position",
    ),
    "skip_columns": Flag(
        "--skip-column",
        "texts",
        "COLUMN",
        "Leave this column of a table out.",
        "those that feed no input",
    ),
    "lines": Flag(
        "--lines",
        "text",
        "FIRST:LAST",
        "Read only these lines of a table's file, counted from 1, with the header among them.",
        "all but titles, notes and totals",
    ),
    "decimal": Flag(
        "--decimal",
        "text",
        "point|comma",
        "Say which decimal mark a table's numbers have.",
        "found from the cells",
        tidy=str.lower,
    ),
    "header": Flag(
        "--header/--no-header",
        "switch",
        None,
        "Say whether a row of column names stands above a table's data.",
        "found from the rows",
    ),
    "classes": Flag(
        "--classes",
        "commas",
        "A,B",
        "Name the classes in the order of the model's scores, for labels that are words.",
        "a hub model's own, else alphabetical",
    ),
    "resize": Flag(
        "--resize",
        "text",
        "N|HxW",
        "Resize each image: its shorter side to N pixels, or the whole to HxW.",
        "a hub model's own setting, else the model's input size",
    ),
    "crop": Flag(
        "--crop",
        "text",
        "N|HxW",
        "Cut this size out of the centre of each resized image.",
        "a hub model's own setting, else the model's input size",
    ),
    "scale": Flag(
        "--scale",
        "text",
        "X",
        "Multiply the input values by X, such as 1/255. That comes before --mean and --std.",
        "a hub model's own, else 1/255 for images that become floats",
    ),
    "mean": Flag(
        "--mean",
        "text",
        "X,X,X",
        "Subtract this from the scaled values: one number, or one for each channel.",
        "a hub model's own, else 0",
    ),
    "std": Flag(
        "--std",
        "text",
        "X,X,X",
        "Divide by this after --mean: one number, or one for each channel.",
        "a hub model's own, else 1",
    ),
    "layout": Flag(
        "--layout",
        "text",
        "nchw|nhwc",
        "Say whether the model takes an image's channels first (nchw) or last (nhwc).",
        "found from its input shape",
        tidy=str.lower,
    ),
    "bgr": Flag(
        "--bgr",
        "switch",
        None,
        "Give the model its colours as blue, green, red.",
        "red, green, blue",
    ),
    "background": Flag(
        "--background",
        "text",
        "COLOUR",
        "Lay transparent images on this colour. With none, the alpha channel is dropped.",
        "white",
    ),
    "white_level": Flag(
        "--white-level",
        "number",
        "N",
        "Say which value is white in grey images of over 8 bits, such as 4095.",
        "found from the brightest value",
    ),
    "tokenizer": Flag(
        "--tokenizer",
        "path",
        "PATH",
        "Turn text into tokens with this tokenizer.json, or the one in this folder.",
        "a hub model's own",
    ),
    "max_length": Flag(
        "--max-length",
        "count",
        "N",
        "Pad or cut each text to this many tokens.",
        "the model's length, else the longest text's; 128 for a model that generates",
    ),
    "limit": Flag(
        "--limit", "count", "N", "Take only this many samples, spread over the data.", "all"
    ),
}
"""The options of `dataset`. It belongs to a plugin, which the core does not import."""

FOR_PACKAGE = {
    "package": Flag(
        "--package",
        "commas",
        "SERVERS",
        "Also write the folder that a model server loads: triton (NVIDIA Triton, which suits --to "
        "onnx) or ovms (OpenVINO Model Server, which suits --to openvino).",
        "no server folder",
    ),
    "package_name": Flag(
        "--package-name",
        "text",
        "NAME",
        "Serve the packaged model under this name.",
        "the source's name",
    ),
    "max_batch_size": Flag(
        "--max-batch-size",
        "count",
        "N",
        "Let Triton join requests into batches of up to N samples, if a check shows that the "
        "answers stay the same. With 1 it joins none.",
        "8",
    ),
    "classes_output": Flag(
        "--classes-output",
        "text",
        "OUTPUT",
        "Put the class names of a package on this output, where several would fit.",
        "the output with one score for each class",
    ),
}

FOR_BAKING = {
    "bake_preprocessing": Flag(
        "--bake-preprocessing",
        "switch",
        None,
        "Build the resizing, cropping and normalising of images into the model, which then takes "
        "uint8 RGB images of any size. The flags under Images set those steps.",
        "the caller prepares the images",
    ),
}
IMAGE_STEPS = ("resize", "crop", "scale", "mean", "std", "layout", "bgr")
"""The options of `dataset` that `bake` takes too."""

FLAGS = FOR_LOAD | FOR_CONVERT | FOR_CHECK | FOR_DATA | FOR_BAKING | FOR_PACKAGE
PATHS = {"baseline", *(name for name, flag in FLAGS.items() if flag.form in ("path", "paths"))}
