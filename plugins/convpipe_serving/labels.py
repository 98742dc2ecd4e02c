"""The names of a classifier's classes, and the output that they belong to."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from convpipe import Context, InputError, Model, TensorSpec, suggest

FILE = "labels.txt"


@dataclass(frozen=True)
class Labels:
    output: str
    names: list[str]


def write(
    ctx: Context, model: Model, folder: Path, classes: list[str] | None, output: str | None
) -> Labels | None:
    """Write one label on each line, if the model has labels and an output that they fit."""
    names = classes or _own_classes(model)
    outputs = {spec.name: spec for spec in model.signature.outputs}
    if output and output not in outputs:
        raise InputError(f"The model has no output '{output}'. {suggest(output, outputs)}")
    if output and not names:
        raise InputError(f"The model has no classes for '{output}'. List them with --classes.")
    if not names:
        return None
    fitting = [name for name, spec in outputs.items() if _fits(spec, len(names))]
    if output and output not in fitting:
        raise InputError(
            f"{outputs[output]} is not one score for each of the {len(names)} classes. "
            "Correct --classes or --classes-output."
        )
    if output:
        fitting = [output]
    elif not classes and "logits" in outputs:  # Any other output of a hub model fits by chance.
        fitting = [name for name in fitting if name == "logits"]
    if len(fitting) > 1:
        ctx.warn(
            f"The package has no labels, since the {len(names)} classes fit several outputs: "
            f"{', '.join(fitting)}. Choose one with --classes-output."
        )
        return None
    if not fitting:
        tell = ctx.warn if classes else ctx.note
        tell(
            f"The package has no labels: there are {len(names)} classes, and no output is one "
            f"score for each. The model gives {', '.join(map(str, outputs.values()))}."
        )
        return None
    lines = [re.sub(r"[\r\n]+", " ", name) for name in names]
    if lines != names:
        ctx.warn(f"{FILE} has one label on each line, so a line break in a label became a space.")
    (folder / FILE).write_bytes("".join(f"{line}\n" for line in lines).encode(errors="replace"))
    return Labels(fitting[0], lines)


def _fits(spec: TensorSpec, count: int) -> bool:
    """A server ranks all the numbers of a sample, so the classes must be its only long axis."""
    shape = spec.shape or ()
    of_a_sample = shape[1:] if shape[1:] and shape[0] in (None, 1) else shape
    lengths = [size for size in of_a_sample if size != 1] or list(of_a_sample[:1])
    # Wider integers are indices, as from a top-k, while 8 bits hold quantised scores.
    return lengths == [count] and ("float" in spec.dtype or spec.dtype in ("int8", "uint8"))


def _own_classes(model: Model) -> list[str]:
    """A hub model's `id2label`, or timm's `label_names`. An id that is left out has no name."""
    if "config.json" not in model.companions:
        return []
    try:
        config = json.loads((model.path / "config.json").read_bytes())
        listed = config.get("id2label") or dict(enumerate(config.get("label_names") or ()))
        names = {int(index): str(name) for index, name in listed.items()}
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"The classes in the model's config.json cannot be read: {error}. Pass --classes."
        ) from error
    return [names.get(index, "") for index in range(max(names, default=-1) + 1)]
