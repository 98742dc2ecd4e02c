"""Device names: check them, and settle which GPUs `auto` and `cuda:free` stand for."""

import re
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import TypeAlias

from convpipe.errors import InputError
from convpipe.system import gpus

DeviceNames: TypeAlias = str | Sequence[str]

GPU_ENVIRONMENT = {
    "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",
}

_FREE_BELOW = 0.05
_VIRTUAL = r"(?:auto|multi|hetero|batch):"
_NAME = re.compile(
    rf"cpu|auto|[gn]pu(\.\d+)?|cuda:(0|[1-9]\d{{0,3}}|free(:[1-9]\d{{0,3}})?)|{_VIRTUAL}\S+"
)


def parse(given: DeviceNames) -> list[str]:
    """One lower-case name for each entry. It looks at no hardware."""
    names = []
    for text in given if isinstance(given, list | tuple) else [given]:
        # The commas in an OpenVINO device such as HETERO:GPU,CPU are its own.
        tidy = re.sub(r"\s*,\s*", ",", str(text).strip().lower())
        names += re.findall(rf"(?:^|,)({_VIRTUAL}.*|[^,]*)", tidy)
    names = ["cuda:0" if name == "cuda" else name for name in names]
    for name in names or [""]:
        if not _NAME.fullmatch(name):
            fault = f"'{name}' is not a device." if name else "A device's name is missing."
            raise InputError(
                f"{fault} Use cpu, auto, cuda:N, cuda:free, cuda:free:N, an OpenVINO device such "
                "as GPU, GPU.1, NPU or HETERO:GPU,CPU, or a list of these."
            )
    return names


def is_cuda(device: str) -> bool:
    return device.lower().startswith("cuda")


class Machine:
    """One look at the GPUs, taken when first needed, so that a run's own work changes nothing."""

    def __init__(self) -> None:
        self._survey: gpus.Survey | None = None
        self._lock = threading.Lock()

    def resolve(self, given: DeviceNames, warn: Callable[[str], None]) -> tuple[str, ...]:
        """One device for each replica: `cpu`, `cuda:N` or an OpenVINO device."""
        names = parse(given)
        for name in names:
            if is_cuda(name) and "free" not in name:
                self.gpu(name)
        if any(is_cuda(name) or name == "auto" for name in names) and self._look().silent:
            warn(self._look().silent)
        counts = {n: int(n.partition("free:")[2] or 1) for n in names if n.startswith("cuda:free")}
        if not counts and "auto" not in names:
            return tuple(names)
        wanted = sum(counts.get(name, 0) for name in names)
        free = [name for name in self._free() if name not in names]
        if wanted > len(free):
            raise InputError(
                f"{_count(wanted, 'free GPU')} needed, but {len(free)} "
                f"{'is' if len(free) == 1 else 'are'} free. {self._state()} "
                "Ask for fewer, name a GPU as cuda:N, or use cpu."
            )
        spare, chosen = free[wanted:], []
        for name in names:
            if name in counts:
                chosen += [free.pop(0) for _ in range(counts[name])]
            elif name == "auto":
                chosen.append(spare.pop(0) if spare else "cpu")
                if chosen[-1] == "cpu" and self._look().has_driver:
                    warn(f"'auto' chose the CPU, since no GPU is free. {self._state()}")
            else:
                chosen.append(name)
        return tuple(chosen)

    def resolve_one(self, given: DeviceNames, user: str) -> str:
        """For a function, named by `user`, that runs a model in the calling process."""
        chosen, *others = self.resolve(given, warnings.warn)
        if others:
            count = len(others) + 1
            raise InputError(f"{user} takes one device, not {count}. Call it once for each.")
        return chosen

    def gpu(self, device: str) -> gpus.Gpu:
        """The GPU behind `cuda:N`."""
        number, visible = parse(device)[0].removeprefix("cuda:"), self._look().gpus
        if not number.isdecimal() or int(number) >= len(visible):
            advice = "Name one of those, or use cpu." if visible else "Use cpu or auto."
            raise InputError(f"There is no device {device}. {self._state()} {advice}")
        return visible[int(number)]

    def _look(self) -> gpus.Survey:
        with self._lock:
            self._survey = self._survey or gpus.survey()
            return self._survey

    def _free(self) -> list[str]:
        shares = (gpu.used for gpu in self._look().gpus)
        return [f"cuda:{n}" for n, x in enumerate(shares) if x is not None and x < _FREE_BELOW]

    def _state(self) -> str:
        survey = self._look()
        uses = ", ".join(
            f"cuda:{n} {'unknown' if gpu.used is None else f'{gpu.used:.0%}'}"
            for n, gpu in enumerate(survey.gpus)
        )
        memory = f" (memory in use: {uses}; free means under {_FREE_BELOW:.0%})" * bool(uses)
        visible = f"{_count(len(survey.gpus), 'GPU')} visible{memory}."
        return " ".join(filter(None, [visible, survey.limit, survey.silent]))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun} is" if number == 1 else f"{number} {noun}s are"
