import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tokenizers
from PIL import Image

from commands import write
from convpipe import Decoding, OnnxGenerator
from convpipe.engine.cache import digests
from convpipe.engine.output.journal import OutputFolder
from convpipe.engine.output.layout import Proof, lay_out
from convpipe.registry.detection import detect
from convpipe.registry.plugins import Registry
from onnx_models import saved

CONFIG = {"model_type": "tiny", "id2label": {"0": "up", "1": "down"}}
NAMES = ("config.json", "tokenizer.json")


def publish(model, name="model"):
    delivery = lay_out(name, model, digests.of_folder(model.path))
    delivery.proofs = {delivery.target: Proof(evidence={"verdict": "passed"}, calls=None)}
    Path("out").mkdir(exist_ok=True)
    OutputFolder(Path("out"), []).deliver([delivery])
    return Path("out").absolute()


@pytest.fixture
def exported():
    """A folder as optimum leaves it."""
    write("exported/config.json", json.dumps(CONFIG))
    write("exported/notes.txt", "mine")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"[PAD]": 0, "a": 1, "b": 2}))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.save("exported/tokenizer.json")
    signature = "(int64[n,2] input_ids) => (float[n,2] logits)"
    return saved("exported/model.onnx", signature, "logits = Cast<to=1>(input_ids)").parent


def test_a_published_model_reads_text_and_classes_as_its_source_did_wherever_it_lies(
    bench, exported
):
    source = bench.run("load", path=exported)
    out = publish(bench.run("openvino.convert", model=source)).rename(Path("moved").absolute())
    shutil.rmtree(exported)
    data = write("texts.csv", "text,label\na b,up\nb a,down\n").absolute()
    for path in (out, out / "model.xml"):
        model = bench.run("load", path=path)
        assert model.companions == source.companions == NAMES
    samples = next(bench.run("dataset", path=data, model=model).batches(2))
    assert samples.tensors["input_ids"].tolist() == [[1, 2], [2, 1]]
    assert samples.labels.tolist() == [0, 1]
    assert bench.run("load", path=out, bare=True).companions == ()


def test_image_settings_are_found_above_a_repositorys_onnx_folder(bench):
    settings = {"do_normalize": False, "rescale_factor": 0.5}
    write("hub/config.json", json.dumps(CONFIG))
    write("hub/processor_config.json", json.dumps({"image_processor": settings}))
    for folder in ("hub/onnx", "images"):
        Path(folder).mkdir()
    Image.new("RGB", (4, 4), (8, 8, 8)).save("images/a.png")
    file = saved("hub/onnx/m.onnx", "(float[n,3,4,4] x) => (float[n,3,4,4] y)", "y = Relu(x)")
    data = bench.run("dataset", path=Path("images").absolute(), model=bench.run("load", path=file))
    np.testing.assert_allclose(next(data.batches(1)).tensors["x"], 4)


def test_the_evidence_decides_which_files_are_a_models_companions(bench, exported):
    out = publish(bench.run("load", path=exported))
    publish(bench.run("load", path=exported, bare=True), "bare")
    write(exported / "config.json", json.dumps({"model_type": "other"}))
    publish(bench.run("load", path=exported), "other")
    assert bench.run("load", path=out / "bare.onnx").companions == ()
    assert "other" in (bench.run("load", path=out / "other.onnx").path / "config.json").read_text()
    assert not bench.warnings


def test_a_companion_or_a_model_that_has_changed_is_not_trusted(bench, exported):
    out = publish(bench.run("load", path=exported))
    write(out / "tokenizer.json", "{}")
    assert bench.run("load", path=out).companions == ("config.json",)
    assert "left out: tokenizer.json" in bench.warnings[-1]
    saved(out / "model.onnx", "(float[2] x) => (float[2] y)", "y = Relu(x)")
    assert bench.run("load", path=out).companions == ()
    assert "is not the model" in bench.warnings[-1]


@pytest.mark.parametrize("name", ["../secret.json", "operations.so"])
def test_evidence_brings_in_no_library_and_no_file_from_another_folder(bench, exported, name):
    files = {name: digests.of_file(write(exported / name, "text"))}
    listed = {"folder": ".", "files": [name]}
    evidence = {"verdict": "passed", "files": files, "companions": listed}
    write(exported / "model.onnx.json", json.dumps(evidence))
    assert bench.run("load", path=exported / "model.onnx").companions == ()


def test_an_output_folder_stands_for_the_one_generator_in_it(bench, exported):
    write(exported / OnnxGenerator.entry, "{}")
    signature = bench.run("load", path=exported / "model.onnx").signature
    out = publish(OnnxGenerator(exported, signature=signature, companions=NAMES))
    assert detect(Registry(), out).arguments == {"path": out / "model-onnx"}


def test_any_changed_file_of_a_published_generator_is_named(bench, exported):
    signature = bench.run("load", path=exported / "model.onnx").signature
    Decoding(signature=signature, vocabulary=2).write(exported / OnnxGenerator.entry)
    folder = publish(OnnxGenerator.from_folder(exported)) / "model-onnx"
    Decoding(signature=signature, vocabulary=3).write(folder / OnnxGenerator.entry)
    saved(folder / "model.onnx", "(float[2] x) => (float[2] y)", "y = Relu(x)")
    bench.run("load", path=folder)
    assert "generator.json" in bench.warnings[-1] and "model.onnx" in bench.warnings[-1]
