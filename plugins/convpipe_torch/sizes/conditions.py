"""From guards to the conditions of a signature, which hold whole numbers only."""

import ast
import re
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Any

from convpipe import SizeCondition, UnsupportedError
from convpipe_torch import flat
from convpipe_torch.sizes.axes import LIMIT, SIZE, Axes, Sizes, holds, used_by, value_of

_SMALL = 1 << 20
"""The most elements in an input that is really run."""
_NEARBY = 3
_TO_FLOAT = ("float", "torch.sym_float")
_MONOTONE = (*_TO_FLOAT, "min", "max", "round", "math.floor", "math.ceil", "math.trunc")
_ROOTS_AND_LOGS = ("math.sqrt", "torch._sym_sqrt", "math.log", "math.log2")


def of_graph(model: Any, graph: Any, axes: Axes, guards: Iterable[str]) -> list[SizeCondition]:
    """The conditions under which a graph follows its model, given the guards that matter."""

    def follows(sizes: Sizes) -> bool | None:
        return _follows(model, graph, axes.inputs(sizes))

    kept = [guard for guard in dict.fromkeys(guards) if not _is_a_shortcut(guard, axes, follows)]
    # A capture takes every size for 2 or more, with no guard. Every check tries a batch of one.
    for group in axes.alike():
        one = axes.moved(group, 1)
        is_open = axes.places[group[0]][1] and all(holds(guard, one) for guard in kept)
        if is_open and follows(one) is False:
            kept.append(f"s{group[0]} >= 2")
    found = translated(kept, axes)
    for condition in (c for c in found if re.fullmatch(r"s0 == \d+", c.expression)):
        raise UnsupportedError(
            f"The graph holds only where {condition}, since the model's code depends on that size. "
            "To convert one size, give it with --input."
        )
    return found


def translated(guards: Iterable[str], axes: Axes) -> list[SizeCondition]:
    """Guards on one quantity become one range of it."""
    ranges: dict[str, tuple[int, int]] = {}
    others = []
    for guard in guards:
        try:
            if found := _as_range(guard, axes.start):
                quantity, low, high = found
                before = ranges.get(quantity, (0, LIMIT))
                ranges[quantity] = (max(low, before[0]), min(high, before[1]))
            else:
                others.append(_whole(ast.parse(guard, mode="eval").body))
        except ValueError:
            raise UnsupportedError(
                f"The graph holds only where {_readable(guard, axes)}, which a converted model "
                "cannot check. To convert one size, give it with --input."
            ) from None
    bounds = [_bound(quantity, *span) for quantity, span in ranges.items()]
    return [_condition(text, axes) for text in dict.fromkeys([*filter(None, bounds), *others])]


def _is_a_shortcut(guard: str, axes: Axes, follows: Callable[[Sizes], bool | None]) -> bool:
    """Whether the code only skips a step where it would change nothing, such as padding by zero.

    Such a guard fails at single sizes between which it holds. Those few can be tried. A threshold
    is never excused so: that two paths agree just beyond it says nothing of the sizes after.
    """
    trials: list[Sizes] = []
    for path in axes.paths(guard):
        failing = [(n, s) for n, s in zip(path.steps, path, strict=True) if not holds(guard, s)]
        steps = {n for n, _ in failing}
        if any(n + 1 in steps for n in steps):
            return False
        small = [sizes for _, sizes in failing[:_NEARBY] if axes.elements(sizes) <= _SMALL]
        trials += small
    answers = [follows(sizes) for sizes in dict.fromkeys(trials)]
    return True in answers and False not in answers


def _follows(model: Any, graph: Any, inputs: Sequence[Any]) -> bool | None:
    """None if the model itself does not take these inputs, or does not repeat its answer."""
    try:
        wanted = flat.run(model, inputs)
    except Exception:
        return None
    try:
        same = flat.agree(wanted, flat.run(graph, inputs))
    except Exception:
        same = False
    return same or (False if flat.agree(wanted, flat.run(model, inputs)) else None)


def _as_range(guard: str, start: Sizes) -> tuple[str, int, int] | None:
    """For `s0 / 16000 <= 10.0`: the quantity `s0`, and its lowest and highest value.

    That takes a guard which moves one way with the quantity. Searching for the ends with the guard
    itself keeps the rounding of its floats.
    """
    tree = node = ast.parse(guard, mode="eval").body
    while len(inner := _varying_parts(node)) == 1 and _is_monotone(node):
        node = inner[0]
    quantity = ast.unparse(node)
    if node is tree or "-" in quantity or not isinstance(own := value_of(quantity, start), int):
        return None
    in_one = ast.unparse(tree).replace(quantity, "s0")

    def end(limit: int) -> int:
        inside, outside = own, limit
        while abs(outside - inside) > 1:
            middle = (inside + outside) // 2
            inside, outside = (middle, outside) if holds(in_one, (middle,)) else (inside, middle)
        return inside

    try:
        return _whole(node), end(-1), end(LIMIT + 1)
    except ValueError:
        return None


