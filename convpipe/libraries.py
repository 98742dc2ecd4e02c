"""Facts about the installed libraries and this machine, found without importing anything."""

import contextlib
import importlib.metadata
import importlib.util
import os
import platform
from collections.abc import Iterable
from functools import cache
from pathlib import Path

NO_TELEMETRY = {
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "NNCF_CI": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}

EXTRAS = {
    **dict.fromkeys(("tensorflow", "keras", "tf_keras"), "tensorflow"),
    **dict.fromkeys(("onnx", "onnxruntime", "tf2onnx"), "onnx"),
    **dict.fromkeys(("torch", "onnxscript", "safetensors"), "torch"),
    "openvino": "openvino",
    "transformers": "hf",
}
"""The extra of convpipe that installs each library."""


def installed(module: str) -> bool:
    return importlib.util.find_spec(module.partition(".")[0]) is not None


def advice_if_missing(modules: Iterable[str]) -> str | None:
    """The end of a sentence that says which of these is missing, and how to install it."""
    missing = sorted({module.partition(".")[0] for module in modules if not installed(module)})
    if not missing:
        return None
    needs = f"needs {' and '.join(missing)}, which {'are' if missing[1:] else 'is'} not installed."
    if extras := sorted({EXTRAS[module] for module in missing if module in EXTRAS}):
        return f'{needs} Run: pip install "convpipe[{",".join(extras)}]"'
    return f"{needs} Install the package that provides it with pip."


@cache
def version(module: str) -> str:
    """The version of the distribution behind a module; empty for the standard library."""
    name = module.partition(".")[0]
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        return importlib.metadata.version(name)
    return ",".join(importlib.metadata.version(owner) for owner in _owners().get(name, []))


_owners = cache(importlib.metadata.packages_distributions)  # Slow: it reads every file list.


@cache
def cpu() -> tuple[str, str]:
    """The processor's name and instruction sets, which decide the kernels that runtimes pick."""
    facts: dict[str, str] = {}
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        for line in iter(lambda: lines.readline().strip(), ""):
            key, _, value = line.partition(":")
            facts[key.strip()] = value.strip()
    name = facts.get("model name") or platform.processor() or platform.machine()
    return name, facts.get("flags") or facts.get("Features", "")


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
