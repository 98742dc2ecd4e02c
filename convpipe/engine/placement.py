"""Which device a stage call runs on, and what its worker sees of the machine."""

from collections.abc import Sequence
from dataclasses import dataclass

from convpipe.sdk.artifacts import Model
from convpipe.system.devices import GPU_ENVIRONMENT, Machine, is_cuda
from convpipe.system.gpus import Gpu


@dataclass(frozen=True)
class WorkerDevice:
    device: str
    """As the worker names it: its one GPU is always `cuda:0`."""
    gpu: Gpu | None = None

    @property
    def environment(self) -> dict[str, str]:
        return {**GPU_ENVIRONMENT, "CUDA_VISIBLE_DEVICES": self.gpu.uuid if self.gpu else ""}


@dataclass(frozen=True)
class Placement:
    machine: Machine
    devices: tuple[str, ...]
    """The run's devices. A stage runs on the first, unless its model names another."""
    warnings: tuple[str, ...] = ()

    def place(self, opened: Sequence[Model] = ()) -> WorkerDevice:
        """Where to run a stage that opens these models."""
        wanted = [(model.device or self.devices[0]).lower() for model in opened]
        if device := next(filter(is_cuda, wanted or self.devices[:1]), None):
            return WorkerDevice("cuda:0", self.machine.gpu(device))
        return WorkerDevice(wanted[0] if len(set(wanted)) == 1 else self.devices[0])

    def gpus(self) -> dict[str, dict[str, str]]:
        """For the record."""
        used = {name: self.machine.gpu(name) for name in self.devices if is_cuda(name)}
        return {name: {"name": gpu.name, "uuid": gpu.uuid} for name, gpu in used.items()}
