"""A flow's option that is a flag too. The commands and the Python API find it by its annotation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from convpipe.sdk.stages import Stage

Form: TypeAlias = Literal[
    "switch", "count", "number", "text", "path", "texts", "paths", "commas", "pairs"
]
"""What follows a flag. The last four may be repeated: as they are, as A,B or as NAME=VALUE."""


@dataclass(frozen=True)
class Flag:
    spelling: str
    form: Form
    metavar: str | None
    help: str
    default: str
    """For the help: the value without the flag, or else what happens then."""
    for_check: bool = False
    """Whether `validate` takes it too."""
    tidy: Callable[[str], str] | None = None
    """Gives the option's own spelling of what was typed."""


EXAMPLE = Flag(
    "--example",
    "paths",
    "FILE.npz",
    "Give the inputs of one real call, as arrays by name. They show the input shapes, and the "
    "check runs them.",
    "inputs are made up",
    for_check=True,
)


def flags_of(flow: Stage) -> dict[str, Flag]:
    return {
        name: flag
        for name, option in flow.options.items()
        for flag in get_args(option.annotation)
        if isinstance(flag, Flag)
    }
