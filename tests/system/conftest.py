from types import SimpleNamespace

import pynvml
import pytest


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("CUDA_VISIBLE_DEVICES", "CONVPIPE_SEED"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def nvml(monkeypatch):
    """Fake GPUs, GPU-a0, GPU-b0 and so on in PCI order, with these percentages of memory in use.

    NVML lists them backwards. With none, there is no driver. Returns a list of the NVML sessions.
    """

    def install(*used):
        sessions = []

        def start():
            if not used:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_LIBRARY_NOT_FOUND)
            sessions.append("open")

        def memory(gpu, version=None):
            if used[gpu] is None:
                raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)
            return SimpleNamespace(used=used[gpu], total=100)

        fakes = {
            "nvmlInit": start,
            "nvmlShutdown": lambda: sessions.__setitem__(-1, "closed"),
            "nvmlDeviceGetCount": lambda: len(used),
            "nvmlDeviceGetHandleByIndex": lambda index: len(used) - 1 - index,
            "nvmlDeviceGetPciInfo": lambda gpu: SimpleNamespace(busId=f"0000:{gpu + 9:02X}:00.0"),
            "nvmlDeviceGetUUID": lambda gpu: f"GPU-{'abcdef'[gpu]}0",
            "nvmlDeviceGetName": lambda gpu: "Fake",
            "nvmlDeviceGetMemoryInfo": memory,
        }
        for name, fake in fakes.items():
            monkeypatch.setattr(pynvml, name, fake)
        return sessions

    return install
