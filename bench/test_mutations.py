"""`compare` catches planted faults, and passes honest conversions."""

import pytest

from mutation import scoring
from mutation.cases import FOLDER, LIMITS, MODELS, SETS, cases_of


@pytest.mark.parametrize(("mode", "target"), [("no-data", 0.90), ("data", 0.98)])
@pytest.mark.parametrize("set_name", SETS)
def test_compare_catches_faults_and_passes_honest_candidates(set_name, mode, target, once, figures):
    cases = [c for model in MODELS for c in cases_of(FOLDER, set_name, model) if c.counts]
    outcomes = once(lambda: list(scoring.judge(FOLDER / set_name, cases, mode)))
    faults = [outcome for outcome in outcomes if outcome.case.fault]
    honest = [outcome for outcome in outcomes if not outcome.case.fault]
    caught, refused = scoring.share_refused(faults), scoring.share_refused(honest)
    summary = scoring.summary(outcomes)
    figures(
        faults=len(faults),
        caught=caught,
        honest=len(honest),
        refused=refused,
        details=f"\n{summary}",
    )
    assert len(faults) >= 100 and len(honest) >= 20
    assert {outcome.case.precision for outcome in faults} == set(LIMITS)
    assert caught >= target and refused <= 0.05, summary
