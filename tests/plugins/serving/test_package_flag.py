from pathlib import Path

import pytest

import convpipe
from commands import convpipe as command
from convpipe import InputError
from convpipe.commands import pipelines
from onnx_models import saved


@pytest.mark.slow
def test_convert_publishes_both_packages_beside_the_model_and_a_new_name_replaces_the_old(bench):
    saved("my net.onnx", "(float[n,3] x) => (float[n,3] y)", "y = Softmax(x)")
    Path("config.json").write_text('{"model_type": "net"}')
    flags = ["--to", "onnx", "--package", "triton,ovms", "--classes", "a,b,c", "-o", "out"]
    done = command("convert", "my net.onnx", *flags)
    assert done.returncode == 0, done.stderr
    assert "Batching is on for 'my-net', up to 8 samples" in done.stderr
    for server, config in (("triton", "my-net/config.pbtxt"), ("ovms", "config.json")):
        folder = Path("out", server)
        assert (folder / config).is_file() and (folder / "my-net/1/model.onnx.json").is_file()
        served = (folder / "my-net/1/model.onnx").read_bytes()
        assert served == Path("out/model.onnx").read_bytes()
        loaded = bench.run("load", path=(folder / "my-net/1/model.onnx").absolute())
        assert loaded.companions == ("config.json",)

    # Triton would not start with an empty folder left over.
    convpipe.convert("my net.onnx", "onnx", package="triton", package_name="new", output="out")
    assert [folder.name for folder in Path("out/triton").iterdir()] == ["new"]


def test_the_conversion_waits_for_the_refusals_and_the_package_for_the_checks():
    stages = pipelines.convert("net.onnx", "openvino,onnx", {"package": "Triton"})["stages"]
    assert stages["openvino"]["needs"] == stages["onnx"]["needs"] == ["servable"]
    assert stages["triton"]["needs"] == ["check_openvino", "check_onnx"]


def test_optimize_packages_its_choice_and_its_classes_still_read_the_data():
    options = {"data": "data.csv", "classes": ["b", "a"], "package": ["triton"]}
    document = pipelines.job("optimize", ["net.onnx"], options, {})
    data, triton = (document["stages"][name]["with"] for name in ("data", "triton"))
    assert data["classes"] == triton["classes"] == ["b", "a"]
    assert (triton["models"], triton["dataset"]) == (["optimize"], "data")
    assert document["publish"] == {"model": "optimize", "triton": "triton"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"package": "tritn"}, "Did you mean 'triton'"),
        ({"package_name": "net"}, "--package-name needs --package"),
        ({"package": "ovms", "max_batch_size": 4}, "OVMS joins no requests"),
    ],
)
def test_a_mistake_in_the_options_is_named(options, message):
    with pytest.raises(InputError, match=message):
        convpipe.convert("net.onnx", **options)
