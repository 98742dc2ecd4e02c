"""What the stages of a generator's check hand to each other."""

import math
from dataclasses import dataclass

from convpipe import Artifact, results
from convpipe_checks.verify.records import CandidateCalls


@dataclass(frozen=True, kw_only=True)
class Turn:
    """One call of an episode."""

    episode: str
    number: int
    made_up: bool

    def __str__(self) -> str:
        return f"{self.episode}: {f'step {self.number}' if self.number else 'the first call'}"


class Transcript(Artifact):
    """Each turn's inputs and the reference's logits, as `N.npz`."""

    turns: tuple[Turn, ...]


@dataclass(frozen=True, kw_only=True)
class Difference:
    """How far one turn's logits are from the reference's."""

    turn: int
    error: float
    plain_error: float = math.inf
    """As for any model's output. `error` also leaves out what all of a row's logits share."""
    worst: results.WorstElement | None = None
    failure: str | None = None


class Replayed(CandidateCalls):
    """How a candidate did on a transcript."""

    differences: tuple[Difference, ...]


class Rounding(Artifact):
    """The largest error that rounding explains, by episode."""

    reach: dict[str, float]
