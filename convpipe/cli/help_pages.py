"""What each command's `--help` holds besides its docstring and its flags' own texts."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple


class Example(NamedTuple):
    purpose: str
    line: str


@dataclass(frozen=True)
class Wording:
    """What a shared flag means for one command. An empty field keeps the flag's own."""

    text: str = ""
    default: str = ""
    is_required: bool = False


@dataclass(frozen=True, kw_only=True)
class Page:
    """One command's help."""

    examples: tuple[Example, Example]
    headings: Mapping[str, str]
    """In order, each with its flags or commands. The first heading that lists one gets it."""
    wordings: Mapping[str, Wording] = field(default_factory=dict)
    without_effect: tuple[str, ...] = ()
    notes: Mapping[str, str] = field(default_factory=dict)
    """Texts for the end, by their headings."""
    exit_statuses: Mapping[str, str] = field(default_factory=dict)


_COMMON = "Common flags"
_LOADING = {
    "If the model does not load by itself": "--weights --model-class --hparams --weights-key "
    "--partial --custom-objects --trust-code --signature --tags --keras-backend --keras-version",
    "Choosing the model's inputs and outputs": "--input --output --const --example --task",
}
_CHECKING = {"Checking the answers": "--range --tolerance --no-validate --no-diagnose"}
_SHIPPING = {
    "Shipping": "--package --bake-preprocessing --package-name --max-batch-size --classes-output"
}
_READING = {
    "Reading --data": "--limit --label-column --classes --text-column --tokenizer --max-length "
    "--columns --skip-column --header --lines --decimal",
    "Images": "--resize --crop --scale --mean --std --layout --bgr --background --white-level",
}
_RUNNING = {
    "Running": "--out --device --json --junit --verbose --seed --jobs --no-cache --cluster "
    "--no-diagnose --trust-code --save-pipeline --help"
}

_KINDS_OF_DATA = "an .npz or .npy file, a CSV table, a folder of images, or FILE.py:FUNCTION"
_LABELS = "Labels come from an array, a column, or a folder for each class."
_SAMPLES_OF_A_CHECK = Wording("Check on this many samples, spread over the data, up to 64.", "64")
_EXAMPLE_FOR_SHAPES = Wording(
    "Take the input shapes from one real call, given as arrays by name. Of several, only the "
    "first counts.",
    "found from the model",
)
_KEPT_REPORT = Wording("Keep the report and the logs in this folder.", "no files are kept")
_VERBOSE_WITHOUT_LOGS = Wording(default="only the result is shown")
_HUB_MODEL_TO_SERVER = Example(
    "Make a hub model fast, and package it for OpenVINO Model Server",
    "convpipe optimize hf:microsoft/resnet-50 --data photos --package ovms -o out",
)
_CACHE_SIZE = Example("See how much room the cache takes", "convpipe cache info")
_SMALLER_CACHE = Example("Shrink the cache to 5 GB", "convpipe cache prune --max-size 5GB")

