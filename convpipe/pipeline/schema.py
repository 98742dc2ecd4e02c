"""The keys of a pipeline file, and the JSON Schema that editors use."""

import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from convpipe.errors import InputError
from convpipe.files.json_values import plain
from convpipe.sdk.parameters import Parameter
from convpipe.sdk.stages import Stage, parameters_of
from convpipe.system import devices, seeds

VERSION = 1


def _keys(**keys: tuple[Any, Any]) -> dict[str, Parameter]:
    return {name: Parameter(name, kind, default) for name, (kind, default) in keys.items()}


def _read_by(parse: Callable[[Any], Any]) -> BeforeValidator:
    """Check a key as its flag is checked, and word the fault as the rest of a sentence."""

    def read(value: Any) -> Any:
        try:
            return parse(value)
        except InputError as error:
            raise ValueError(str(error)[0].lower() + str(error)[1:-1]) from None

    return BeforeValidator(read)


_Seed = Annotated[int, Field(ge=0, lt=seeds.LIMIT)] | Literal["random"]

SETTINGS = _keys(
    name=(str | None, None),
    seed=(Annotated[_Seed, _read_by(seeds.parse)], 0),
    device=(Annotated[list[str], _read_by(devices.parse)], ["cpu"]),
    deterministic=(bool, False),
    allow_unverified=(bool, False),
    diagnose=(bool, True),
)
STAGE_SETTINGS = _keys(
    needs=(list[str], []),
    timeout=(Annotated[float, Field(gt=0, le=1e6)] | None, None),
    retries=(Annotated[int, Field(ge=0, le=100)], 0),
)
TOP_KEYS = ["version", "params", "matrix", "plugins", "stages", "publish", *SETTINGS]
STAGE_KEYS = ["uses", "with", *STAGE_SETTINGS]

# Pipelines written against version 0.1 may name these, so editors must go on accepting them.
_RELEASED_INTERNAL = re.compile(
    r"bench\.(inputs|measure)|dataset\.(collect|read|split)|evaluate\.judge|infer\.(gather|replica)"
    r"|diagnose\.(batch|call|candidate|cut|layers|nothing|reference|rename)"
    r"|validate\.(ahead|infer|jitter|judge|sample)"
    r"|(keras|onnx|openvino|tf|torch)\.tap|(onnx|openvino)\.cut"
)

_REFERENCE = {"type": "string", "pattern": r"\$\{"}
_NAMES = {"type": ["string", "array"], "items": {"type": "string"}}


def json_schema(stages: Iterable[Stage]) -> dict[str, Any]:
    """The schema of pipeline files that use these stages."""
    definitions: dict[str, Any] = {}
    stages = (s for s in stages if not s.internal or _RELEASED_INTERNAL.fullmatch(s.name))
    stages = sorted(stages, key=lambda stage: stage.name)
    node = _object(STAGE_SETTINGS.values(), definitions)
    node["required"] = ["uses"]
    node["properties"] |= {"uses": {"enum": [stage.name for stage in stages]}, "with": {}}
    node["allOf"] = []
    for stage in stages:
        options = _object(parameters_of(stage).values(), definitions) | {"description": stage.doc}
        node["allOf"].append(
            {
                "if": {"properties": {"uses": {"const": stage.name}}, "required": ["uses"]},
                "then": {"properties": {"with": options}},
            }
        )
    root = _object(SETTINGS.values(), definitions)
    root["required"] = ["version", "stages"]
    root["properties"] |= {
        "version": {"const": VERSION},
        "params": {"type": ["object", "null"]},
        "matrix": {"type": ["object", "null"]},
        "plugins": _NAMES,
        "stages": {"type": "object", "additionalProperties": node},
        "publish": {"type": ["object", "null"], "additionalProperties": _NAMES},
    }
    draft = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": draft, "title": "convpipe pipeline", **root, "$defs": definitions}


def _object(parameters: Iterable[Parameter], definitions: dict[str, Any]) -> dict[str, Any]:
    properties, required = {}, []
    for parameter in parameters:
        if parameter.accepts:
            schema: dict[str, Any] = dict(_NAMES if parameter.many else {"type": "string"})
            schema["description"] = f"The name of a stage that gives {parameter.wanted}."
        else:
            own = parameter.adapter.json_schema()
            definitions |= own.pop("$defs", {})
            one = [{"type": ["string", "number"]}] if parameter.many else []
            schema = {"anyOf": [own, _REFERENCE, *one]}
        if parameter.required:
            required.append(parameter.name)
        else:
            schema["default"] = plain(parameter.default)
        properties[parameter.name] = schema
    closed = {"type": "object", "additionalProperties": False}
    return {**closed, "properties": properties, "required": required}
