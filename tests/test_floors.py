"""The lowest versions in pyproject.toml. `make floors` tries them out."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


def required(extra):
    """With the core's requirements, and those of the extras that this one names."""
    found = {}
    for one in map(Requirement, [*PROJECT["dependencies"], *EXTRAS[extra]]):
        if one.name == PROJECT["name"]:
            for inner in one.extras:
                found |= required(inner)
        else:
            found[canonicalize_name(one.name)] = one.specifier
    return found


def test_telemetry_that_can_be_turned_off_is_required_with_openvino_and_nncf():
    senders = [needs for needs in map(required, EXTRAS) if needs.keys() & {"openvino", "nncf"}]
    assert senders
    for needs in senders:
        assert "2026.4.99" not in needs["openvino-telemetry"]


@pytest.mark.parametrize("extra", sorted(EXTRAS.keys() - {"dev"}))
def test_each_library_has_a_floor_that_the_tested_version_meets(extra):
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = (line.split("==") for line in lines if not line.startswith("#"))
    tested = {canonicalize_name(name): version for name, version in pins}
    for name, allowed in required(extra).items():
        assert any(bound.operator == ">=" for bound in allowed), name
        assert name not in tested or tested[name] in allowed, name
