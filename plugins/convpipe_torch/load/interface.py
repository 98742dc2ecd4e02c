"""Work out a model's signature, by calling it."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import torch

from convpipe import (
    Context,
    InputError,
    Shape,
    Signature,
    SizeCondition,
    TensorSpec,
    check_switches,
    suggest,
)
from convpipe_torch import flat, operations
from convpipe_torch.flat import CallLayout, Flat
from convpipe_torch.load import examples, script_inputs
from convpipe_torch.load.builder import BuiltModel
from convpipe_torch.load.examples import Example, Parameters
from convpipe_torch.sizes import conditions, declared, scripts
from convpipe_torch.sizes.axes import Axes
from convpipe_torch.state import search
from convpipe_torch.state.attributes import Snapshot

_HOW = "Give its inputs with --input 'NAME[?,3,224,224]' or --example FILE.npz."
_BATCH_SIZES = 3


@dataclass(frozen=True)
class Hints:
    inputs: Mapping[str, Shape | None]
    outputs: Sequence[str]
    constants: Mapping[str, Any]
    example: Path | None


@dataclass(frozen=True)
class Interface:
    signature: Signature
    call: CallLayout
    example: tuple[Any, ...]
    """Each dynamic axis has a size of 2 or more, since an exporter takes 1 for a constant."""
    arithmetic: operations.Floats
    state: search.State | None


def find(ctx: Context, built: BuiltModel, hints: Hints, suited: Example | None = None) -> Interface:
    """`suited` is an example that the source's format provides."""
    parameters = examples.parameters_of(built.model)
    for name in (*hints.inputs, *hints.constants):
        parameters.check(name)
    if hints.constants and inspect.ismethod(built.model.forward):
        check_switches(built.model.forward, hints.constants)
    if built.program:
        suited = examples.from_program(built.program, parameters)
        _check_fixed_sizes(suited, hints)
    fresh = Snapshot(built.model)
    example, model, tensors = _first_taken(built, parameters, hints, suited, fresh)
    tensors, state = _with_state(model, tensors, _with_batch(tensors, example, hints, 1), fresh)
    if state:
        model = search.FromStart(model, fresh, state)
        ctx.note(state.note)
    shapes = _declared(model, tensors, example, {**(suited.shapes if suited else {})}, hints)
    if state:
        shapes = _fixed_by_state(ctx, model, tensors, shapes)
    inputs = _at_least_two(model, tensors, shapes)
    bounds = operations.table_rows(model, inputs)
    specs = tuple(
        TensorSpec(name=name, dtype=flat.dtype_of(x), shape=shapes[name], bounds=bounds.get(i))
        for i, (name, x) in enumerate(zip(tensors, inputs, strict=True))
    )
    if example.origin != "--input":
        taken = ", ".join(map(str, specs))
        ctx.note(f"Takes {taken}, going by {example.origin}. --input overrides this.")
    model.call = replace(model.call, outputs=_output_names(model, inputs, hints.outputs))
    outputs = _output_specs(model, inputs, specs)
    arithmetic = operations.arithmetic(Flat(built.model, model.call), inputs)
    needed = _conditions(built, model, Axes(inputs, specs), suited)
    signature = Signature(inputs=specs, outputs=outputs, conditions=needed)
    sizes = {spec.name: x.shape for spec, x in zip(specs, inputs, strict=True)}
    for condition in (c for c in needed if not c.holds_for(sizes)):
        raise InputError(
            f"The file holds only where {condition}. Give such sizes, or export it again."
        )
    return Interface(signature, model.call, inputs, arithmetic, state)


def _with_state(
    model: Flat, tensors: dict[str, Any], single: dict[str, Any] | None, fresh: Snapshot
) -> tuple[dict[str, Any], search.State | None]:
    """The model's state, and the example for it: one stream, unless the user asks for more."""
    if not search.is_touched(fresh):
        return tensors, None
    fresh.restore()
    example = single if single and _answer(model, list(single.values())) else tensors
    if state := search.find(model, list(example.values()), fresh):
        return example, state
    model.run(list(tensors.values()))
    return tensors, None


