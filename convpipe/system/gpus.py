"""The NVIDIA GPUs that this process may use, read through NVML."""

import contextlib
import os
from dataclasses import dataclass
from typing import Any

from convpipe.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Gpu:
    uuid: str
    name: str
    used: float | None
    """The share of its memory that is in use, if the driver tells."""


@dataclass(frozen=True)
class Survey:
    gpus: tuple[Gpu, ...]
    """`cuda:0` comes first."""
    limit: str = ""
    """A sentence on why the machine may have more."""


def survey() -> Survey:
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    try:
        import pynvml  # type: ignore[import-untyped]
    except ImportError as error:
        advice = "Run: pip install nvidia-ml-py"
        raise InputError(f"Finding GPUs needs nvidia-ml-py. {advice}") from error
    try:
        pynvml.nvmlInit()
        try:
            present = _by_pci_bus(pynvml)
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        return Survey((), f"No NVIDIA driver answers ({error}).")
    if listed is None:
        return Survey(tuple(present))
    return Survey(tuple(_visible(present, listed)), f"CUDA_VISIBLE_DEVICES is '{listed}'.")


def _by_pci_bus(nvml: Any) -> list[Gpu]:
    handles = [nvml.nvmlDeviceGetHandleByIndex(n) for n in range(nvml.nvmlDeviceGetCount())]
    with contextlib.suppress(nvml.NVMLError):  # Some virtual GPUs have no PCI address.
        handles = sorted(handles, key=lambda gpu: _text(nvml.nvmlDeviceGetPciInfo(gpu).busId))
    return [
        Gpu(
            uuid=_text(nvml.nvmlDeviceGetUUID(handle)),
            name=_text(nvml.nvmlDeviceGetName(handle)),
            used=_used(nvml, handle),
        )
        for handle in handles
    ]


def _used(nvml: Any, handle: Any) -> float | None:
    # The older call counts the driver's own reserve as used, so it comes second.
    for options in ({"version": nvml.nvmlMemory_v2}, {}):
        with contextlib.suppress(nvml.NVMLError, ZeroDivisionError):
            memory = nvml.nvmlDeviceGetMemoryInfo(handle, **options)
            return float(memory.used / memory.total)
    return None


def _visible(present: list[Gpu], listed: str) -> list[Gpu]:
    """As CUDA reads the variable: the list ends at the first entry that names no single GPU."""
    visible: list[Gpu] = []
    for entry in map(str.strip, listed.split(",")):
        if entry.isdecimal():
            named = present[int(entry) :][:1]
        elif entry.startswith("MIG-"):
            named = [Gpu(uuid=entry, name="MIG instance", used=None)]
        else:
            named = [g for g in present if entry.startswith("GPU-") and g.uuid.startswith(entry)]
        if len(named) != 1 or named[0] in visible:
            break
        visible += named
    return visible


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value
