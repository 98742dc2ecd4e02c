"""What the stages that store calls hand to each other."""

from convpipe import Artifact, results

MADE_UP = "made_up.calls.npz"
"""In the folder of what a reference answered: calls that may be published, by its own names."""
PRIVATE = "private.calls.npz"
"""Where there are none: one of the user's, only to measure the runtime's defaults with."""
FOR_MODEL = "model.calls.npz"


class MadeUpCalls(Artifact):
    """A folder with nothing but `MADE_UP`."""


class CandidateCalls(Artifact):
    """What a candidate answered. Its folder has `FOR_MODEL`, if there are calls to publish."""

    at_defaults: results.AtDefaults | None = None
