"""ONNX for the operators that tf2onnx leaves as they are."""

from typing import Any

import onnx
import onnx.inliner
import onnx.parser

_DOMAIN = "tflite"
_LEFT_OVER = "TFL_"

# ONNX's own LSTM cannot clip the cell, as LiteRT's does. The gates are input, forget, cell, output.
_STEPS = """
    projected = MatMul(steps, w)
    gates_in = Add(projected, b)
    low = Neg(high)
    sizes = Shape(steps)
    first = Constant<value_int = 0>()
    count = Gather(sizes, first)
    always = Constant<value = bool {1}>()
    h_next, c_next, hs = Loop<body = step (
        int64 place, bool goes, float[?, ?] h0, float[?, ?] c0
    ) => (bool goes_on, float[?, ?] h1, float[?, ?] c1, float[?, ?] shown) {
        goes_on = Identity(goes)
        given = Gather(gates_in, place)
        fed_back = MatMul(h0, r)
        gates = Add(given, fed_back)
        i, f, g, o = Split<axis = 1%(parts)s>(gates)
        input_gate = Sigmoid(i)
        forget_gate = Sigmoid(f)
        update = Tanh(g)
        output_gate = Sigmoid(o)
        kept = Mul(forget_gate, c0)
        added = Mul(input_gate, update)
        cell = Add(kept, added)
        c1 = Clip(cell, low, high)
        squashed = Tanh(c1)
        hidden = Mul(output_gate, squashed)
        h1 = Clip(hidden, h_low, h_high)
        shown = Identity(h1)
    }>(count, always, h, c)
"""
_OPERANDS = "h, c, w, r, b, high, h_low, h_high"
_FUNCTIONS = {
    "Identity": "(x) => (y) { y = Identity(x) }",
    "RoundToInt16": """(x, step) => (y) {
        low = Constant<value_float = -32768.0>()
        high = Constant<value_float = 32767.0>()
        scaled = Div(x, step)
        rounded = Round(scaled)
        level = Clip(rounded, low, high)
        y = Mul(level, step)
    }""",
    "Lstm": f"""(x, {_OPERANDS}) => (y, h_next, c_next) {{
        steps = Transpose<perm = [1, 0, 2]>(x)
        {_STEPS}
        y = Transpose<perm = [1, 0, 2]>(hs)
    }}""",
    "TimeMajorLstm": f"""(steps, {_OPERANDS}) => (hs, h_next, c_next) {{
        {_STEPS}
    }}""",
    "GELU": """(x) => (y) {
        half = Constant<value_float = 0.5>()
        root_of_half = Constant<value_float = 0.70710678>()
        scaled = Mul(x, root_of_half)
        curve = Erf(scaled)
        halved = Mul(x, half)
        bent = Mul(halved, curve)
        y = Add(halved, bent)
    }""",
    "ApproximateGelu": """(x) => (y) {
        half = Constant<value_float = 0.5>()
        linear = Constant<value_float = 0.79788456>()
        cubic = Constant<value_float = 0.035677408>()
        square = Mul(x, x)
        growth = Mul(square, cubic)
        slope = Add(growth, linear)
        scaled = Mul(x, slope)
        curve = Tanh(scaled)
        halved = Mul(x, half)
        bent = Mul(halved, curve)
        y = Add(halved, bent)
    }""",
    "BROADCAST_ARGS": """(a, b) => (y) {
        wide_a = Cast<to = 7>(a)
        wide_b = Cast<to = 7>(b)
        like_a = ConstantOfShape(wide_a)
        both = Expand(like_a, wide_b)
        sizes = Shape(both)
        y = CastLike(sizes, a)
    }""",
    "DYNAMIC_UPDATE_SLICE": """(x, update, start) => (y) {
        whole = Shape(x)
        part = Shape(update)
        room = Sub(whole, part)
        asked = Cast<to = 7>(start)
        none = Sub(room, room)
        inside = Min(asked, room)
        before = Max(inside, none)
        after = Sub(room, before)
        pads = Concat<axis = 0>(before, after)
        placed = Pad(update, pads)
        ones = ConstantOfShape<value = float[1] {1}>(part)
        marks = Pad(ones, pads)
        is_new = Cast<to = 9>(marks)
        y = Where(is_new, placed, x)
    }""",
}


def fill_in(proto: Any, opset: int) -> tuple[Any, set[str]]:
    """The model with these operators written out, and the kinds of those that remain."""
    used, lacking = set(), set()
    for node in _nodes(proto.graph):
        if (kind := node.op_type.removeprefix(_LEFT_OVER)) in _FUNCTIONS and kind != node.op_type:
            if any(one.name == "approximate" and one.i for one in node.attribute):
                kind = "ApproximateGelu"
            node.op_type, node.domain = kind, _DOMAIN
            node.ClearField("attribute")
            used.add(kind)
        elif not onnx.defs.has(node.op_type, node.domain):
            lacking.add(kind)
    if not used:
        return proto, lacking
    head = f'<domain: "{_DOMAIN}", opset_import: ["" : {opset}]>'
    for kind in sorted(used):
        body = _FUNCTIONS[kind] % {"parts": ", num_outputs = 4" if opset >= 18 else ""}
        proto.functions.append(onnx.parser.parse_function(f"{head} {kind} {body}"))
    proto.opset_import.add(domain=_DOMAIN, version=1)
    proto = onnx.inliner.inline_local_functions(proto)
    proto.opset_import.pop()
    return proto, lacking


def _nodes(graph: Any) -> list[Any]:
    bodies = (one.g for node in graph.node for one in node.attribute if one.HasField("g"))
    return [*graph.node, *(node for body in bodies for node in _nodes(body))]
