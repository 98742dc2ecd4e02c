"""Pair two models' inputs and outputs by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from convpipe import InputError, Model, Shape, Signature, TensorSpec, suggest


@dataclass(frozen=True, kw_only=True)
class Pairs:
    inputs: dict[str, str] = field(default_factory=dict)
    """The candidate's name for each input of the reference."""
    outputs: dict[str, str] = field(default_factory=dict)
    state: tuple[str, ...] = ()
    """The candidate's inputs that carry state which the reference keeps within itself."""
    narrowed: dict[str, Shape] = field(default_factory=dict)
    """The inputs for which the candidate takes fewer shapes than the reference."""
    fault: str | None = None
    conditions: tuple[str, ...] = ()
    """What the candidate demands of its inputs' sizes."""
    reordered: str | None = None
    """Says which tensors come in another order, if any do."""


def pair(reference: Signature, candidate: Signature, rename: Mapping[str, str]) -> Pairs:
    known = [spec.name for spec in (*reference.inputs, *reference.outputs)]
    for name in rename.keys() - known:
        raise InputError(f"The reference has no tensor '{name}' to rename. {suggest(name, known)}")
    inputs = _match(reference.inputs, candidate.inputs, rename)
    outputs = _match(reference.outputs, candidate.outputs, rename)
    spare_outputs = {spec.name for spec in candidate.outputs} - set(outputs.values())
    spare_inputs = [spec.name for spec in candidate.inputs if spec.name not in inputs.values()]
    state = tuple(name for name in spare_inputs if f"{name}_next" in spare_outputs)

    for side, wanted, offered, found in (
        ("input", reference.inputs, candidate.inputs, inputs),
        ("output", reference.outputs, candidate.outputs, outputs),
    ):
        if missing := [spec.name for spec in wanted if spec.name not in found]:
            has = ", ".join(spec.name for spec in offered) or "none"
            return Pairs(
                fault=f"The candidate has no {side} '{missing[0]}'. It has: {has}. "
                "If one of them is the same tensor, pair them with 'rename' (--rename)."
            )
    if extra := [name for name in spare_inputs if name not in state]:
        return Pairs(fault=f"The candidate needs an input '{extra[0]}' that the reference lacks.")

    narrowed, offers = {}, {spec.name: spec for spec in candidate.inputs}
    for spec in reference.inputs:
        other = offers[inputs[spec.name]]
        if not _fit(spec.shape, other.shape):
            return Pairs(fault=f"The reference takes {spec}, but the candidate takes {other}.")
        if (shape := _merge(spec.shape, other.shape)) is not None and shape != spec.shape:
            narrowed[spec.name] = shape
    reordered = _reordered("inputs", inputs, candidate.inputs, rename)
    reordered = reordered or _reordered("outputs", outputs, candidate.outputs, rename)
    return Pairs(
        inputs=inputs,
        outputs=outputs,
        state=state,
        narrowed=narrowed,
        conditions=tuple(map(str, candidate.conditions)),
        reordered=reordered,
    )


def _reordered(
    side: str, paired: Mapping[str, str], offered: Sequence[TensorSpec], rename: Mapping[str, str]
) -> str | None:
    """Two names that the user has exchanged are where the user knows them to be."""
    exchanged = {theirs for theirs in rename.values() if theirs in rename and theirs in paired}
    wanted = [name for name in paired.values() if name not in exchanged]
    found = [spec.name for spec in offered if spec.name in wanted]
    if found == wanted:
        return None
    return (
        f"The candidate's {side} are in another order: {', '.join(found)}, and not "
        f"{', '.join(wanted)}. A caller who goes by position gets wrong answers."
    )


def leftovers(
    reference: Signature, candidate: Signature, rename: Mapping[str, str]
) -> dict[str, str]:
    """Where just one input, or one output, is unpaired on each side, it can only be that pair."""
    found = {}
    for wanted, offered in (
        (reference.inputs, candidate.inputs),
        (reference.outputs, candidate.outputs),
    ):
        paired = _match(wanted, offered, rename)
        ours = [spec.name for spec in wanted if spec.name not in paired]
        theirs = [spec.name for spec in offered if spec.name not in paired.values()]
        if len(ours) == len(theirs) == 1:
            found[ours[0]] = theirs[0]
    return found


def inputs_like(first: Model, other: Model) -> dict[str, TensorSpec]:
    """The other model's input for each of the first one's."""
    ours, theirs = first.signature, other.signature
    found = _match(ours.inputs, theirs.inputs, leftovers(ours, theirs, {}))
    if not len(found) == len(ours.inputs) == len(theirs.inputs):
        sides = (", ".join(map(str, side.inputs)) for side in (ours, theirs))
        raise InputError("One model takes {}, and another {}. Run them apart.".format(*sides))
    specs = {spec.name: spec for spec in theirs.inputs}
    return {name: specs[own] for name, own in found.items()}


def output_like(first: Signature, other: Signature, name: str) -> str:
    """The other model's name for one of the first one's outputs."""
    found = _match(first.outputs, other.outputs, leftovers(first, other, {}))
    if name not in found:
        advice = suggest(name, (spec.name for spec in other.outputs))
        raise InputError(f"One of the models has no output '{name}'. {advice}")
    return found[name]


def narrow(specs: Sequence[TensorSpec], shapes: Mapping[str, Shape | None]) -> list[TensorSpec]:
    return [replace(spec, shape=_merge(spec.shape, shapes.get(spec.name))) for spec in specs]


def _match(
    wanted: Sequence[TensorSpec], offered: Sequence[TensorSpec], rename: Mapping[str, str]
) -> dict[str, str]:
    free, found = list(offered), {}
    for loose in (False, True):
        for spec in (spec for spec in wanted if spec.name not in found):
            ours = {rename[spec.name]} if spec.name in rename else _names(spec, loose)
            if match := next((other for other in free if ours & _names(other, loose)), None):
                found[spec.name] = free.pop(free.index(match)).name
    return {spec.name: found[spec.name] for spec in wanted if spec.name in found}


def _names(spec: TensorSpec, loose: bool) -> set[str]:
    names = [spec.name, *spec.aliases]
    return {*names, *(name.removesuffix(":0") for name in names)} if loose else {spec.name}


def _fit(a: Shape | None, b: Shape | None) -> bool:
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(None in (m, n) or m == n for m, n in zip(a, b, strict=True))


def _merge(a: Shape | None, b: Shape | None) -> Shape | None:
    if a is None or b is None:
        return b if a is None else a
    return tuple(n if m is None else m for m, n in zip(a, b, strict=True))
