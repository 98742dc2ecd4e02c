"""Replace sequences with plain tensors, also where a Loop carries them or an If gives them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import onnx_ir as ir

from convpipe_onnx.rewrites import editing
from convpipe_onnx.rewrites.editing import INT64, Node, Value, attribute, constant, inputs, op, rank
from convpipe_onnx.rewrites.repairs.sequence_forms import (
    MAX_RANK,
    Form,
    Listed,
    Packed,
    Split,
    known_rank,
)

OPERATORS = (
    *("SequenceEmpty", "SequenceConstruct", "SplitToSequence", "SequenceInsert", "SequenceErase"),
    *("SequenceAt", "SequenceLength", "ConcatFromSequence"),
)
_Forms: TypeAlias = dict[Value, Form]


def as_tensors(graph: Any) -> None:
    _lower(graph, {})


def _lower(graph: Any, forms: _Forms) -> None:
    for node in list(graph):
        if node.op_type == "Loop":
            _lower_loop(node, forms)
        elif node.op_type == "If":
            _lower_if(node, forms)
        elif form := _made(node, forms):
            forms[node.outputs[0]] = _placed(form, node)
            graph.remove(node)
        elif node.op_type in OPERATORS:
            editing.replace(node, [_read(node, forms[node.inputs[0]])])
        else:
            for body in editing.bodies(node):
                _lower(body, forms)


def _made(node: Node, forms: _Forms) -> Form | None:
    """The sequence that this node makes, if it makes one."""
    first, second, third = inputs(node, 3)
    match node.op_type:
        case "SequenceEmpty":
            return Listed((), ir.DataType(attribute(node, "dtype", editing.FLOAT)))
        case "SequenceConstruct":
            return Listed(tuple(node.inputs), first.dtype)
        case "SplitToSequence":
            keeps_axis = second is not None or bool(attribute(node, "keepdims", 1))
            return Split(first, attribute(node, "axis", 0), second, keeps_axis)
        case "SequenceInsert":
            return _inserted(forms[first], second, third)
        case "SequenceErase":
            return _erased(forms[first], op.Identity(-1) if second is None else second, first.dtype)
        case "Identity":
            return forms.get(first)
    return None


def _inserted(form: Form, item: Value, position: Value | None) -> Form:
    if isinstance(form, Listed) and (position is None or constant(position) is not None):
        items = list(form.items)
        items.insert(len(items) if position is None else constant(position).item(), item)
        return replace(form, items=tuple(items))
    added = Listed((item,), item.dtype).packed()
    if position is None:
        return form.packed().followed_by(added)
    return form.packed().spliced(position, 0, added)


def _erased(form: Form, position: Value, dtype: Any) -> Form:
    if isinstance(form, Listed) and constant(position) is not None:
        items = list(form.items)
        del items[constant(position).item()]
        return replace(form, items=tuple(items))
    return form.packed().spliced(position, 1, Listed((), dtype).packed())


def _read(node: Node, form: Form) -> Value:
    if node.op_type == "SequenceLength":
        return form.length()
    is_new_axis = bool(attribute(node, "new_axis"))
    if isinstance(form, Packed) and (axes := rank(node.outputs[0])) is not None:
        form = replace(form, item_rank=axes - is_new_axis)
    if node.op_type == "SequenceAt":
        return form.at(node.inputs[1])
    return form.joined(attribute(node, "axis"), is_new_axis=is_new_axis)


def _lower_loop(loop: Node, forms: _Forms) -> None:
    body, starts = attribute(loop, "body"), loop.inputs[2:]
    packed = {n: forms[start].packed() for n, start in enumerate(starts) if start in forms}
    parameters = list(body.inputs)
    for place, start in packed.items():
        given = parameters[2 + place]
        values = ir.val(f"{given.name}/values", starts[place].dtype, [None])
        shapes = ir.val(f"{given.name}/shapes", INT64, [None, MAX_RANK])
        forms[given] = Packed(values, shapes, _item_rank(given, start))
    _lower(body, forms)
    if packed:
        body.inputs.clear()
        body.inputs.extend(_unpacked(parameters, forms))
        ends = _give_packed(body, forms)
        _rebuild(loop, _unpacked(loop.inputs, forms), {n - 1: f for n, f in ends.items()}, forms)


def _item_rank(sequence: Value, start: Packed) -> int | None:
    """That of the items it starts with, or else of one that is put into it."""
    added = (user.inputs[1] for user in sequence.consumers() if user.op_type == "SequenceInsert")
    ranks = (start.item_rank, *map(rank, added))
    return next((axes for axes in ranks if axes is not None), None)


def _lower_if(node: Node, forms: _Forms) -> None:
    for branch in editing.bodies(node):
        _lower(branch, forms)
    one, other = (_give_packed(branch, forms) for branch in editing.bodies(node))
    if one:
        ends = {n: replace(form, item_rank=known_rank(form, other[n])) for n, form in one.items()}
        _rebuild(node, node.inputs, ends, forms)


def _unpacked(values: Sequence[Value], forms: _Forms) -> list[Value]:
    """With two tensors in the place of each sequence."""
    tensors = []
    for value in values:
        if value in forms:
            form = forms[value].packed()
            tensors += [form.values, form.shapes]
        else:
            tensors.append(value)
    return tensors


def _give_packed(body: Any, forms: _Forms) -> dict[int, Packed]:
    """Make a body give two tensors for each sequence. Returns those by their former places."""
    ends = {n: forms[value].packed() for n, value in enumerate(body.outputs) if value in forms}
    for place, form in reversed(ends.items()):
        values, shapes = op.Identity(form.values), op.Identity(form.shapes)
        body.extend(editing.loose_nodes([values, shapes]))
        body.outputs[place] = values
        body.outputs.insert(place + 1, shapes)
    return ends


def _rebuild(node: Node, given: Sequence[Value], ends: dict[int, Packed], forms: _Forms) -> None:
    count = len(node.outputs) + len(ends)
    rebuilt = ir.node(node.op_type, given, dict(node.attributes), num_outputs=count)
    node.graph.insert_before(node, editing.loose_nodes(rebuilt.outputs))
    results = iter(rebuilt.outputs)
    for place, old in enumerate(node.outputs):
        new = next(results)
        if place in ends:
            forms[old] = Packed(new, next(results), ends[place].item_rank)
        else:
            new.name, new.type, new.shape = old.name, old.type, old.shape
            old.replace_all_uses_with(new, replace_graph_outputs=True)
    node.graph.remove(node)


def _placed(form: Form, node: Node) -> Form:
    """Its tensors must be made here, and not in whichever body first reads them."""
    if isinstance(form, Packed):
        node.graph.insert_before(node, editing.loose_nodes([form.values, form.shapes]))
    return form
