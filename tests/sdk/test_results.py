import json
import math
from dataclasses import replace
from pathlib import Path

import pytest

from convpipe import Verdict, results

V1 = json.loads((Path(__file__).parents[1] / "formats/v1/run.json").read_bytes())
STORED = {stage["uses"]: stage["result"] for stage in V1["stages"]}
CHECK = results.Check.from_json(STORED["validate"])


@pytest.mark.parametrize(
    ("uses", "kind"), [("validate", results.Check), ("bench", results.Benchmark)]
)
def test_a_result_is_written_with_the_released_keys_and_its_tag(uses, kind):
    figures = {k: v for k, v in STORED[uses].items() if k not in ("verdict", "message")}
    assert kind.from_json(figures).to_json() == {"result_kind": kind.kind, **figures}


def test_an_infinite_error_comes_back_from_strict_json():
    check = replace(CHECK, error=math.inf, may_be_rounding=(1,))
    figures = json.loads(json.dumps(check.to_json(), allow_nan=False))
    assert Verdict(Path(), status="failed", message="", figures=figures).read_figures() == check


@pytest.mark.parametrize("tag", [{}, {"result_kind": "search"}, {"result_kind": ["mine"]}])
def test_figures_without_a_tag_that_fits_them_are_no_result(tag):
    assert results.read({**STORED["validate"], **tag}) is None


def test_a_variant_that_was_never_built_has_empty_figures():
    lost = results.VariantOutcome(name="int8", outcome="refused", accuracy=None, latency=None)
    search = results.Search(metric="top1", max_drop=0, chosen="", variants=[lost], table=[])
    written = search.to_json()
    assert written["variants"][0]["accuracy"] == written["variants"][0]["latency"] == {}
    assert results.read(written) == search
