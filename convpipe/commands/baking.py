"""The stages that `--bake-preprocessing` adds to a command's pipeline."""

from dataclasses import dataclass
from typing import Any, Self

from convpipe.commands.options import FOR_CHECK, IMAGE_STEPS


@dataclass(frozen=True)
class Baking:
    """What a command was asked to bake."""

    is_wanted: bool
    steps: dict[str, Any]
    checking: dict[str, Any]

    @classmethod
    def taken_from(cls, given: dict[str, Any]) -> Self:
        """Removes from `given` the options that serve nothing else."""
        if not given.pop("bake_preprocessing", False):
            return cls(False, {}, {})
        steps = {name: given[name] for name in IMAGE_STEPS if name in given}
        for name in () if "data" in given else steps:
            del given[name]
        return cls(True, steps, {name: given[name] for name in FOR_CHECK if name in given})

    def add_to(
        self, document: dict[str, Any], *, reference: str, validate: bool = True
    ) -> dict[str, Any]:
        """Publish each model's baked form in its place, with a check against `reference`."""
        if not self.is_wanted:
            return document
        published, stages = document["publish"]["model"], dict(document["stages"])
        nodes = [published] if isinstance(published, str) else published
        for node in nodes:
            stages[f"baked_{node}"] = {"uses": "bake", "with": {"model": node, **self.steps}}
            if validate:
                pair = {"reference": reference, "candidate": f"baked_{node}", **self.checking}
                stages[f"check_baked_{node}"] = {"uses": "bake.validate", "with": pair}
        publish = {**document["publish"], "model": [f"baked_{node}" for node in nodes]}
        return {**document, "stages": stages, "publish": publish}

    def for_later_checks(self, checking: dict[str, Any]) -> dict[str, Any]:
        """Without the source's inputs, which a baked model does not take."""
        if not self.is_wanted:
            return checking
        return {name: checking[name] for name in ("tolerance", "validate") if name in checking}
