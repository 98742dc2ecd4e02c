"""From two traces to what a diagnosis says of the layers."""

from dataclasses import replace

import numpy as np

from convpipe import Samples, Step, Trace, results
from convpipe_checks.diagnose import causes, operations, wrong_step
from convpipe_checks.diagnose.findings import LayerFindings
from convpipe_checks.diagnose.wrong_step import TraceComparison
from convpipe_checks.validate.options import INTEGERS

_RANKED = 10
_EXACT = 1e-5
_JUMP = 10
_ROUNDING = {"f32": 2e-6, "f16": 2e-3, "bf16": 1.6e-2}
"""What one layer may add by rounding alone."""


def examine(
    ours: Trace, theirs: Trace, limit: float, precision: str
) -> tuple[LayerFindings, list[Samples]]:
    """If a layer is wrong, also the inputs of its cut, with the right output as their label."""
    quantised = precision in INTEGERS
    right = _EXACT if quantised else max(limit / 3, _ROUNDING[precision])
    comparison = TraceComparison(ours.read(), theirs.read(), right, overall=quantised)
    first = None if quantised else comparison.first()
    # Rounding that has built up may be followed by a real fault.
    later, wider = first, right
    while later and not _jumps(later) and (wider := 3 * max(wider, later.after)) < 0.1:
        lenient = TraceComparison(ours.read(), theirs.read(), wider, overall=False)
        if (later := lenient.first()) and _jumps(later):
            comparison, first = lenient, later
    steps = {k: s for k, s in comparison.ours.step.items() if s.operation != "input"}
    seen = {step.layer: step for key, step in steps.items() if key in comparison.matches}
    by_name = sum(comparison.matches[step.key].by_name for step in seen.values())
    total = len({step.layer for step in steps.values()})
    rows = {name: _row(step, comparison.matches[step.key].error) for name, step in seen.items()}
    matched = results.MatchedLayers(by_name=by_name, by_value=len(seen) - by_name, of=total)
    found = LayerFindings(matched=matched, layers=list(rows.values()))
    if quantised:
        return replace(found, ranking=_ranking(comparison)), []
    found = replace(found, causes=tuple(causes.from_inside(comparison, first, precision)))
    if first and first.added and _jumps(first):
        added = results.AddedLayer(
            layer=first.added.layer, operation=kind(first.added), ahead_of=first.blamed.layer
        )
        return replace(found, added=added), []
    if first:
        others = (step.layer for step in first.steps if operations.kind(step) != "plumbing")
        suspect = results.WrongLayer(
            layer=first.blamed.layer,
            operation=kind(first.blamed),
            before=first.before,
            after=first.after,
            fused_with=[name for name in dict.fromkeys(others) if name != first.blamed.layer],
        )
        rows[suspect.layer] = _row(first.blamed, first.after)
        order = dict.fromkeys(step.layer for step in steps.values())
        found = replace(found, suspect=suspect, layers=[rows[n] for n in order if n in rows])
        feeds = {key: x[None] for key, x in comparison.feeds(first.counterpart).items()}
        wanted = comparison.in_their_layout(first.seen_at, first.counterpart)
        call = Samples(names=["cut"], tensors=feeds, labels=np.asarray(wanted)[None])
        return replace(found, cut=first.counterpart, jumps=_jumps(first)), [call]
    errors = [match.error for match in comparison.matches.values()]
    all_right = comparison.good.issuperset(steps)
    return replace(found, rounds=right > limit / 3 and all_right and max(errors) > limit / 3), []


def _jumps(found: wrong_step.WrongStep) -> bool:
    return found.after >= _JUMP * found.before


def kind(step: Step) -> str:
    return step.operation.partition(": ")[0]


def _row(step: Step, error: float) -> results.LayerError:
    return results.LayerError(layer=step.layer, operation=kind(step), error=error)


def _ranking(comparison: TraceComparison) -> list[results.RankedLayer]:
    """Independent errors add as squares."""
    rows: dict[str, results.RankedLayer] = {}
    for key, step in comparison.ours.step.items():
        if key in comparison.matches and comparison.ours.value[key].dtype.kind == "f":
            before, after = comparison.before(key), comparison.matches[key].error
            added = max(after**2 - before**2, 0) ** 0.5
            if added > (rows[step.layer].added if step.layer in rows else _EXACT):
                rows[step.layer] = results.RankedLayer(
                    layer=step.layer, operation=kind(step), before=before, after=after, added=added
                )
    return sorted(rows.values(), key=lambda row: -row.added)[:_RANKED]
