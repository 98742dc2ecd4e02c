"""`verify` proves an output folder wherever it has been moved."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import convpipe
from commands import convpipe as command
from converting import on_any_processor
from convpipe import InputError
from convpipe.files.evidence_file import checksum_of
from convpipe.files.json_values import plain
from convpipe.system import libraries
from convpipe_onnx import runtime as onnx_runtime
from convpipe_openvino import runtime as openvino_runtime
from onnx_models import VECTOR, saved

FILES = ["model.onnx", "model.xml", "model.bin"]
FILES += [f"model.{kind}.{end}" for kind in ("onnx", "xml") for end in ("json", "calls.npz")]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    weights = np.random.default_rng(0).normal(size=(8, 8))
    source = saved(folder / "m.onnx", VECTOR, "a = MatMul(x, w) y = Tanh(a)", w=weights)
    convpipe.convert(source, "onnx,openvino", output=folder / "out", cache=False)
    source.unlink()
    return folder / "out"


@pytest.fixture(autouse=True)
def moved(published, isolated):
    return shutil.copytree(published, Path("moved [1]"))


@pytest.fixture
def verify(bench, moved):
    return lambda path=moved: bench.run("verify", paths=[path.absolute()])


def flip_a_bit(file, share=0.5):
    content = bytearray(file.read_bytes())
    content[int(len(content) * share)] ^= 1
    file.write_bytes(content)


def rewrite_evidence(file, *, keep_checksum=True, without=(), **changes):
    evidence = {k: v for k, v in json.loads(file.read_text()).items() if k not in without} | changes
    if keep_checksum:
        evidence["checksum"] = checksum_of(evidence)
    file.write_text(json.dumps(evidence))


def test_the_command_passes_and_then_names_a_changed_file_and_leaves_nothing_behind(moved):
    done = command("verify", moved)
    assert done.returncode == 0 and done.stdout.count("same answers as its source") == 2
    flip_a_bit(moved / "model.bin")
    done = command("verify", moved / "model.xml")
    assert done.returncode == 1 and "model.bin is damaged" in done.stderr
    assert list(Path().iterdir()) == [moved]


@pytest.mark.parametrize("name", FILES)
def test_a_missing_file_is_named(name, verify, moved):
    (moved / name).unlink()
    shutil.rmtree(moved / ".convpipe")  # `cp out/* there` leaves it behind.
    verdict = verify()
    assert verdict.status == "failed" and f"{name} is missing" in verdict.message


@pytest.mark.parametrize("name", FILES)
def test_a_changed_bit_is_named(name, verify, moved):
    flip_a_bit(moved / name, 0.99 if name.endswith(".json") else 0.5)
    verdict = verify()
    assert verdict.status == "failed" and f"{name} is damaged" in verdict.message


def test_evidence_with_other_line_endings_is_still_the_same(verify, moved):
    file = moved / "model.onnx.json"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert verify().status == "passed"


@pytest.mark.parametrize("name", ["model.bin", "model.xml.json", "model.xml.calls.npz"])
def test_any_of_its_files_stands_for_a_model(name, verify, moved):
    assert [m.path for m in verify(moved / name).read_figures().models] == [f"{moved}/model.xml"]


def test_a_renamed_model_is_not_vouched_for_by_the_file_that_it_left(verify, moved):
    shutil.copyfile(moved / "model.onnx.json", moved / "other.onnx.json")
    (moved / "other.onnx").write_bytes(b"anything")
    assert verify(moved / "other.onnx").status == "failed"


def test_a_machine_that_computes_otherwise_fails(verify, monkeypatch):
    def open_model(*arguments):
        predict = real(*arguments)
        return lambda inputs: {name: 1.001 * y for name, y in predict(inputs).items()}

    real = onnx_runtime.open_model
    monkeypatch.setattr(onnx_runtime, "open_model", open_model)
    verdict = verify()
    assert [model.status for model in verdict.read_figures().models] == ["failed", "passed"]
    assert verdict.status == "failed" and "'y' is off by 0.001" in verdict.message


def test_a_folder_of_the_first_release_has_its_hashes_checked(verify, moved):
    for kind in ("onnx", "xml"):
        (moved / f"model.{kind}.calls.npz").unlink()
        new = ("calls", "checksum", "arithmetic")
        rewrite_evidence(moved / f"model.{kind}.json", without=new, keep_checksum=False)
    verdict = verify()
    assert verdict.status == "passed" and verdict.message.count("nothing to replay") == 2
    (moved / "model.xml.json").write_text("{")
    assert "model.xml.json is damaged" in verify().message


def test_a_model_that_was_never_checked_does_not_pass(verify, moved):
    rewrite_evidence(moved / "model.onnx.json", verdict="unverified")
    verdict = verify()
    assert verdict.status == "failed" and "published unverified" in verdict.message


def test_a_folder_without_a_model_is_an_error(verify):
    Path("empty").mkdir()
    with pytest.raises(InputError, match="holds no published model"):
        verify(Path("empty"))


def test_a_runtime_that_is_missing_stops_only_a_model_that_was_named(
    verify, moved, bench, monkeypatch
):
    monkeypatch.setattr(libraries, "installed", lambda module: not module.startswith("onnx"))
    assert verify().status == "passed"
    assert "convpipe[onnxruntime]" in on_any_processor(bench.warnings)[0]
    with pytest.raises(InputError, match=r"convpipe\[onnxruntime\]"):
        verify(moved / "model.onnx")


def test_a_loaded_model_has_the_settings_of_its_evidence(bench, moved):
    settings = {"INFERENCE_PRECISION_HINT": "bf16", "INFERENCE_NUM_THREADS": 1}
    evidence = moved / "model.xml.json"
    rewrite_evidence(evidence, settings=settings | {"CACHE_DIR": "here"}, arithmetic="bf16")
    model = bench.run("load", path=moved / "model.xml")
    assert (model.settings, model.precision) == (settings, "bf16")
    flip_a_bit(moved / "model.bin")  # Now it is another model, which gets no wider limit.
    assert bench.run("load", path=moved / "model.xml").precision == "f32"


def test_a_processor_that_defaults_to_bf16_gets_the_line_that_pins_f32(
    verify, moved, bench, monkeypatch
):
    def open_model(model, device, settings):
        predict = real(model, device, settings)
        error = 0.01 if settings["INFERENCE_PRECISION_HINT"] == "bf16" else 0
        return lambda inputs: {name: y + error for name, y in predict(inputs).items()}

    real = openvino_runtime.open_model
    monkeypatch.setattr(openvino_runtime, "open_model", open_model)
    monkeypatch.setattr(openvino_runtime, "default_precision", lambda *_: "bf16")
    assert verify().status == "passed"
    line = 'ov.compile_model("model.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})'
    assert "bf16" in bench.warnings[0] and bench.warnings[0].endswith(line)

    pair = (bench.run("load", path=moved / name) for name in ("model.onnx", "model.xml"))
    check = bench.run("validate", reference=next(pair), candidate=next(pair)).read_figures()
    assert check.at_defaults.error > 0.005 > check.error and bench.warnings[1].endswith(line)


def test_it_knows_the_precision_that_openvino_chooses_here(bench, moved):
    import openvino as ov

    model = bench.run("load", path=moved / "model.xml")
    chosen = ov.compile_model(model.file, "CPU").get_property("INFERENCE_PRECISION_HINT")
    assert openvino_runtime.default_precision(model, "CPU") == chosen.get_type_name()


def test_the_twins_that_a_mac_adds_to_an_archive_are_no_models(verify, moved):
    for name in FILES:
        (moved / f"._{name}").write_bytes(b"\0\5\26\7")
    assert [model.status for model in verify().read_figures().models] == ["passed"] * 2


def test_a_model_behind_a_link_is_checked_too_and_only_once(verify, moved):
    Path("models").mkdir()
    for name, target in {"a": moved, "b": moved, "up": Path()}.items():
        Path("models", name).symlink_to(target.absolute())
    flip_a_bit(moved / "model.bin")
    models = verify(Path("models")).read_figures().models
    assert [model.status for model in models] == ["passed", "failed"]


def test_a_file_in_a_folder_below_the_evidence_stands_for_its_model(verify, moved):
    (moved / "parts").mkdir()
    shutil.copyfile(moved / "model.bin", moved / "parts/w.bin")
    files = json.loads((moved / "model.xml.json").read_text())["files"]
    rewrite_evidence(moved / "model.xml.json", files=files | {"parts/w.bin": files["model.bin"]})
    [model] = verify(moved / "parts/w.bin").read_figures().models
    assert (model.path, model.status) == (f"{moved}/model.xml", "passed")


def test_a_file_that_keeps_only_the_order_of_its_tensors_is_replayed(verify, moved):
    import onnx

    file = moved / "model.onnx"
    onnx.save(onnx.compose.add_prefix(onnx.load(file), "other_"), file)
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    rewrite_evidence(moved / "model.onnx.json", files={file.name: digest})
    assert "same answers as its source" in verify(file).message


@pytest.mark.slow
def test_a_torchscript_file_is_loaded_with_a_stored_call_for_its_example(bench, verify):
    import torch

    torch.jit.trace(torch.nn.Tanh(), torch.ones(2, 3)).save("net.pt")
    model = bench.run("load", path=Path("net.pt").absolute(), inputs={"input": (None, 3)})
    traced = bench.run("torch.trace", model=model)
    calls = bench.run("validate", reference=model, candidate=traced).calls_for(traced)
    (folder := Path("other")).mkdir()
    files = {"net.pt": traced.file, "net.pt.calls.npz": calls}
    digests = {n: hashlib.sha256(file.read_bytes()).hexdigest() for n, file in files.items()}
    for name, file in files.items():
        shutil.copyfile(file, folder / name)
    rewrite_evidence(
        shutil.copyfile("moved [1]/model.onnx.json", folder / "net.pt.json"),
        type=traced.kind,
        signature=plain(traced.signature),
        files={"net.pt": digests.pop("net.pt")},
        calls=digests,
    )
    assert "same answers as its source" in verify(folder).message
