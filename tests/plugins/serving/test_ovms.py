import json
import os
import re
from dataclasses import replace
from pathlib import Path

import jsonschema
import numpy as np
import openvino as ov
import pytest

from convpipe import CheckError, InputError
from onnx_models import VECTOR, saved


def load(bench, signature=VECTOR, body="y = Relu(x)", **weights):
    return bench.run("load", path=saved("model.onnx", signature, body, **weights))


def read(file):
    return json.loads(file.read_bytes())


@pytest.fixture
def package(bench):
    model = load(bench)
    ir = replace(bench.run("openvino.convert", model=model), settings={"threads": 2})
    return bench.run("package.ovms", models=[ir, model], name="net", classes=list("abcdefgh"))


def test_each_model_has_its_folder_and_the_device_and_settings_of_its_check(package):
    f32 = {"INFERENCE_PRECISION_HINT": "f32"}
    assert [item["config"] for item in read(package.path / "config.json")["model_config_list"]] == [
        {"name": name, "base_path": name, "target_device": "CPU", "plugin_config": settings}
        for name, settings in (
            ("net-openvino", {**f32, "INFERENCE_NUM_THREADS": 2}),
            ("net-onnx", f32),
        )
    ]
    assert list(package.models) == ["net-openvino/1/model.xml", "net-onnx/1/model.onnx"]
    assert all(ov.Core().read_model(package.path / entry) for entry in package.models)
    assert (package.path / "net-onnx/labels.txt").read_text().split() == list("abcdefgh")


@pytest.mark.skipif(
    "CONVPIPE_OVMS_SCHEMA" not in os.environ,
    reason="set CONVPIPE_OVMS_SCHEMA to src/schema.cpp of openvinotoolkit/model_server",
)
def test_the_config_meets_the_servers_own_schema(package):
    source = Path(os.environ["CONVPIPE_OVMS_SCHEMA"]).read_text()
    texts = {}
    definition = r'const std::string (\w+) = (.*?\)");'
    for name, parts in re.findall(definition, source, re.DOTALL):
        pieces = re.findall(r'R"\((.*?)\)"|\+\s*(\w+)\s*\+', parts, re.DOTALL)
        texts[name] = "".join(text or texts[other] for text, other in pieces)
    check = jsonschema.Draft4Validator(json.loads(texts["MODELS_CONFIG_SCHEMA"]))
    config = read(package.path / "config.json")
    check.validate(config)
    config["model_config_list"][0]["config"]["device"] = "CPU"
    assert not check.is_valid(config)


def test_a_tensor_with_several_names_is_offered_under_the_verified_one(bench):
    package = bench.run("package.ovms", models=[load(bench, body="a = Relu(x) y = Sum(a)")])
    offered = ov.Core().read_model(package.path / "model/1/model.onnx").output().any_name
    if offered == "y":
        pytest.skip("this OpenVINO gives the tensor only one name")
    mapping = read(package.path / "model/1/mapping_config.json")
    assert mapping == {"inputs": {}, "outputs": {offered: "y"}}


def test_an_onnx_file_that_openvino_answers_wrongly_is_refused(bench):
    model = load(bench, "(int64[n,8] x) => (int64[n,8] y)", "y = Div(x, d)", d=np.array(3))
    with pytest.raises(CheckError, match="there this one does not verify"):
        bench.run("package.ovms", models=[model])


def test_an_onnx_file_that_openvino_cannot_read_is_refused(bench):
    model = load(bench, "(float[n,2,2] x) => (float[n] y)", "y = Det(x)")
    with pytest.raises(InputError, match="does not load this one"):
        bench.run("package.ovms", models=[model])