def _varying_parts(node: ast.AST) -> list[ast.expr]:
    parts = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
    return [part for part in parts if SIZE.search(ast.unparse(part))]


def _is_monotone(node: ast.AST) -> bool:
    match node:
        case ast.Compare(ops=[op]):
            return not isinstance(op, ast.NotEq)
        case ast.BinOp(op=ast.Div() | ast.FloorDiv(), right=right):
            return "-" not in ast.unparse(right)  # It may pass through zero.
        case ast.BinOp(op=op):
            return isinstance(op, ast.Add | ast.Sub | ast.Mult)
        case ast.Call(func=function):
            return ast.unparse(function) in (*_MONOTONE, *_ROOTS_AND_LOGS)
    return isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub)


def _bound(quantity: str, low: int, high: int) -> str | None:
    if low == high:
        return f"{quantity} == {low}"
    has_low = low > (0 if "%" in quantity or "//" in quantity else 1)
    if high >= LIMIT:
        return f"{quantity} >= {low}" if has_low else None
    return f"{low} <= {quantity} <= {high}" if has_low else f"{quantity} <= {high}"


def _whole(node: ast.expr) -> str:
    """The same in whole numbers. Raises ValueError where that cannot be."""
    match node:
        case ast.BoolOp(op=op, values=values):
            text = (" and " if isinstance(op, ast.And) else " or ").join(
                f"({_whole(value)})" for value in values
            )
        case ast.UnaryOp(op=ast.Not(), operand=ast.Compare(ops=[op]) as inner):
            return _whole(ast.Compare(inner.left, [_OPPOSITE[type(op)]()], inner.comparators))
        case ast.Compare(left=left, ops=[op], comparators=[right]):
            (a, b), (c, d) = _ratio(left), _ratio(right)
            sides = [ast.parse(side, mode="eval").body for side in (_times(a, d), _times(c, b))]
            text = ast.unparse(ast.Compare(sides[0], [op], sides[1:]))
        case _:
            text, divisor = _ratio(node)
            if divisor != "1":
                raise ValueError(text)
    return ast.unparse(ast.parse(text, mode="eval"))


_OPPOSITE: dict[type, type[ast.cmpop]] = {
    ast.Lt: ast.GtE,
    ast.LtE: ast.Gt,
    ast.Gt: ast.LtE,
    ast.GtE: ast.Lt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
}


def _ratio(node: ast.expr) -> tuple[str, str]:
    """A number as a dividend and a positive divisor."""
    match node:
        case ast.Name(id=name) if SIZE.fullmatch(name):
            return name, "1"
        case ast.Constant(value=int(value) | float(value)):
            fraction = Fraction(value).limit_denominator(1000)
            if float(fraction) == value and fraction <= LIMIT:
                return str(fraction.numerator), str(fraction.denominator)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            a, b = _ratio(operand)
            return f"-({a})", b
        case ast.BinOp(left=left, op=ast.Pow(), right=ast.Constant(value=int(power))) if power > 0:
            a, b = _ratio(left)
            return _times(*[a] * power), _times(*[b] * power)
        case ast.BinOp(left=left, op=op, right=right):
            (a, b), (c, d) = _ratio(left), _ratio(right)
            if isinstance(op, ast.Mult):
                return _times(a, c), _times(b, d)
            if isinstance(op, ast.Div) and "-" not in c:
                return _times(a, d), _times(b, c)
            if symbol := {ast.Add: "+", ast.Sub: "-", ast.FloorDiv: "//", ast.Mod: "%"}.get(
                type(op)
            ):
                divisor = "1" if symbol == "//" else _times(b, d)
                return f"({_times(a, d)}) {symbol} ({_times(c, b)})", divisor
        case ast.Call(func=function, args=arguments):
            name, (a, b) = ast.unparse(function), _ratio(arguments[0])
            if name in _TO_FLOAT:
                return a, b
            if name in ("min", "max"):
                return f"{name}({', '.join(map(_whole, arguments))})", "1"
            if name == "abs":
                return f"max({a}, -({a}))", b
            if name == "math.floor" or (name == "math.trunc" and "-" not in a):
                return f"({a}) // ({b})", "1"
            if name == "math.ceil":
                return f"-(-({a}) // ({b}))", "1"
    raise ValueError(ast.unparse(node))


def _times(*factors: str) -> str:
    return " * ".join(f"({factor})" for factor in factors if factor != "1") or "1"


def _condition(expression: str, axes: Axes) -> SizeCondition:
    used = used_by(expression)
    places = (axes.places[index] for index in used)
    return SizeCondition(
        SIZE.sub(lambda match: f"s{used.index(int(match[1]))}", expression),
        tuple((axes.specs[position].name, axis) for position, axis in places),
    )


def _readable(guard: str, axes: Axes) -> str:
    sizes = [f"{axes.specs[position].name}.shape[{axis}]" for position, axis in axes.places]
    return SIZE.sub(lambda match: sizes[int(match[1])], guard)
