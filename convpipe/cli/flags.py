"""Turn groups of options into a command's flags."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, get_args

import typer

from convpipe.commands.options import (
    FLAGS,
    FOR_BAKING,
    FOR_CHECK,
    FOR_CONVERT,
    FOR_DATA,
    FOR_LOAD,
    FOR_PACKAGE,
)
from convpipe.errors import InputError
from convpipe.flows.flags import Flag

_HINTS = FOR_LOAD | {"data": FOR_CHECK["data"]}
_TYPES: dict[str, type] = {"switch": bool, "count": int, "number": float, "text": str, "path": str}

Hints = Annotated[dict[str, Any], _HINTS]
DataFlags = Annotated[dict[str, Any], FOR_DATA]
BakingFlags = Annotated[dict[str, Any], FOR_BAKING]
PackageFlags = Annotated[dict[str, Any], FOR_PACKAGE]
ConvertFlags = Annotated[dict[str, Any], FOR_CONVERT]
CheckFlags = Annotated[dict[str, Any], {n: f for n, f in FOR_CHECK.items() if n not in _HINTS}]


def flag(
    name: str, metavar: str | None, text: str, default: str, *others: str, **rules: Any
) -> Any:
    """`default` is for the help: the value without the flag, or else what happens then."""
    return typer.Option(name, *others, metavar=metavar, help=text, show_default=default, **rules)


def argument(metavar: str, text: str) -> Any:
    return typer.Argument(metavar=metavar, help=text)


ModelFile = Annotated[
    str,
    argument(
        "MODEL", "Give a model's file or folder, or hf:NAME for a model on the Hugging Face hub."
    ),
]


def listed(texts: list[str] | None) -> list[str]:
    """The values of a flag that is repeated, or that has commas."""
    return [part.strip() for text in texts or [] for part in text.split(",") if part.strip()]


def pairs(texts: list[str] | None, flag: str) -> dict[str, str]:
    for text in texts or []:
        if "=" not in text:
            raise InputError(f"{flag} takes NAME=VALUE, not '{text}'.")
    return {text.split("=")[0].strip(): text.split("=", 1)[1] for text in texts or []}


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Spread each keyword-only argument, a dataclass or a group above, into its flags."""
    own = inspect.signature(command).parameters.values()
    groups = {p.name: p.annotation for p in own if p.kind is p.KEYWORD_ONLY}
    fields = {name: _parameters(group) for name, group in groups.items()}

    def spread(**values: Any) -> None:
        packed = {n: groups[n](**{p.name: values.pop(p.name) for p in fields[n]}) for n in groups}
        command(**values, **packed)

    flat = [p for p in own if p.name not in groups]
    flat += [parameter for group in fields.values() for parameter in group]
    spread.__name__, spread.__doc__ = command.__name__, command.__doc__
    spread.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    spread.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    return spread


def as_options(*groups: Mapping[str, Any]) -> dict[str, Any]:
    """What was typed for these groups, as the stages take it."""
    return {name: _read(FLAGS[name], given) for group in groups for name, given in group.items()}


def _parameters(group: Any) -> list[inspect.Parameter]:
    if not get_args(group):
        return list(inspect.signature(group).parameters.values())
    return [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                _TYPES.get(one.form, list[str]) | None,
                flag(one.spelling, one.metavar, one.help, one.default),
            ],
        )
        for name, one in get_args(group)[1].items()
    ]


def _read(declared: Flag, given: Any) -> Any:
    from convpipe.pipeline.params import typed

    if declared.form == "commas":
        return listed(given)
    if declared.form == "pairs":
        return {name: typed(text).plain() for name, text in pairs(given, declared.spelling).items()}
    return declared.tidy(given) if given and declared.tidy else given
