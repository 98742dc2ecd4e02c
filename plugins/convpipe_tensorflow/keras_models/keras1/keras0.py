"""Spell an architecture of Keras 0.3 as Keras 1 did."""

from collections import Counter
from collections.abc import Mapping
from typing import Any


def respelled(options: Mapping[str, Any], counts: Counter[str] | None = None) -> dict[str, Any]:
    """There `name` was the class, and layers had no names of their own unless given one."""
    counts = Counter() if counts is None else counts
    kind = options["name"]
    parts = [respelled(part, counts) for part in options.get("layers", ())]
    if kind == "Sequential":
        return {"class_name": kind, "config": parts}
    stem = options.get("custom_name") or kind.lower()
    counts[stem] += 1
    is_own = stem != kind.lower() and counts[stem] == 1
    config = {key: value for key, value in options.items() if key != "custom_name"}
    config["name"] = stem if is_own else f"{stem}_{counts[stem]}"
    if parts:
        config["layers"] = parts
    if shape := config.pop("input_shape", None):
        # An Embedding gave the size of its table as its shape.
        sizes = [config.get("input_length")] if kind == "Embedding" else shape
        config["batch_input_shape"] = [None, *sizes]
    return {"class_name": kind, "config": config}
