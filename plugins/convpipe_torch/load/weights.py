"""Find the weights in a checkpoint, and give them to a model."""

import re
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch

from convpipe import InputError, suggest
from convpipe_torch import flat
from convpipe_torch.load import observers

_WRAPPERS = ("module", "_orig_mod")
_USUAL_KEYS = ("state_dict", "model", "model_state_dict", "model_state", "net", "network")
_FOR_TRAINING = re.compile(
    r"optim|sched|scaler|loss|criteri|metric|callback|loops|hyper_param|discrim|critic|teacher"
    r"|(^|[._])(opt|ema|swa|disc|aux|(net_?)?d)([._\d]|$)",
    re.IGNORECASE,
)
"""The keys under which a training script saves what only training needs."""
_LOSS = re.compile(r"(\w+_)?(loss(es)?|criterion)(_\w+)?\.")


@dataclass
class LoadReport:
    loaded: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    unexpected: list[str] = field(default_factory=list)
    misshapen: dict[str, str] = field(default_factory=dict)

    def faults(self) -> list[str]:
        shapes = [f"{name} ({text})" for name, text in self.misshapen.items()]
        groups = {"Missing": self.missing, "Unexpected": self.unexpected, "Misshapen": shapes}
        return [f"{title}: {_some(names)}" for title, names in groups.items() if names]


def find(
    checkpoint: Any, model: Any, key: str | None, notes: list[str], partial: bool
) -> Mapping[str, Any]:
    places = dict(_places(checkpoint, ""))
    if key is not None:
        if key not in places:
            known = filter(None, places)
            raise InputError(f"The checkpoint has no weights under '{key}'. {suggest(key, known)}")
        return places[key]
    if not places:
        raise InputError("The checkpoint holds no named tensors. Save the model's state_dict().")
    own = {_plain(name) for name in model.state_dict()}
    fits = {place: len(own & set(map(_plain, held))) for place, held in places.items()}
    best = [place for place in places if fits[place] == max(fits.values())]
    usual = [place for place in (*_USUAL_KEYS, "") if place in best]
    if len(best) > 1 and not usual:
        flags = "".join(f"\n  --weights-key {place}" for place in best)
        raise InputError(f"The checkpoint holds several sets of weights. Choose one:{flags}")
    chosen = (usual or best)[0]
    beside = [p for p in places if p not in best and _is_a_part(p, places[p], chosen)]
    if beside and fits[chosen] and not partial:
        held = [f"{p}.{name}".lstrip(".") for p in beside for name in _weights_in(places[p])]
        raise InputError(
            f"The checkpoint holds trained weights that the model has no place for: {_some(held)}."
            f"\nGive --model-class a model with all the parts, or take this one alone with "
            f"--weights-key {chosen}."
        )
    if chosen:
        others = [place for place in best if place != chosen and fits[place]]
        also = f" {_some(others)} would fit too." if others else ""
        notes.append(f"Took the weights under '{chosen}'.{also} --weights-key overrides this.")
    return places[chosen]


def _is_a_part(place: str, held: Mapping[str, Any], chosen: str) -> bool:
    """Whether it may be another part of the same model, such as a head that was saved apart."""
    within = not chosen or place.startswith(f"{chosen}.")  # Loading reports those.
    return not within and not _FOR_TRAINING.search(place) and bool(_weights_in(held))


def _weights_in(held: Mapping[str, Any]) -> list[str]:
    names = (str(name) for name, value in held.items() if torch.is_tensor(value))
    return [name for name in names if name.rpartition(".")[2] in ("weight", "bias")]


def give(model: Any, saved: Mapping[str, Any], notes: list[str]) -> LoadReport:
    """Load whatever fits, and say what did not."""
    own = model.state_dict(keep_vars=True)
    renamed = _renamed(saved, list(own), notes)
    result, fitting = LoadReport(), OrderedDict[str, Any]()
    resizing = observers.resizing_tensors(model)
    for name, value in renamed.items():
        target = own.get(name)
        comparable = torch.is_tensor(value) and torch.is_tensor(target) and name not in resizing
        if comparable and not torch.nn.parameter.is_lazy(target) and value.shape != target.shape:
            shapes = f"{list(value.shape)} in the file, {list(target.shape)} in the model"
            result.misshapen[name] = shapes
        elif comparable and target.is_floating_point() and not _holds_reals(value, target):
            kinds = f"{flat.dtype_of(value)} in the file, {flat.dtype_of(target)} in the model"
            result.misshapen[name] = kinds
        else:
            fitting[name] = value
    _check_ties(fitting, own)
    # Layers read their version here, to upgrade the weights of an older torch.
    versions = {_plain(n): v for n, v in getattr(saved, "_metadata", {}).items()}
    vars(fitting)["_metadata"] = {n: versions.get(_plain(n), v) for n, v in own._metadata.items()}
    try:
        outcome = model.load_state_dict(fitting, strict=False)
    except RuntimeError as error:
        cause = " ".join(str(error).split())[:400]
        advice = "Save plain tensors, as the model's state_dict() gives them."
        raise InputError(f"The checkpoint's weights cannot be loaded. {cause}\n{advice}") from error
    result.unexpected = list(outcome.unexpected_keys)
    result.loaded = [name for name in fitting if name not in result.unexpected]
    if spare := [name for name in result.unexpected if _is_spare(name, fitting.get(name), model)]:
        notes.append(f"Left out what only training needs, or the model computes: {_some(spare)}.")
        result.unexpected = [name for name in result.unexpected if name not in spare]
    tied = {id(own[name]) for name in result.loaded if name in own}
    result.missing = [
        name
        for name in outcome.missing_keys
        if name not in result.misshapen
        and id(own.get(name)) not in tied
        and not name.endswith("num_batches_tracked")
    ]
    return result