def _fixed_by_state(
    ctx: Context, model: Flat, tensors: Mapping[str, Any], shapes: Mapping[str, Shape]
) -> dict[str, Shape]:
    """The state has one shape, so a batch size that it shares cannot be dynamic."""
    if _answer(model, _grown(tensors, shapes, 1, only_batch=True)):
        return dict(shapes)
    ctx.note("The state fixes the batch size. --input gives another one, if the model takes it.")
    return {name: (*tensors[name].shape[:1], *shape[1:]) for name, shape in shapes.items()}


def _with_batch(
    tensors: Mapping[str, Any], example: Example, hints: Hints, size: int
) -> dict[str, Any] | None:
    """The example at another batch size, if its own was a guess."""
    if example.origin not in ("--input", "the first layer"):
        return None
    guessed = [n for n, x in tensors.items() if x.ndim and not (hints.inputs.get(n) or [None])[0]]
    resized = {name: flat.resized(tensors[name], {0: size}) for name in guessed}
    return {**tensors, **resized} if resized else None


def _check_fixed_sizes(own: Example, hints: Hints) -> None:
    for name, shape in own.shapes.items():
        asked = hints.inputs.get(name) or ()
        for axis, (old, new) in enumerate(zip(shape, asked, strict=False)):
            if old not in (None, new):
                raise InputError(
                    f"The file fixes axis {axis} of {name} at {old}, and --input cannot change "
                    "that. Export it again, with other inputs or with dynamic_shapes."
                )


def _conditions(
    built: BuiltModel, model: Flat, given: Axes, own: Example | None
) -> tuple[SizeCondition, ...]:
    """What a captured model's file asks of its sizes. Converters would drop that."""
    specs = given.specs
    if built.conditions is None and isinstance(built.model, torch.jit.ScriptModule):
        return tuple(conditions.translated(scripts.guards_of(model, built.model, given), given))
    if built.conditions is not None or not built.program or not own:
        return tuple(declared.named(built.conditions or (), specs))
    tensors = _call(own.arguments, examples.parameters_of(built.model), built)[1]
    in_file = [replace(spec, shape=own.shapes[spec.name]) for spec in specs]
    axes = Axes([tensors[spec.name] for spec in specs], in_file)
    return tuple(declared.of_program(model, built.program, axes))


def _candidates(
    built: BuiltModel, parameters: Parameters, hints: Hints, suited: Example | None
) -> Iterator[Example]:
    open_names = [name for name in parameters.required if name not in hints.constants]
    open_names = open_names or parameters.names[:1] or ["input"]
    shaped = {name: shape for name, shape in hints.inputs.items() if shape is not None}
    own = [suited] if suited else list(examples.from_lightning(built.model, parameters))
    if hints.example:
        yield from examples.from_file(hints.example, parameters, open_names)
    elif own or shaped:
        yield from (e for e in own if all(n.partition(".")[0] in e.arguments for n in hints.inputs))
        yield from examples.from_shapes(shaped) if shaped else ()
    else:
        if isinstance(built.model, torch.jit.ScriptModule):
            takes = partial(_takes, built, parameters, hints, Snapshot(built.model))
            yield from script_inputs.guessed(built.model, open_names, takes)
        if len(open_names) == 1:
            yield from examples.from_weights(built.model, open_names[0])


def _takes(
    built: BuiltModel,
    parameters: Parameters,
    hints: Hints,
    fresh: Snapshot,
    arguments: dict[str, Any],
) -> bool:
    call, tensors = _call({**arguments, **hints.constants}, parameters, built)
    answer = _answer(Flat(built.model, call), list(tensors.values()))
    fresh.restore()
    return answer is not None


