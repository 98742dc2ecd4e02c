"""Read a function as Python 2.7 to 3.10 marshalled it.

Python's own `marshal` knows one version's layout only, and is not safe on foreign bytes.
"""

import io
import struct
from dataclasses import dataclass
from typing import Any

_REMEMBER = 0x80
_SINGLETONS = {"N": None, "T": True, "F": False, ".": ...}


@dataclass(frozen=True)
class Code:
    instructions: bytes
    constants: tuple[Any, ...]
    names: tuple[str, ...]
    variables: tuple[str, ...]
    """The arguments come first."""
    argument_count: int
    enclosed: tuple[str, ...]
    """The variables of enclosing functions that it uses."""
    is_python2: bool


def read(data: bytes) -> Code | None:
    """None if it is anything else, such as a function of Python 3.11 or later."""
    for header in (4, 5, 6):  # Python 3.0 and 3.8 each added a number.
        reader = _Reader(data, header)
        try:
            code = reader.value()
        except (ValueError, TypeError, LookupError, struct.error, RecursionError):
            continue
        if isinstance(code, Code) and not reader.stream.read(1):
            return code
    return None


class _Reader:
    """A stream, and the earlier values that later ones refer to."""

    def __init__(self, data: bytes, header: int) -> None:
        self.stream, self.header = io.BytesIO(data), header
        self.remembered: list[Any] = []

    def value(self) -> Any:
        tag = self._number("B")
        if not tag & _REMEMBER:
            return self._content(chr(tag))
        place = len(self.remembered)
        self.remembered.append(None)
        self.remembered[place] = self._content(chr(tag - _REMEMBER))
        return self.remembered[place]

    def _content(self, kind: str) -> Any:
        if kind in _SINGLETONS:
            return _SINGLETONS[kind]
        if kind in "iIg":
            return self._number({"i": "i", "I": "q", "g": "d"}[kind])
        if kind == "l":
            count = self._number("i")
            size = sum(self._number("H") << 15 * place for place in range(abs(count)))
            return size if count > 0 else -size
        if kind in "rR":
            return self.remembered[self._number("I")]
        if kind in "()":
            return tuple(self.value() for _ in range(self._number("I" if kind == "(" else "B")))
        if kind in "stuaAzZ":
            data = self.stream.read(self._number("B" if kind in "zZ" else "I"))
            is_python2 = self.header == 4
            if is_python2 and kind == "t":
                self.remembered.append(data.decode("latin-1"))
            if is_python2 and kind != "u":
                return data.decode("latin-1")
            return data if kind == "s" else data.decode()
        if kind == "c":
            return self._code()
        raise ValueError(kind)

    def _code(self) -> Code:
        numbers = [self._number("i") for _ in range(self.header)]
        body, constants, names, variables, enclosed, cells = (self.value() for _ in range(6))
        if not all(isinstance(part, tuple) for part in (constants, names, variables, enclosed)):
            raise ValueError("another layout")
        _file, _name, _line, _lines = self.value(), self.value(), self._number("i"), self.value()
        is_python2 = self.header == 4
        if not isinstance(body, str if is_python2 else bytes):
            raise ValueError("another layout")
        instructions = body.encode("latin-1") if isinstance(body, str) else body
        return Code(
            instructions, constants, names, variables, numbers[0], cells + enclosed, is_python2
        )

    def _number(self, layout: str) -> Any:
        return struct.unpack(f"<{layout}", self.stream.read(struct.calcsize(f"<{layout}")))[0]
