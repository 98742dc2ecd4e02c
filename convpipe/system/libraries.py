"""Facts about the installed libraries and this machine, found without importing anything."""

import contextlib
import importlib.metadata
import importlib.util
import math
import os
import platform
from collections.abc import Iterable, Mapping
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
    "ai_edge_litert": "tflite",
    "openvino": "openvino",
    "distributed": "dask",
    "nncf": "quantize",
    "transformers": "hf",
}
"""The extra of convpipe that installs each library."""
EXTRAS_TO_RUN = EXTRAS | dict.fromkeys(("onnx", "onnxruntime"), "onnxruntime")
"""For a machine that converts nothing."""

SPARED = {"tensorflow": "keras.src.optimizers"}
"""A slow import that a library tries, and does well without. Keras is a third of TensorFlow's."""

_INSTRUCTION_CAPS = (
    "ONEDNN_MAX_CPU_ISA",
    "DNNL_MAX_CPU_ISA",
    "MKL_ENABLE_INSTRUCTIONS",
    "ATEN_CPU_CAPABILITY",
)
"""With these, a library acts as it does on an older processor."""


def installed(module: str) -> bool:
    return importlib.util.find_spec(module.partition(".")[0]) is not None


def advice_if_missing(modules: Iterable[str], known: Mapping[str, str] = EXTRAS) -> str | None:
    """The end of a sentence that says which of these is missing, and how to install it."""
    missing = sorted({module.partition(".")[0] for module in modules if not installed(module)})
    if not missing:
        return None
    needs = f"needs {' and '.join(missing)}, which {'are' if missing[1:] else 'is'} not installed."
    if extras := sorted({known[module] for module in missing if module in known}):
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


def cpu() -> tuple[str, str]:
    """The processor's name and instruction sets, which decide the kernels that runtimes pick."""
    name, sets = _processor()
    caps = (f"{cap}={os.environ[cap]}" for cap in _INSTRUCTION_CAPS if cap in os.environ)
    return name, " ".join([sets, *caps])


@cache
def _processor() -> tuple[str, str]:
    facts: dict[str, str] = {}
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        for line in iter(lambda: lines.readline().strip(), ""):
            key, _, value = line.partition(":")
            facts[key.strip()] = value.strip()
    name = facts.get("model name") or platform.processor() or platform.machine()
    return name, facts.get("flags") or facts.get("Features", "")


def cores() -> int:
    """A container may be allowed fewer than it sees."""
    seen = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = (_numbers(group / "cpu.max") for group in _control_groups())
    return min([seen, *(math.ceil(quota[0] / quota[1]) for quota in quotas if quota[1:])])


def free_memory() -> int | None:
    """The bytes that new processes can take, where the system tells."""
    found = []
    with contextlib.suppress(OSError, IndexError):
        found.append(
            1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0])
        )
    for group in _control_groups():
        with contextlib.suppress(OSError, IndexError):
            used = int((group / "memory.stat").read_text().split("anon ")[1].split()[0])
            found.append(_numbers(group / "memory.max")[0] - used)
    return max(min(found), 1) if found else None


def _control_groups() -> list[Path]:
    with contextlib.suppress(OSError, IndexError):
        own = Path(Path("/proc/self/cgroup").read_text().split("0::/")[1].splitlines()[0] or ".")
        return [Path("/sys/fs/cgroup", part) for part in (own, *own.parents)]
    return []


def _numbers(file: Path) -> list[int]:
    with contextlib.suppress(OSError, ValueError):  # "max" means that there is no limit.
        return [int(word) for word in file.read_text().split()]
    return []
