"""What to call a run's steps. A command's are told in words, and a pipeline's by their names."""

from dataclasses import dataclass

from convpipe.cli.printing import short_paths
from convpipe.sdk.events import StageRecord


@dataclass(frozen=True)
class Words:
    doing: str
    done: str = ""
    """Empty for a step whose outcome the summary tells."""
    about: str = ""
    """The argument that the words go on with."""


_WORDS = {
    "load": Words("loading", "Loaded", "path"),
    "dataset": Words("reading", "Read", "path"),
    "convert": Words("converting to", "Converted to", "to"),
    "validate": Words("checking the answers"),
    "compare": Words("comparing the answers"),
    "bake": Words("baking the preprocessing in", "Baked the preprocessing in"),
    "bake.validate": Words("checking the baked model"),
    "package.admit": Words("checking what the servers take"),
    "package.triton": Words("packaging for Triton", "Packaged for Triton"),
    "package.ovms": Words("packaging for OVMS", "Packaged for OVMS"),
    "evaluate": Words("scoring the samples"),
    "bench": Words("timing the models"),
    "optimize": Words("searching for the fastest variant", "Searched for the fastest variant"),
    "inspect": Words("looking into the model"),
    "verify": Words("verifying"),
}


def node_of(stage: StageRecord) -> str:
    """The step that a call belongs to."""
    return stage["id"].partition("/")[0]


def cell_of(stage: StageRecord) -> str:
    """Which of a command's several models a call is for. Empty if there is one."""
    return node_of(stage).partition("[")[2].removesuffix("]")


def by_name(stage: StageRecord) -> str:
    return stage["id"] if stage["parent"] else f"{stage['id']} ({stage['uses']})"


def doing(stage: StageRecord) -> str:
    return _told(stage, _words(stage).doing)


def done(stage: StageRecord) -> str:
    words = _words(stage)
    return _told(stage, words.done) if words.done else ""


def subject(stage: StageRecord) -> str:
    """The file or the target that a step works on, if it has one."""
    return short_paths(str(stage["arguments"].get(_words(stage).about, "")))


def model_format(stage: StageRecord) -> str:
    """What a step has found a model to be, which its first note says too."""
    return str(stage["result"].get("format", "")) if stage["uses"] == "load" else ""


def _words(stage: StageRecord) -> Words:
    return _WORDS.get(stage["uses"]) or Words(f"running {stage['uses']}", f"Ran {stage['uses']}")


def _told(stage: StageRecord, verb: str) -> str:
    text = f"{verb} {subject(stage)}".strip()
    if kind := model_format(stage):
        text += f", {kind}"
    is_named = _words(stage).about == "path"
    return f"{text} for {cell}" if (cell := cell_of(stage)) and not is_named else text
