"""Run TorchScript node by node from Python, where the rewrites and torch.export see its calls."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from convpipe import UnsupportedError
from convpipe_torch.sizes import call_log

_NUMBERS = (int, float, torch.SymInt, torch.SymFloat, torch.SymBool)
_DTYPES = "uint8 int8 int16 int32 int64 half float double chalf cfloat cdouble bool"
_DTYPE_BY_CODE = {i: getattr(torch, name) for i, name in enumerate(_DTYPES.split())}
_PYTHON: dict[str, Callable[..., Any]] = {
    "prim::ListConstruct": lambda *items: list(items),
    "prim::TupleConstruct": lambda *items: items,
    "prim::DictConstruct": lambda *items: dict(zip(items[::2], items[1::2], strict=True)),
    "prim::Uninitialized": lambda: None,
    "prim::dtype": lambda x: x.dtype,
    "prim::device": lambda x: x.device,
    "aten::size": lambda x, *axis: x.size(*axis) if axis else list(x.shape),
    # A trace records this inner form, which converters do not take from an export.
    "aten::_convolution": lambda *args: torch.convolution(*args[:9]),
    "aten::dim": lambda x: x.dim(),
    "aten::numel": lambda x: x.numel(),
    "aten::len": lambda x: x.size(0) if torch.is_tensor(x) else len(x),
    "aten::append": lambda items, item: items.__iadd__([item]),
    "aten::__is__": operator.is_,
    "aten::__isnot__": operator.is_not,
    "aten::__not__": operator.not_,
    "aten::ScalarImplicit": lambda x: x.item() if torch.is_tensor(x) else x,
    "aten::Int": lambda x: torch.sym_int(x.item() if torch.is_tensor(x) else x),
    **dict.fromkeys(("prim::TupleIndex", "aten::__getitem__"), operator.getitem),
    # A trace holds sizes as tensors. Here they stay numbers, which an export can leave open.
    **dict.fromkeys(("prim::NumToTensor", "prim::unchecked_cast"), lambda x: x),
}
_ON_LISTS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "mul", "eq", "ne")},
    "add_": operator.iadd,
    "_set_item": operator.setitem,
    "slice": lambda items, *bounds: items[slice(*bounds)],
    "list": list,
}


class Interpreted(torch.nn.Module):  # type: ignore[misc]
    """Stands in for a ScriptModule."""

    def __init__(self, script: Any) -> None:
        super().__init__()
        frozen = torch.jit.freeze(script, optimize_numerics=False)
        self.graph, self.training = frozen.graph, False
        self.arguments = frozen.forward.schema.arguments[1:]
        self.numbers: dict[int, Any] = {}
        """The constant tensors of no rank. A trace writes a number as such."""
        for node in self.graph.findAllNodes("prim::Constant"):
            setattr(self, _constant_name(node), constant := node.output().toIValue())
            if torch.is_tensor(constant) and not constant.dim():
                self.numbers[node.output().unique()] = constant.item()

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        rest = [kwargs.get(a.name, a.default_value) for a in self.arguments[len(args) :]]
        return self._block(self.graph, [self, *args, *rest], {})[0]

    def _block(self, block: Any, inputs: Sequence[Any], values: dict[int, Any]) -> list[Any]:
        values.update(zip((value.unique() for value in block.inputs()), inputs, strict=True))
        for node in block.nodes():
            results = self._node(node, [values[value.unique()] for value in node.inputs()], values)
            values.update(zip((value.unique() for value in node.outputs()), results, strict=True))
        return [values[value.unique()] for value in block.outputs()]

    def _node(self, node: Any, args: list[Any], values: dict[int, Any]) -> Sequence[Any]:
        kind, blocks = node.kind(), list(node.blocks())
        if kind == "prim::Constant":
            constant = getattr(self, _constant_name(node))
            return [list(constant) if isinstance(constant, list) else constant]
        if kind in ("prim::ListUnpack", "prim::TupleUnpack"):
            return list(args[0])
        if kind == "prim::ConstantChunk":
            return list(args[0].chunk(node.i("chunks"), node.i("dim")))
        if kind == "prim::If":
            # A check that can only raise is no condition on the sizes.
            sides = [b for b in blocks if not b.findNode("prim::RaiseException", False)] or blocks
            return self._block(sides[0] if len(sides) == 1 or args[0] else sides[1], [], values)
        if kind == "prim::Loop":
            step, (count, goes_on, *carried) = 0, args
            while goes_on and step < count:
                goes_on, *carried = self._block(blocks[0], [step, *carried], values)
                step += 1
            return carried
        arithmetic = call_log.ARITHMETIC.get(kind.removeprefix("aten::").rstrip("_"))
        plain = [self.numbers.get(v.unique(), x) for v, x in zip(node.inputs(), args, strict=True)]
        if arithmetic and all(isinstance(x, _NUMBERS) for x in plain[:2]):
            return [arithmetic(*plain[: 3 if kind == "aten::div" else 2])]  # A sum's third is 1.
        result = _PYTHON[kind](*args) if kind in _PYTHON else _operation(node, args)
        return [result] if node.outputsSize() == 1 else result or []


def _constant_name(node: Any) -> str:
    return f"constant_{node.output().unique()}"


def _operation(node: Any, args: Sequence[Any]) -> Any:
    namespace, _, name = node.kind().partition("::")
    if node.schema() == "(no schema)":
        raise UnsupportedError(f"TorchScript with {node.kind()} cannot be rewritten.")
    schema = torch._C.parse_schema(node.schema())
    if name in _ON_LISTS and isinstance(args[0], list):
        return _ON_LISTS[name](*args)
    pairs = [(a, _as_declared(a, x)) for a, x in zip(schema.arguments, args, strict=True)]
    overloads = getattr(getattr(torch.ops, namespace), name)
    return getattr(overloads, schema.overload_name or "default")(
        *(x for a, x in pairs if not a.kwarg_only), **{a.name: x for a, x in pairs if a.kwarg_only}
    )


def _as_declared(argument: Any, value: Any) -> Any:
    if "ScalarType" in str(argument.real_type) and isinstance(value, int):
        return _DTYPE_BY_CODE.get(value, value)
    if str(argument.type) == "Tensor" and isinstance(value, _NUMBERS):
        is_whole = isinstance(value, int | torch.SymInt)
        return torch.scalar_tensor(value, dtype=torch.int64 if is_whole else torch.float32)
    return value
