"""What the stages of `diagnose` hand to each other."""

from dataclasses import dataclass

from convpipe import Dataset, Files, results


class Findings(Files):
    """What one part of a diagnosis found."""

    mixes_samples: bool = False
    causes: tuple[results.Cause, ...] = ()
    differs: bool | None = None
    """None if the candidate could not answer."""
    cut_error: float = 0.0
    within_rounding: bool = False


@dataclass(frozen=True, kw_only=True)
class LayerFindings:
    matched: results.MatchedLayers
    layers: list[results.LayerError]
    causes: tuple[results.Cause, ...] = ()
    ranking: list[results.RankedLayer] | None = None
    added: results.AddedLayer | None = None
    rounds: bool = False
    """Whether every layer is within the rounding of its precision."""
    suspect: results.WrongLayer | None = None
    jumps: bool = False
    cut: str | None = None
    """The candidate's step for the suspect."""


class Layers(Dataset):
    """What the layers show. If one is wrong, the one sample is the call of its cut."""

    found: LayerFindings
