"""ONNX's own operator tests convert to IR that gives their answers, or are refused."""

from collections import Counter

from onnx_operators import cases, scoring


def test_onnx_operators_are_right_in_ir_and_never_wrong(once, figures):
    chosen = cases.sample(cases.collect()[0], count=150, seed=0)
    outcomes = once(lambda: list(scoring.judge(chosen, with_example=True)))
    counts = Counter(outcome.status for outcome in outcomes)
    figures(cases=len(chosen), **counts)
    assert [outcome for outcome in outcomes if outcome.status == "wrong"] == []
    assert counts["right"] >= 0.9 * len(chosen)
