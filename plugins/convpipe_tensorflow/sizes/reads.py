"""Watch for the user's code reading a size that is None while a model is traced."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

import tensorflow as tf

from convpipe_tensorflow.load.traced_functions import PATCHING

_LIBRARIES = ("tensorflow", "keras", "tf_keras", "convpipe", "convpipe_tensorflow")
_GO_BETWEENS = ("tensorflow.python.autograph.", "tensorflow.python.framework.tensor_shape")
_SHAPE_FUNCTIONS = ("int_shape", "shape", "error_handler", "op_dispatch_handler")
"""Keras's functions that hand static sizes on to their caller, and their decorators."""
_READERS = ("__getitem__", "__iter__", "as_list", "dims", "num_elements", "is_fully_defined")


@contextlib.contextmanager
def watched() -> Iterator[list[str]]:
    """Gives a list that fills with the names of the functions that read an unknown size."""
    readers: list[str] = []

    def watching(method: Callable[..., Any]) -> Callable[..., Any]:
        @tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
        @functools.wraps(method)
        def read(shape: Any, *index: Any) -> Any:
            result = method(shape, *index)
            is_unknown = result is None if index else None in (shape._dims or ())
            if is_unknown and (frame := _users_frame(sys._getframe(1))):
                readers.append(_place(frame))
            return result

        return read  # type: ignore[no-any-return]

    with PATCHING:
        originals = {name: vars(tf.TensorShape)[name] for name in _READERS}
        try:
            for name, own in originals.items():
                is_property = isinstance(own, property)
                spy = property(watching(own.fget)) if is_property else watching(own)
                setattr(tf.TensorShape, name, spy)
            yield readers
        finally:
            for name, own in originals.items():
                setattr(tf.TensorShape, name, own)


def _users_frame(frame: FrameType | None) -> FrameType | None:
    """The user's code that gets the size, or None if a library reads it for its own use."""
    is_dynamic = False
    while frame and _is_library(frame):
        module, function = frame.f_globals["__name__"], frame.f_code.co_name
        if not module.startswith((*_GO_BETWEENS, __name__)) and function not in _SHAPE_FUNCTIONS:
            return None
        is_dynamic |= function == "shape"
        frame = frame.f_back
    # Keras 3's `ops.shape` gives a tensor for an unknown size, which only a test of its type shows.
    if frame and is_dynamic and not _tests_types(frame.f_code):
        return None
    return frame


def _tests_types(code: CodeType) -> bool:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    is_own = not {"isinstance", "type", "is_tensor"}.isdisjoint(code.co_names)
    return is_own or any(map(_tests_types, inner))


def _is_library(frame: FrameType) -> bool:
    """A Lambda layer's function runs with the globals of Keras, but comes from another file."""
    module = str(frame.f_globals.get("__name__"))
    is_own_file = frame.f_code.co_filename == frame.f_globals.get("__file__")
    return is_own_file and module.partition(".")[0] in _LIBRARIES


def _place(frame: FrameType) -> str:
    owner = frame.f_locals.get("self")
    name = frame.f_code.co_name.removeprefix("tf__")  # AutoGraph's prefix.
    return name if owner is None else type(owner).__name__
