"""A model that is loaded into the calling process."""

from collections.abc import Mapping
from typing import Any

from convpipe.errors import InputError, suggest
from convpipe.sdk.backends import Predict, Tensors
from convpipe.sdk.signatures import Signature, TensorSpec


class LoadedModel:
    """What `convpipe.load` returns. Call it with arrays, and it gives its outputs by name."""

    def __init__(self, signature: Signature, predict: Predict) -> None:
        self.signature = signature
        self._predict = predict

    def __call__(self, /, *arrays: Any, **named: Any) -> Tensors:
        """Inputs go by position, by keyword, or in one dict."""
        specs = {spec.name: spec for spec in self.signature.inputs}
        if len(arrays) == 1 and isinstance(arrays[0], Mapping):
            named, arrays = {**arrays[0], **named}, arrays[1:]
        for name in named.keys() - specs.keys():
            raise InputError(f"The model has no input '{name}'. {suggest(name, specs)}")
        given = {**dict(zip(specs, arrays, strict=False)), **named}
        if len(given) != len(specs) or len(arrays) + len(named) != len(specs):
            raise InputError(f"The model takes {', '.join(map(str, specs.values()))}, once each.")
        return self._predict({name: fitted(given[name], spec) for name, spec in specs.items()})

    def __repr__(self) -> str:
        return f"<LoadedModel {self.signature}>"


def fitted(value: Any, spec: TensorSpec) -> Any:
    import numpy as np

    array = np.asarray(value)
    if not spec.takes(array.shape):
        raise InputError(f"The model takes {spec}, not the shape {list(array.shape)}.")
    if spec.dtype in ("string", "bfloat16") or array.dtype == spec.dtype:
        return array
    cast = array.astype(spec.dtype)
    if cast.dtype.kind in "biu" and not np.array_equal(cast, array):
        raise InputError(f"The model takes {spec}, which cannot hold these values.")
    return cast
