"""Installed plugins, each a module with the metadata that pip would write."""

import json
import os
from pathlib import Path

import pytest

from commands import convpipe, record_of, statuses, toy, write
from convpipe.registry import audit
from convpipe.registry.plugins import Registry

GOOD = """
from convpipe import *

@stage("NAME.make")
def make(ctx: Context, after: Files | None = None, size: int = 1) -> Files:
    return Files(ctx.out)

@hookimpl
def convpipe_stages():
    return [make]
"""


@pytest.fixture
def install(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()), prepend=os.pathsep)

    def install(name, code=GOOD, version="1.0"):
        write(f"site/{name}_plugin.py", code.replace("NAME", name))
        write(
            f"site/{name}.dist-info/METADATA",
            f"Metadata-Version: 2.1\nName: {name}-kit\nVersion: {version}",
        )
        write(f"site/{name}.dist-info/entry_points.txt", f"[convpipe]\n{name} = {name}_plugin")

    return install


def pipeline(**stages):
    return write("p.yaml", json.dumps(toy(**stages)))


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (
            "from convpipe",
            "print('noise'); import absent; from convpipe",
            "No module named 'absent'",
        ),
        ("convpipe_stages", "convpipe_stage", "Did you mean 'convpipe_stages'?"),
        ("@hookimpl", "", "lacks the decorator"),
        ("convpipe_stages()", "convpipe_stages(extra)", "extra"),
        ("[make]", "[make.function]", "which is not a Stage"),
        ("size: int", "size", "'size' has no type annotation"),
        ("size: int", "size: 'Missing'", "cannot be resolved"),
        ("size: int", "size: memoryview", "nothing that YAML can hold"),
        ("size: int", "size: list[int] | dict = 'big', other: int", "the default of 'size'"),
        ("Files | None", "Files | str", "must take artifacts alone"),
        ("-> Files", "-> str", "return annotation"),
        ('.make")', '.make", role="conver")', "Did you mean 'convert'?"),
        ("NAME.make", "validate", "is taken by the plugin 'checks'"),
    ],
)
def test_a_broken_plugin_is_named_and_stops_only_those_who_need_it(install, old, new, said):
    install("acme", GOOD.replace(old, new))
    record = record_of("run", pipeline(a=("toy.write", {})))
    assert "The plugin 'acme'" in record["warnings"][0] and said in record["warnings"][0]
    assert said in record_of("run", pipeline(a=("acme.make", {})), expect=2)["errors"][0]


def test_a_name_that_two_plugins_claim_is_not_guessed_at(install, monkeypatch):
    install("one", GOOD.replace("NAME", "same")), install("two", GOOD.replace("NAME", "same"))
    file = pipeline(a=("same.make", {}))
    assert "'one' and 'two'" in convpipe("check", file).stderr
    assert "is taken by the plugin 'one'" in convpipe("doctor").stdout
    monkeypatch.setenv("CONVPIPE_DISABLE_PLUGINS", "other, one-kit")
    assert convpipe("check", file).returncode == 0
    listed = {plugin["name"]: plugin for plugin in record_of("doctor")["plugins"]}
    assert (listed["one"]["enabled"], listed["two"]["enabled"], listed["two"]["version"]) == (
        False,
        True,
        "1.0",
    )


def test_a_detector_that_breaks_hides_no_other(install):
    install("acme", GOOD + "\n@hookimpl\ndef convpipe_detect(path):\n    return 1 / 0")
    error = record_of("inspect", write("m.xml", '<net version="11"></net>'), expect=2)
    assert error["stages"][1]["uses"] == "openvino.read"
    assert "ZeroDivisionError" in error["warnings"][0]


@pytest.mark.parametrize("upgrade", [{"version": "1.1"}, {"code": GOOD + "# mended"}])
def test_an_upgrade_reruns_its_own_stages_and_those_downstream(install, upgrade):
    install("acme"), install("other")
    file = pipeline(
        before=("other.make", {}),
        own=("acme.make", {"after": "before"}),
        after=("other.make", {"after": "own", "size": 2}),
        beside=("other.make", {"after": "before", "size": 3}),
    )
    record_of("run", file)
    install("acme", **upgrade)
    assert statuses(record_of("run", file)) == {
        "before": "cached",
        "own": "ran",
        "after": "ran",
        "beside": "cached",
    }


def test_the_built_in_stages_pass_the_same_audit():
    faults = [audit.fault_in_stage(stage, thorough=True) for stage in Registry().stages.values()]
    assert not any(faults)