PAGES = {
    "": Page(
        examples=(
            Example(
                "Convert a model to OpenVINO, check it, and write it to out/",
                "convpipe convert model.keras -o out",
            ),
            _HUB_MODEL_TO_SERVER,
        ),
        headings={
            "Convert a model": "convert inspect compare",
            "Make it faster, and measure it": "optimize evaluate bench",
            "Ship it (convert and optimize take --package)": "verify",
            "Write your own steps": "run check graph stages schema new-plugin",
            "Look after the installation": "doctor cache",
        },
        exit_statuses={
            "0": "Everything ran, and every check passed.",
            "1": "A check failed, or could not tell.",
            "2": "A flag or a file is at fault, or a library is missing.",
            "3": "A step failed, as when a converter lacks an operation.",
        },
    ),
    "convert": Page(
        examples=(
            Example(
                "Convert a TensorFlow checkpoint to OpenVINO, as out/model.xml",
                "convpipe convert checkpoints/model.ckpt-5000 -o out",
            ),
            Example(
                "Convert PyTorch weights to ONNX, given their class and one call's inputs",
                "convpipe convert net.pt --model-class net.py:Net --example x.npz --to onnx",
            ),
        ),
        headings={
            _COMMON: "--to --out --precision --data",
            **_LOADING,
            "Converting": "--opset --extension --plugin",
            **_CHECKING,
            **_SHIPPING,
            **_READING,
            **_RUNNING,
        },
        wordings={
            "--limit": _SAMPLES_OF_A_CHECK,
            "--classes": Wording(
                "Name the classes in the order of the model's scores, for the labels of a "
                "--package. Repeatable.",
                "a hub model's own",
            ),
        },
        notes={
            "If the model is refused (exit status 2 or 3)": "The message says what is missing, "
            "or which operation the target lacks. For an operation, try another --to, or cut it "
            "off with --input or --output. `convpipe inspect MODEL` shows what was found in the "
            "model, and `convpipe doctor` which libraries are missing.",
            "If the check fails (exit status 1)": "The result's answers differ from the "
            "original's, or could not be shown to agree, so it is not written. report.html in "
            "the folder of -o has the details. If the made-up inputs are unlike real ones, give "
            "--data, --example or --range.",
        },
    ),
    "inspect": Page(
        examples=(
            Example(
                "See what an old checkpoint holds", "convpipe inspect checkpoints/model.ckpt-5000"
            ),
            Example(
                "See the part of a graph between two tensors",
                "convpipe inspect model.pb --input 'x[?,224,224,3]' --output logits",
            ),
        ),
        headings={_COMMON: "--input --output --json", **_LOADING, **_RUNNING},
        wordings={
            "--example": _EXAMPLE_FOR_SHAPES,
            "--out": _KEPT_REPORT,
            "--verbose": _VERBOSE_WITHOUT_LOGS,
        },
        without_effect=("--data", "--no-diagnose"),
    ),
    "compare": Page(
        examples=(
            Example(
                "Check another tool's ONNX file against the Keras model",
                "convpipe compare model.h5 theirs.onnx",
            ),
            Example(
                "Check on real samples too, where an output has another name",
                "convpipe compare model.pb theirs.xml --data x.npz --rename logits=output0",
            ),
        ),
        headings={
            _COMMON: "--data --rename --any-order --out",
            **_CHECKING,
            **_LOADING,
            **_READING,
            **_RUNNING,
        },
        wordings={"--limit": _SAMPLES_OF_A_CHECK},
    ),
    "verify": Page(
        examples=(
            Example(
                "Check every model in a folder that was copied to this machine",
                "convpipe verify out",
            ),
            Example(
                "Check one model, with a report for CI",
                "convpipe verify out/model.xml --junit verify.xml",
            ),
        ),
        headings={_COMMON: "--device --junit --json", **_RUNNING},
        wordings={"--out": _KEPT_REPORT, "--verbose": _VERBOSE_WITHOUT_LOGS},
        without_effect=("--no-cache", "--no-diagnose"),
    ),
    "evaluate": Page(
        examples=(
            Example(
                "Measure a hub model on photos that lie in a folder for each class",
                "convpipe evaluate hf:microsoft/resnet-50 --data photos",
            ),
            Example(
                "Fail if the converted model loses more than one point",
                "convpipe evaluate model.h5 out/model.xml --data test.csv --max-drop 0.01",
            ),
        ),
        headings={
            _COMMON: "--data --metric --max-drop --out",
            "Measuring the accuracy": "--min --max --score --batch-size",
            **_READING,
            **_LOADING,
            **_RUNNING,
        },
        wordings={
            "--data": Wording(
                f"Measure on these samples: {_KINDS_OF_DATA}. {_LABELS}", is_required=True
            ),
            "--example": _EXAMPLE_FOR_SHAPES,
        },
    ),
    "bench": Page(
        examples=(
            Example(
                "See how much faster the converted model is, at two batch sizes",
                "convpipe bench model.h5 out/model.xml --batch-size 1,8",
            ),
            Example(
                "Fail if a call takes over 20 ms, with a report for CI",
                "convpipe bench out/model.xml --max-latency 20ms --junit bench.xml",
            ),
        ),
        headings={
            _COMMON: "--batch-size --threads --mode --data --out",
            "Failing if a model is too slow": "--max-latency --baseline --max-slowdown",
            "Timing": "--seconds --prompt-tokens --new-tokens",
            **_LOADING,
            **_READING,
            **_RUNNING,
        },
        wordings={
            "--data": Wording(f"Time on your own samples: {_KINDS_OF_DATA}.", "made-up inputs"),
            "--example": Wording(
                "Time on the inputs of this call, given as arrays by name. Of several, only the "
                "first counts."
            ),
            "--limit": Wording(default="32"),
        },
        without_effect=("--no-diagnose",),
    ),
    "optimize": Page(
        examples=(
            Example(
                "Find the fastest form that loses at most half a point of accuracy",
                "convpipe optimize model.h5 --data test.csv --max-drop 0.005 -o out",
            ),
            _HUB_MODEL_TO_SERVER,
        ),
        headings={
            _COMMON: "--data --max-drop --to --out",
            "Steering the search": "--batch-size --keep-shapes --portable --metric --score "
            "--max-latency --time-budget --seconds",
            **_SHIPPING,
            **_READING,
            **_LOADING,
            **_RUNNING,
        },
        wordings={
            "--data": Wording(
                f"Calibrate and judge the variants on these samples: {_KINDS_OF_DATA}. {_LABELS} "
                "Without labels, the original's answers are the measure.",
                is_required=True,
            ),
            "--example": _EXAMPLE_FOR_SHAPES,
        },
    ),
    "run": Page(
        examples=(
            Example(
                "Run a pipeline, and write what it makes to out/",
                "convpipe run pipeline.yaml -o out",
            ),
            Example(
                "Run it with another value for one of its parameters",
                "convpipe run pipeline.yaml --set folder=models/mnist",
            ),
        ),
        headings={_COMMON: "--set --out", **_RUNNING},
        wordings={
            "--device": Wording(default="the file's device, else cpu"),
            "--seed": Wording(default="$CONVPIPE_SEED, else the file's seed, else 0"),
        },
    ),
    "check": Page(
        examples=(
            Example("List a pipeline's mistakes", "convpipe check pipeline.yaml"),
            Example(
                "Check it with another parameter, and print JSON",
                "convpipe check pipeline.yaml --set folder=models/mnist --json",
            ),
        ),
        headings={"Flags": "--set --json --help"},
    ),
    "graph": Page(
        examples=(
            Example("Draw a pipeline in the terminal", "convpipe graph pipeline.yaml"),
            Example("Draw it for a Markdown page", "convpipe graph pipeline.yaml --format mermaid"),
        ),
        headings={"Flags": "--format --set --help"},
    ),
    "stages": Page(
        examples=(
            Example("List every stage", "convpipe stages"),
            Example("Show the options of one", "convpipe stages openvino.convert"),
        ),
        headings={"Flags": "--plugin --json --help"},
    ),
    "schema": Page(
        examples=(
            Example("Save the schema for your editor", "convpipe schema > pipeline.schema.json"),
            Example(
                "Include the stages of a plugin file",
                "convpipe schema --plugin my_stages.py > pipeline.schema.json",
            ),
        ),
        headings={"Flags": "--plugin --help"},
    ),
    "doctor": Page(
        examples=(
            Example("See which frameworks and runtimes are installed", "convpipe doctor"),
            Example("Save the same for a bug report", "convpipe doctor --json > doctor.json"),
        ),
        headings={"Flags": "--json --help"},
    ),
    "new-plugin": Page(
        examples=(
            Example(
                "Start the package convpipe-pruning in pruning/", "convpipe new-plugin pruning"
            ),
            Example(
                "Start it below another folder", "convpipe new-plugin plugins/convpipe-pruning"
            ),
        ),
        headings={"Flags": "--help"},
    ),
    "cache": Page(
        examples=(_CACHE_SIZE, _SMALLER_CACHE), headings={"Commands": "info prune verify"}
    ),
    "cache info": Page(
        examples=(_CACHE_SIZE, Example("Give the same to a script", "convpipe cache info --json")),
        headings={"Flags": "--json --help"},
    ),
    "cache prune": Page(
        examples=(
            Example("Remove what was not used for a week", "convpipe cache prune --older-than 7"),
            _SMALLER_CACHE,
        ),
        headings={"Flags": "--older-than --max-size --all --json --help"},
    ),
    "cache verify": Page(
        examples=(
            Example("Look for damage, as after a disk fault", "convpipe cache verify"),
            Example(
                "Give the count of damaged entries to a script", "convpipe cache verify --json"
            ),
        ),
        headings={"Flags": "--json --help"},
    ),
}
"""By the words after `convpipe`."""
