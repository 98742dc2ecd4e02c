"""The NVIDIA GPUs that this process may use, read through NVML."""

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
    silent: str = ""
    """A sentence on the GPUs that do not answer."""
    has_driver: bool = True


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
            present, silent = _by_pci_bus(pynvml)
        finally:
            pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        has_driver = error.value != pynvml.NVML_ERROR_LIBRARY_NOT_FOUND
        return Survey((), f"No NVIDIA driver answers ({error}).", has_driver=has_driver)
    if listed is None:
        return Survey(tuple(present), silent=silent)
    return Survey(tuple(_visible(present, listed)), f"CUDA_VISIBLE_DEVICES is '{listed}'.", silent)


def _by_pci_bus(nvml: Any) -> tuple[list[Gpu], str]:
    """The GPUs that answer, and a sentence on the others. CUDA does not count those either."""
    found, faults = [], []
    for index in range(nvml.nvmlDeviceGetCount()):
        try:
            handle = nvml.nvmlDeviceGetHandleByIndex(index)
            uuid, name = nvml.nvmlDeviceGetUUID(handle), nvml.nvmlDeviceGetName(handle)
            found.append((_bus(nvml, handle), Gpu(uuid=uuid, name=name, used=_used(nvml, handle))))
        except nvml.NVMLError as error:
            faults.append(f"GPU {index} of nvidia-smi does not answer ({error}), and is left out.")
    return [gpu for _, gpu in sorted(found, key=lambda pair: pair[0])], " ".join(faults)


def _bus(nvml: Any, handle: Any) -> str:
    try:
        return str(nvml.nvmlDeviceGetPciInfo(handle).busId)
    except nvml.NVMLError as error:
        _raise_if_lost(nvml, error)
    return ""  # Some virtual GPUs have no PCI address.


def _used(nvml: Any, handle: Any) -> float | None:
    # The older call counts the driver's own reserve as used, so it comes second.
    for options in ({"version": nvml.nvmlMemory_v2}, {}):
        try:
            memory = nvml.nvmlDeviceGetMemoryInfo(handle, **options)
        except nvml.NVMLError as error:
            _raise_if_lost(nvml, error)
        else:
            return float(memory.used / memory.total) if memory.total else None
    return None


def _raise_if_lost(nvml: Any, error: Any) -> None:
    """A GPU that works may refuse a question: with MIG, that for its memory."""
    if error.value == nvml.NVML_ERROR_GPU_IS_LOST:
        raise error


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