def _calls(
    built: BuiltModel, parameters: Parameters, hints: Hints, suited: Example | None
) -> Iterator[tuple[Example, CallLayout, dict[str, Any]]]:
    """Each candidate. Then each at the batch sizes to which a model's buffers may tie it."""
    of_buffers = (size for buffer in built.model.buffers() for size in buffer.shape[:2] if size)
    for batch in (None, *list(dict.fromkeys([1, *of_buffers]))[:_BATCH_SIZES]):
        for example in _candidates(built, parameters, hints, suited):
            call, tensors = _call({**example.arguments, **hints.constants}, parameters, built)
            tensors = {n: _fitted(x, n, hints.inputs.get(n), example) for n, x in tensors.items()}
            if batch is None:
                yield example, call, tensors
            elif rebatched := _with_batch(tensors, example, hints, batch):
                yield example, call, rebatched


def _first_taken(
    built: BuiltModel, parameters: Parameters, hints: Hints, suited: Example | None, fresh: Snapshot
) -> tuple[Example, Flat, dict[str, Any]]:
    refusal = None
    for example, call, tensors in _calls(built, parameters, hints, suited):
        try:
            (model := Flat(built.model, call)).run(list(tensors.values()))
        except InputError:
            raise
        except Exception as error:
            fresh.restore()
            shown = ", ".join(f"{name}{list(x.shape)}" for name, x in tensors.items())
            cause = (str(error).strip().splitlines() or [repr(error)])[-1][:300]
            refusal = refusal or f"The model does not take {shown}, from {example.origin}: {cause}"
        else:
            return example, model, tensors
    takes = f"forward takes {', '.join(parameters.names) or 'tensors'}, of unknown shape."
    raise InputError(f"{refusal or takes}\n{_HOW}")


def _call(
    arguments: dict[str, Any], parameters: Parameters, built: BuiltModel
) -> tuple[CallLayout, dict[str, Any]]:
    if lacking := [name for name in parameters.required if name not in arguments]:
        advice = f"Give it with --input or --example, or fix it with --const {lacking[0]}=VALUE."
        raise InputError(f"forward also needs '{lacking[0]}'. {advice}")
    tensors: dict[str, Any] = {}
    order = [*(n for n in parameters.names if n in arguments), *arguments]
    laid = {name: flat.layout(arguments[name], name, tensors) for name in dict.fromkeys(order)}
    if built.program:
        keywords = built.program.call_spec.in_spec.child(1).context
        args = [laid.pop(name) for name in list(laid) if name not in keywords]
    else:
        args = _take_positional(laid, parameters)
    return CallLayout(list(tensors), args, laid), tensors


def _take_positional(laid: dict[str, Any], parameters: Parameters) -> list[Any]:
    """Remove the arguments that go by position, and return them in order."""
    more = [name for name in laid if name not in parameters.names] if parameters.rest else []
    if parameters.takes_keywords and (parameters.names or parameters.rest in more):
        more = [name for name in more if name == parameters.rest]
    leading = parameters.positional[: None if more else max(parameters.by_position_only, 1)]
    given = list(takewhile(laid.__contains__, leading))
    if more and given != leading:
        lacking = leading[len(given)]
        raise InputError(
            f"forward takes '{lacking}' before '{more[0]}'. "
            f"Give it with --input or --example, or fix it with --const {lacking}=VALUE."
        )
    args = [laid.pop(name) for name in given]
    for name in more:
        value = laid.pop(name)
        args += value if name == parameters.rest and isinstance(value, list) else [value]
    return args


def _fitted(tensor: Any, name: str, shape: Shape | None, example: Example) -> Any:
    if shape is not None and len(shape) != tensor.ndim:
        rank = f"{example.origin} gives it the shape {list(tensor.shape)}"
        raise InputError(f"--input gives '{name}' {len(shape)} axes, but {rank}.")
    return flat.resized(tensor, {axis: n for axis, n in enumerate(shape or ()) if n is not None})


