"""The settings that a model was verified with, as far as Triton's backends take them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from convpipe import InputError

_ONNX_RUNTIME = {
    "threads": "intra_op_thread_count",
    "intra_op_num_threads": "intra_op_thread_count",
    "inter_op_num_threads": "inter_op_thread_count",
    "enable_cpu_mem_arena": "enable_mem_arena",
    "enable_mem_pattern": "enable_mem_pattern",
}
_OPENVINO = {
    "threads": "INFERENCE_NUM_THREADS",
    "INFERENCE_NUM_THREADS": "INFERENCE_NUM_THREADS",
    "COMPILATION_NUM_THREADS": "COMPILATION_NUM_THREADS",
    "NUM_STREAMS": "NUM_STREAMS",
    "PERFORMANCE_HINT": "PERFORMANCE_HINT",
}
_PRECISION = "INFERENCE_PRECISION_HINT"


@dataclass(frozen=True, kw_only=True)
class BackendSettings:
    backend: str
    parameters: dict[str, str]
    on_gpu: bool = False
    warnings: list[str] = field(default_factory=list)
    """One for each setting that the backend has no way to take."""


def for_onnx(settings: Mapping[str, Any], device: str) -> BackendSettings:
    if "runtime" in settings:
        raise InputError(
            f"The model was verified in {settings['runtime']}, and Triton would run it in ONNX "
            "Runtime. Package what `convert` makes of it."
        )
    return BackendSettings(
        backend="onnxruntime",
        parameters=_taken(settings, _ONNX_RUNTIME),
        on_gpu=device.lower().startswith("cuda"),
        warnings=_dropped("onnxruntime", settings, _ONNX_RUNTIME),
    )


def for_openvino(settings: Mapping[str, Any], device: str) -> BackendSettings:
    others = {name: value for name, value in settings.items() if name != _PRECISION}
    parameters = {"TARGET_DEVICE": device, **_taken(others, _OPENVINO)}
    warnings = _dropped("openvino", others, _OPENVINO)
    if (precision := settings.get(_PRECISION)) == "bf16":
        parameters["HINT_BF16"] = "YES"
    elif precision:
        warnings.append(
            f"Triton's openvino backend cannot take {_PRECISION}={precision}, as verified. "
            "On a processor with bf16, on Arm and on a GPU it picks its own precision, and those "
            "answers are not verified. There, use --to onnx, or --package ovms."
        )
    return BackendSettings(backend="openvino", parameters=parameters, warnings=warnings)


def _taken(settings: Mapping[str, Any], known: Mapping[str, str]) -> dict[str, str]:
    return {known[name]: str(value) for name, value in settings.items() if name in known}


def _dropped(backend: str, settings: Mapping[str, Any], known: Mapping[str, str]) -> list[str]:
    return [
        f"Triton's {backend} backend cannot take {name}={value}, which the model was verified "
        "with. Its answers there may differ."
        for name, value in settings.items()
        if name not in known
    ]
