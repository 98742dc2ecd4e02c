"""The JSON files that OVMS reads."""

from collections.abc import Mapping
from typing import Any

from convpipe import InputError, Signature, TensorSpec


def model_entry(name: str, device: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """One item of `model_config_list`. Without a device, OVMS would take a GPU if it found one."""
    properties = {key: value for key, value in settings.items() if key != "threads"}
    if settings.get("threads") and device == "CPU":
        properties["INFERENCE_NUM_THREADS"] = settings["threads"]
    config = {"name": name, "base_path": name, "target_device": device}
    return {"config": {**config, "plugin_config": properties}}


def mapping(verified: Signature, loaded: Signature) -> dict[str, dict[str, str]]:
    """Of a tensor's several names OVMS offers one, which need not be the one that was verified."""

    def renamed(ours: tuple[TensorSpec, ...], ports: tuple[TensorSpec, ...]) -> dict[str, str]:
        offered = {alias: port.name for port in ports for alias in (port.name, *port.aliases)}
        names = {offered.get(spec.name): spec.name for spec in ours}
        if None in names or len(names) < len(ours):
            raise InputError(
                "OVMS cannot give each of the model's inputs and outputs its own name. "
                "Package what `convert --to openvino` makes of it."
            )
        return {theirs: name for theirs, name in names.items() if theirs and theirs != name}

    return {
        "inputs": renamed(verified.inputs, loaded.inputs),
        "outputs": renamed(verified.outputs, loaded.outputs),
    }
