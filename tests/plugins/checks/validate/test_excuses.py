"""A model that magnifies rounding: what is left out of its verdict, and what may not be."""

import numpy as np
import pytest

from convpipe import CheckError
from onnx_models import VECTOR, saved


@pytest.fixture
def source(bench):
    weights = np.random.default_rng(0).normal(size=(8, 8))
    return bench.run("load", path=saved("m.onnx", VECTOR, "a = MatMul(x, w) y = Sin(a)", w=weights))


def test_excused_calls_that_are_far_off_get_a_warning_with_their_error(bench, source):
    half = bench.run("convert", model=source, to="onnx", precision="f16")
    figures = bench.run("validate", reference=source, candidate=half).figures
    assert figures["noisy_error"] > 0.1
    assert f"differ by up to {figures['noisy_error']:.2g}" in bench.warnings[-1]


def test_within_a_stated_range_a_lower_precision_is_never_excused(bench, source):
    options = {"model": source, "to": "onnx", "precision": "f16"}
    with pytest.raises(CheckError, match="is off by"):
        bench.run("convert", **options, ranges="x=0:255")
    assert bench.run("convert", **options, ranges="x=0:1").precision == "f16"
