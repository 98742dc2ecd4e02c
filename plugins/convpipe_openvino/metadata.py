"""What an IR says about itself in its `rt_info`."""

import contextlib
import json
from collections.abc import Mapping
from typing import Any

from convpipe import Signature, SizeCondition

_AXIS_NAMES = "convpipe_axis_names"
_WRITTEN_ANEW = (_AXIS_NAMES, SizeCondition.METADATA_KEY, "conversion_parameters")
"""These describe one conversion. The last would also hold a repr of the objects converted."""


def copy(source: Any, target: Any) -> None:
    """OpenVINO reads an ONNX model's `metadata_props` into the section `framework`."""

    def copy_section(section: Any, path: list[str]) -> None:
        for key, entry in section.items():
            if key not in _WRITTEN_ANEW:
                value = getattr(entry, "value", entry)
                if isinstance(value, Mapping):
                    copy_section(value, [*path, key])
                else:
                    target.set_rt_info(value, [*path, key])

    copy_section(source.get_rt_info(), [])


def set_axis_names(network: Any, signature: Signature) -> None:
    specs = (*signature.inputs, *signature.outputs)
    if names := {spec.name: spec.axes for spec in specs if any(spec.axes)}:
        network.set_rt_info(json.dumps(names), _AXIS_NAMES)


def axis_names(network: Any) -> dict[str, tuple[str | None, ...]]:
    """By the name of the input or output."""
    with contextlib.suppress(RuntimeError, ValueError):  # Most IRs have none.
        stored = json.loads(network.get_rt_info(_AXIS_NAMES).astype(str))
        return {name: tuple(axes) for name, axes in stored.items()}
    return {}
