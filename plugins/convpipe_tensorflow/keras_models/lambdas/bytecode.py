"""Turn bytecode without branches or loops into a list of steps, each a known function."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from convpipe_tensorflow.keras_models.lambdas import known_names
from convpipe_tensorflow.keras_models.lambdas.marshal_format import Code


class NotRebuilt(Exception):
    """Says what the function does that cannot be followed."""


@dataclass(frozen=True, eq=False)
class _Step:
    """A value that is known only once the function is called. Without `function`, an argument."""

    function: Callable[..., Any] | None = None
    operands: Sequence[Any] = ()
    keywords: Sequence[str] = ()
    """The names of the last operands."""


@dataclass(frozen=True)
class _Name:
    """A global name, with the attributes that have followed it so far."""

    dotted: str


def _python2_divide(left: Any, right: Any) -> Any:
    def is_whole(value: Any) -> bool:
        return value.dtype.is_integer if tf.is_tensor(value) else isinstance(value, int)

    return left // right if is_whole(left) and is_whole(right) else left / right


# These kept their numbers from Python 2.7 to 3.10.
_ROT_TWO, _ROT_THREE, _NOP, _RETURN, _FIRST_WITH_ARGUMENT, _UNPACK = 2, 3, 9, 83, 90, 92
_POP, _CONST, _TUPLE, _LIST, _ATTRIBUTE, _COMPARE = 1, 100, 102, 103, 106, 107
_IMPORT, _IMPORT_FROM, _GLOBAL, _LOAD, _STORE, _CALL, _SLICE = 108, 109, 116, 124, 125, 131, 133
_ENCLOSED, _CALL_WITH_KEYWORDS, _METHOD, _CALL_METHOD, _EXTEND_LIST = 136, 141, 160, 161, 162
_UNARY: dict[int, Callable[..., Any]] = {10: operator.pos, 11: operator.neg}
_BINARY: dict[int, Callable[..., Any]] = {
    16: operator.matmul,
    25: operator.getitem,
    **dict.fromkeys((19, 67), operator.pow),  # The second of each works in place.
    **dict.fromkeys((20, 57), operator.mul),
    **dict.fromkeys((21, 58), _python2_divide),
    **dict.fromkeys((22, 59), operator.mod),
    **dict.fromkeys((23, 55), operator.add),
    **dict.fromkeys((24, 56), operator.sub),
    **dict.fromkeys((26, 28), operator.floordiv),
    **dict.fromkeys((27, 29), operator.truediv),
}
_COMPARISONS = {0: operator.lt, 1: operator.le, 4: operator.gt, 5: operator.ge}
"""Not `==`, which compared tensors by identity before TensorFlow 2."""
_PYTHON2_SLICES = {30: (False, False), 31: (True, False), 32: (False, True), 33: (True, True)}
"""Whether each has a start, and a stop."""


def rebuilt(
    code: Code, given: Mapping[str, Any], constants: Mapping[str, Any], keras_version: str
) -> Callable[[Any], Any]:
    """A function of the first argument. `given` has the others, and the enclosed variables."""
    argument = _Step()
    reading = _Reading(code, {**given, code.variables[0]: argument}, constants, keras_version)
    result = reading.result()

    def function(inputs: Any) -> Any:
        values = {argument: inputs}

        def value(part: Any) -> Any:
            return values[part] if isinstance(part, _Step) else part

        for step in reading.steps:
            assert step.function
            operands = [value(operand) for operand in step.operands]
            split = len(operands) - len(step.keywords)
            named = dict(zip(step.keywords, operands[split:], strict=True))
            values[step] = step.function(*operands[:split], **named)
        return value(result)

    return function


class _Reading:
    """Python's stack machine, which notes each step in place of taking it."""

    def __init__(
        self, code: Code, variables: dict[str, Any], constants: Mapping[str, Any], version: str
    ) -> None:
        self.code, self.variables, self.version = code, variables, version
        self.constants = {**known_names.CONSTANTS, **constants}
        self.has_words = code.instructions[-1] != _RETURN  # Two bytes each, from Python 3.6.
        self.stack: list[Any] = []
        self.steps: list[_Step] = []

    def result(self) -> Any:
        for operation, number in self._instructions():
            if operation == _RETURN:
                return self._value(self.stack.pop())
            if not (self._moves(operation, number) or self._computes(operation, number)):
                break
        raise NotRebuilt("does more than arithmetic, slices and calls")

    def _instructions(self) -> Iterator[tuple[int, int]]:
        stream = iter(self.code.instructions)
        for operation in stream:
            if self.has_words:
                yield operation, next(stream, 0)
            elif operation >= _FIRST_WITH_ARGUMENT:
                yield operation, next(stream, 0) + 256 * next(stream, 0)
            else:
                yield operation, 0

    def _moves(self, operation: int, number: int) -> bool:
        code, stack = self.code, self.stack
        if operation == _CONST:
            stack.append(code.constants[number])
        elif operation in (_LOAD, _ENCLOSED):
            name = (code.variables if operation == _LOAD else code.enclosed)[number]
            if name not in self.variables:
                raise NotRebuilt(f"uses '{name}', which the file does not hold")
            stack.append(self.variables[name])
        elif operation == _STORE:
            self.variables[code.variables[number]] = stack.pop()
        elif operation == _GLOBAL:
            stack.append(_Name(code.names[number]))
        elif operation == _IMPORT:
            _level, parts = self._take(2)
            module = code.names[number]
            stack.append(_Name(module if parts else module.partition(".")[0]))
        elif operation in (_ATTRIBUTE, _METHOD, _IMPORT_FROM) and isinstance(stack[-1], _Name):
            owner = stack[-1] if operation == _IMPORT_FROM else stack.pop()
            stack.append(_Name(f"{owner.dotted}.{code.names[number]}"))
        elif operation in (_ROT_TWO, _ROT_THREE):
            top = stack.pop()
            stack.insert(-1 if operation == _ROT_TWO else -2, top)
        elif operation == _POP:
            stack.pop()
        else:
            return operation == _NOP
        return True

    def _computes(self, operation: int, number: int) -> bool:
        if operation in _UNARY:
            self._note(_UNARY[operation], self._take(1))
        elif operation in _BINARY:
            self._note(_BINARY[operation], self._take(2))
        elif operation == _COMPARE and number in _COMPARISONS:
            self._note(_COMPARISONS[number], self._take(2))
        elif operation == _SLICE:
            self._note(slice, self._take(number))
        elif operation in _PYTHON2_SLICES and self.code.is_python2:
            has_start, has_stop = _PYTHON2_SLICES[operation]
            stop = self.stack.pop() if has_stop else None
            self._note(slice, [self.stack.pop() if has_start else None, stop])
            self._note(operator.getitem, self._take(2))
        elif operation in (_TUPLE, _LIST):
            kind = tuple if operation == _TUPLE else list
            self._note(lambda *items: kind(items), self._take(number))
        elif operation == _EXTEND_LIST and number == 1:
            self._note(lambda items, more: [*items, *more], self._take(2))
        elif operation == _UNPACK:
            items = self.stack.pop()
            for index in reversed(range(number)):
                self._note(operator.getitem, [items, index])
        elif operation in (_ATTRIBUTE, _METHOD):
            if (name := self.code.names[number]) not in ("shape", "dtype"):
                raise NotRebuilt(f"uses '.{name}'")
            self._note(operator.attrgetter(name), self._take(1))
        elif operation == _CALL and not self.has_words:
            pairs = self._take(2 * (number >> 8))
            self._call([*self._take(number & 255), *pairs[1::2]], pairs[::2])
        elif operation in (_CALL, _CALL_METHOD):
            self._call(self._take(number), ())
        elif operation == _CALL_WITH_KEYWORDS and self.has_words:
            keywords = self.stack.pop()
            self._call(self._take(number), keywords)
        else:
            return False
        return True

    def _call(self, operands: Sequence[Any], keywords: Sequence[str]) -> None:
        if not isinstance(callee := self.stack.pop(), _Name):
            raise NotRebuilt("calls a function that the file does not hold")
        function = known_names.function(known_names.usual_spelling(callee.dotted), self.version)
        if function is None:
            raise NotRebuilt(f"calls '{callee.dotted}'")
        self._note(function, operands, tuple(keywords))

    def _note(
        self, function: Callable[..., Any], operands: Sequence[Any], keywords: Sequence[str] = ()
    ) -> None:
        self.steps.append(_Step(function, [self._value(part) for part in operands], keywords))
        self.stack.append(self.steps[-1])

    def _take(self, count: int) -> list[Any]:
        return [self.stack.pop() for _ in range(count)][::-1]

    def _value(self, part: Any) -> Any:
        if not isinstance(part, _Name):
            return part
        name = known_names.usual_spelling(part.dotted)
        if name in self.constants:
            return self.constants[name]
        if method := known_names.resize_method(name):
            return method
        raise NotRebuilt(f"uses '{part.dotted}', which the file does not hold")