def _declared(
    model: Flat, tensors: dict[str, Any], example: Example, known: dict[str, Shape], hints: Hints
) -> dict[str, Shape]:
    """As the user or the source declares them. Otherwise the batch axis alone is dynamic."""
    known |= {**example.shapes, **{n: s for n, s in hints.inputs.items() if s is not None}}
    shapes: dict[str, Shape] = {n: known.get(n, tuple(x.shape)) for n, x in tensors.items()}
    batch = next((len(x) for x in tensors.values() if x.ndim), 0)
    batched = [n for n, x in tensors.items() if n not in known and x.shape[:1] == (batch,)]
    wider = {**shapes, **{name: (None, *shapes[name][1:]) for name in batched}}
    if batch and batched and _answer(model, _grown(tensors, wider, 1, only_batch=True)):
        shapes = wider
    if example.origin == "the first layer":  # Nobody asked for the size that was guessed.
        ((name, x),) = tensors.items()
        free = range(2, x.ndim) if x.is_floating_point() else range(1, x.ndim)
        for axes in ([1] * (x.ndim == 3 and x.is_floating_point()), free):
            wider = {name: tuple(None if i in axes else n for i, n in enumerate(shapes[name]))}
            doubled = flat.resized(x, {axis: 2 * x.shape[axis] for axis in axes})
            shapes = wider if axes and _answer(model, [doubled]) else shapes
    return shapes


def _grown(
    tensors: Mapping[str, Any], shapes: Mapping[str, Shape], by: int, *, only_batch: bool = False
) -> list[Any]:
    """With a batch larger by one, and the other dynamic axes larger by `by` times their size."""
    return [
        flat.resized(
            x,
            {
                axis: x.shape[axis] * (1 + by) if axis else len(x) + 1
                for axis, size in enumerate(shapes[name])
                if size is None and x.numel() and not (axis and only_batch)
            },
        )
        for name, x in tensors.items()
    ]


def _doubled(tensors: Mapping[str, Any], shapes: Mapping[str, Shape]) -> list[Any]:
    """Every dynamic axis alike, since a recurrent state has its batch on the second."""
    return [
        flat.resized(x, {i: 2 * x.shape[i] for i, n in enumerate(shapes[name]) if n is None})
        for name, x in tensors.items()
    ]


def _at_least_two(
    model: Flat, tensors: Mapping[str, Any], shapes: Mapping[str, Shape]
) -> tuple[Any, ...]:
    larger = tuple(flat.at_least_two(x, shapes[name]) for name, x in tensors.items())
    unchanged = all(a is b for a, b in zip(larger, tensors.values(), strict=True))
    return larger if unchanged or _answer(model, larger) else tuple(tensors.values())


def _answer(model: Flat, inputs: Sequence[Any]) -> tuple[Any, ...] | None:
    try:
        return model.run(inputs)
    except Exception:
        return None


def _output_names(model: Flat, inputs: Sequence[Any], wanted: Sequence[str]) -> dict[str, str]:
    with torch.no_grad():
        places = list(model.answer(flat.clones(inputs)))
    if not places:
        raise InputError("The model returns no tensor. Check its `forward`.")
    names = {f"{p}_out" if p in model.call.inputs else p: p for p in places}
    for name in (name for name in wanted if name not in names):
        raise InputError(f"The model has no output '{name}'. {suggest(name, names)}")
    return {names[name]: name for name in wanted or names}


def _output_specs(
    model: Flat, inputs: Sequence[Any], specs: Sequence[TensorSpec]
) -> tuple[TensorSpec, ...]:
    """An axis is dynamic if it changes with the inputs' sizes or values."""
    shapes = {spec.name: spec.shape or () for spec in specs}
    named = dict(zip(shapes, inputs, strict=True))
    negated = [-x if x.is_floating_point() else x for x in inputs]
    answers = [model.run(inputs), _answer(model, negated)]
    answers.append(
        _answer(model, _grown(named, shapes, 1))
        or _answer(model, _doubled(named, shapes))
        or _answer(model, _grown(named, shapes, 1, only_batch=True))
    )
    found = []
    taken = (answer for answer in answers if answer)
    for name, seen in zip(model.call.outputs.values(), zip(*taken, strict=True), strict=True):
        axes = zip(*(y.shape for y in seen), strict=False)
        shape = tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in axes)
        one_rank = len({y.ndim for y in seen}) == 1
        dtype = flat.dtype_of(seen[0])
        found.append(TensorSpec(name=name, dtype=dtype, shape=shape if one_rank else None))
    return tuple(found)
