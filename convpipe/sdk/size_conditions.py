"""Conditions on the sizes of inputs, for graphs that hold only for some sizes."""

import ast
import functools
import json
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, TypeVar

from pydantic import TypeAdapter

from convpipe.errors import InputError
from convpipe.files.user_code import parse

T = TypeVar("T")

_SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.And: "and",
    ast.Or: "or",
}
_IN_PYTHON: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "and": operator.and_,
    "or": operator.or_,
    "min": min,
    "max": max,
}
_SIZE = re.compile(r"\bs(\d+)\b")


@dataclass(frozen=True)
class SizeCondition:
    """Something that must be true of the sizes of a model's inputs.

    `SizeCondition("s0 * s1 <= 40000", (("image", 2), ("image", 3)))` bounds an area.
    """

    METADATA_KEY: ClassVar[str] = "convpipe_size_conditions"
    """Where in its metadata a model's file keeps what `to_json` gives."""

    expression: str
    """Python on whole numbers, in which `s0`, `s1` and so on stand for `axes`. It may use
    `+ - * // %`, `min`, `max`, comparisons, `and` and `or`."""
    axes: tuple[tuple[str, int], ...]
    """The name of an input and one of its axes, for each size in the expression."""

    def __post_init__(self) -> None:
        self.fold(lambda name, axis: None, lambda number: None, lambda symbol, a, b: None)

    @classmethod
    def bound(
        cls, name: str, axis: int, *, low: int | None = None, high: int | None = None
    ) -> "SizeCondition":
        """That one axis of an input lies between two sizes, both included. Give at least one."""
        if low is None or high is None:
            expression = f"s0 <= {high}" if low is None else f"s0 >= {low}"
        else:
            expression = f"s0 == {low}" if low == high else f"{low} <= s0 <= {high}"
        return cls(expression, ((name, axis),))

    @staticmethod
    def to_json(conditions: Sequence["SizeCondition"]) -> str:
        """Conditions as text, for a file's metadata."""
        return json.dumps([asdict(condition) for condition in conditions])

    @staticmethod
    def from_json(text: str | bytes) -> tuple["SizeCondition", ...]:
        """The conditions that `to_json` wrote."""
        try:
            return TypeAdapter(tuple[SizeCondition, ...]).validate_json(text)
        except ValueError as error:
            raise InputError(
                f"The model's metadata has a damaged '{SizeCondition.METADATA_KEY}'. "
                "Convert its source again."
            ) from error

    def holds_for(self, shapes: Mapping[str, Sequence[int]]) -> bool:
        """Whether it is true of inputs with these shapes, by name."""
        try:
            return bool(self.fold(lambda name, axis: int(shapes[name][axis]), int, _calculate))
        except (ZeroDivisionError, IndexError):
            return False

    def fold(
        self,
        size: Callable[[str, int], T],
        number: Callable[[int], T],
        apply: Callable[[str, T, T], T],
    ) -> T:
        """Build the condition from the bottom up, as a target's graph nodes, say.

        `size` gets an input's name and an axis. `apply` gets an operator as Python spells it,
        such as `//`, `and` or `min`, and its two operands. Division rounds down.
        """

        def chain(symbol: str, operands: Sequence[T]) -> T:
            return functools.reduce(functools.partial(apply, symbol), operands)

        def build(node: ast.AST) -> T:
            match node:
                case ast.Constant(value=int(value)):
                    return number(value)
                case ast.UnaryOp(op=ast.USub(), operand=operand):
                    return apply("-", number(0), build(operand))
                case ast.Name(id=name) if _SIZE.fullmatch(name) and int(name[1:]) < len(self.axes):
                    return size(*self.axes[int(name[1:])])
                case ast.BinOp(left=left, op=op, right=right) if type(op) in _SYMBOLS:
                    return apply(_SYMBOLS[type(op)], build(left), build(right))
                case ast.BoolOp(op=op, values=values):
                    return chain(_SYMBOLS[type(op)], [build(value) for value in values])
                case ast.Call(func=ast.Name(id="min" | "max" as name), args=[_, _, *_] as args):
                    return chain(name, [build(argument) for argument in args])
                case ast.Compare(ops=ops) if all(type(op) in _SYMBOLS for op in ops):
                    terms = [build(term) for term in (node.left, *node.comparators)]
                    pairs = zip(ops, terms, terms[1:], strict=False)
                    return chain("and", [apply(_SYMBOLS[type(op)], a, b) for op, a, b in pairs])
            raise ValueError(f"'{ast.unparse(node)}' has no place in a condition on sizes")

        return build(_parse(self.expression))

    def __str__(self) -> str:
        sizes = [f"{name}.shape[{axis}]" for name, axis in self.axes]
        return _SIZE.sub(lambda match: sizes[int(match[1])], self.expression)


def _calculate(symbol: str, a: int, b: int) -> Any:
    return _IN_PYTHON[symbol](a, b)


@functools.lru_cache(maxsize=1024)
def _parse(expression: str) -> ast.AST:
    try:
        tree: ast.Expression = parse(expression, "eval")
        return tree.body
    except SyntaxError:
        raise ValueError(f"'{expression}' is not a condition on sizes") from None