def _is_spare(name: str, value: Any, model: Any) -> bool:
    """A loss's class weights, or a buffer that the model no longer saves and has the same."""
    if not torch.is_tensor(value):
        return False
    if (buffer := dict(model.named_buffers()).get(name)) is not None:
        return bool(buffer.dtype == value.dtype and torch.equal(buffer, value))
    return bool(_LOSS.match(name)) and name.partition(".")[0] not in model._modules


def _holds_reals(value: Any, target: Any) -> bool:
    """torch would cast quantised weights without their scales. A mask may be of any type."""
    is_weight = isinstance(target, torch.nn.Parameter)
    return bool(value.is_floating_point() or not (is_weight or value.is_complex()))


def _check_ties(saved: Mapping[str, Any], own: Mapping[str, Any]) -> None:
    """Of two values for one tensor, torch keeps the last without a word."""
    first: dict[int, str] = {}
    for name in (name for name in saved if torch.is_tensor(own.get(name))):
        other = first.setdefault(id(own[name]), name)
        if other != name and not torch.equal(saved[name], saved[other]):
            raise InputError(
                f"The model ties {name} to {other}, but the checkpoint holds different values "
                "for them. Check --model-class and --hparams."
            )


def unwrapped(model: Any) -> Any:
    """The plain single model within DataParallel, DDP and torch.compile, at any depth."""
    parallel = (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)
    while isinstance(model, parallel) or "_orig_mod" in model._modules:
        model = model.module if isinstance(model, parallel) else model._orig_mod
    for name, child in model.named_children():
        if (plain := unwrapped(child)) is not child:
            setattr(model, name, plain)
    return model


def _places(value: Any, place: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Each mapping of names to tensors, under its dotted key."""
    if isinstance(value, torch.nn.Module):
        value = value.state_dict()
    elif isinstance(value, list | tuple) and not place:
        value = {str(index): part for index, part in enumerate(value) if isinstance(part, Mapping)}
    if not isinstance(value, Mapping) or place.count(".") > 2:
        return
    if any(isinstance(name, str) and torch.is_tensor(item) for name, item in value.items()):
        yield place, value
    for name, item in value.items():
        if isinstance(name, str):
            yield from _places(item, f"{place}.{name}" if place else name)


def _renamed(saved: Mapping[str, Any], own: list[str], notes: list[str]) -> dict[str, Any]:
    """The saved values under the model's names. The model may have a `module` of its own."""
    by_plain = {_plain(name): name for name in own}
    plain = {name: _plain(name) for name in saved}
    if not by_plain.keys() & plain.values() and (prefix := _prefix(set(plain.values()), by_plain)):
        notes.append(f"The model's weights lie under the prefix '{prefix}'.")
        plain = {name: short.removeprefix(prefix) for name, short in plain.items()}
    renamed = {name: value for name, value in saved.items() if name in own}
    stripped = False
    for name in (name for name in saved if name not in own):
        target = by_plain.get(plain[name], plain[name])
        stripped |= target in own and _plain(name) != name
        renamed[name if target in renamed else target] = saved[name]
    if stripped:
        notes.append("Removed what DataParallel, DDP or torch.compile added to the keys.")
    return renamed


def _prefix(saved: set[str], own: Mapping[str, str]) -> str | None:
    """The attribute under which a wrapper, such as a LightningModule, kept the whole model."""
    first = next(iter(own), "")
    starts = (name.removesuffix(first) for name in saved if name.endswith(f".{first}"))
    whole = [start for start in starts if all(start + name in saved for name in own)]
    return whole[0] if len(whole) == 1 else None


def _plain(name: Any) -> str:
    return ".".join(part for part in str(name).split(".") if part not in _WRAPPERS)


def _some(names: list[str]) -> str:
    return ", ".join(names[:20]) + (f" and {len(names) - 20} more" if names[20:] else "")
