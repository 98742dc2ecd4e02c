"""What holds for every stage of a run."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A stage can see all of these, so all of them enter its cache key."""

    seed: int = 0
    deterministic: bool = False
    trust_code: bool = False
