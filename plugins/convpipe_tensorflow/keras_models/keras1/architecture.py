"""A Keras 1 architecture as a tree of layers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

MODELS = ("Sequential", "Model")


@dataclass(eq=False)
class OldLayer:
    """A layer or a model, in Keras 1's words."""

    kind: str
    name: str
    options: dict[str, Any]
    parts: list["OldLayer"] = field(default_factory=list)
    """A model's layers, the branches of a Merge that starts a Sequential, or a wrapped layer."""
    calls: list[Any] = field(default_factory=list)
    """In a Model: for each call of it, the layer, call and output that each input comes from."""
    weights: list[Any] = field(default_factory=list)

    def leaves(self) -> Iterator["OldLayer"]:
        """The layers that own weights or could. A shared one comes more than once."""
        if not self.parts or self.kind == "Bidirectional":
            yield self
        else:
            for part in self.parts:
                yield from part.leaves()


def parse(entry: Mapping[str, Any], named: dict[str, OldLayer] | None = None) -> OldLayer:
    """`named` holds the layers so far, since a Sequential's branches share layers by name."""
    kind, options = entry["class_name"], entry["config"]
    named = {} if named is None else named
    if kind == "Sequential":
        parts = [_shared(part, named) for part in options]
        return OldLayer(kind, entry.get("name") or f"{parts[-1].name}_sequential", {}, parts)
    layer = OldLayer(kind, entry.get("name") or options["name"], options)
    if kind == "Model":
        for part in options["layers"]:
            layer.parts.append(parse(part))
            layer.parts[-1].calls = part["inbound_nodes"]
    elif kind == "Merge":
        layer.parts = [parse(branch, named) for branch in options.get("layers", ())]
    elif kind in ("TimeDistributed", "Bidirectional"):
        layer.parts = [parse(options["layer"])]
    return layer


def _shared(entry: Mapping[str, Any], named: dict[str, OldLayer]) -> OldLayer:
    if entry["class_name"] in MODELS:
        return parse(entry)
    layer = parse(entry, named)
    return named.setdefault(layer.name, layer)
