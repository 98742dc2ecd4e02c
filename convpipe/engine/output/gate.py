"""Decide what may be published."""

from collections.abc import Mapping, Set

import networkx as nx

from convpipe.errors import CheckError
from convpipe.pipeline.dag import Pipeline, Publication
from convpipe.sdk.artifacts import Artifact, Model, Package, Verdict


def stages_after(pipeline: Pipeline, publication: Publication) -> set[str]:
    """The stages that use what is to be published. All of them must pass.

    A stage that only packages it is no judge of it.
    """
    onward: set[str] = {
        name
        for name in nx.descendants(pipeline.graph, publication.node)
        if not issubclass(pipeline.nodes[name].stage.returns, Package)
    }
    for cell in pipeline.cells:
        if cell.name == publication.cell:  # A shared stage answers to this cell's checks alone.
            onward &= set(cell.nodes)
    return onward


def vouching_verdicts(
    pipeline: Pipeline, node: str, onward: Set[str], passed: Mapping[str, Artifact]
) -> dict[str, Verdict]:
    """The checks that vouch for a node's model. Raises CheckError if it needs one and has none."""
    digest = passed[node].digest
    models = {name: model for name, model in passed.items() if isinstance(model, Model)}

    def is_circular(verdict: Verdict) -> bool:
        """Whether its reference is this very conversion, or something made from it."""
        derived = [
            name == node or name in onward or (model.converted and model.digest == digest)
            for name, model in models.items()
            if model.digest == verdict.reference
        ]
        return bool(derived) and all(derived)

    on_its_files = {
        name: verdict
        for name in pipeline.nodes
        if isinstance(verdict := passed.get(name), Verdict) and digest in verdict.judged
    }
    own = {name: verdict for name, verdict in on_its_files.items() if name in onward}
    if not all(map(is_circular, own.values())):
        return own
    # `optimize` may choose the model that it was given, which an earlier check has verified.
    if own and not all(map(is_circular, on_its_files.values())):
        return on_its_files
    if pipeline.allow_unverified:
        return {}
    if own:
        raise CheckError(
            "It was compared only with itself, or with a model made from it. Validate it with "
            "its source as the reference, or set 'allow_unverified: true'."
        )
    raise CheckError(
        "No check passed on its very files. Make it the candidate of a validate stage, "
        "or set 'allow_unverified: true'."
    )
