"""The example pipelines, run by the real command on real models."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import openvino as ov
import pytest

from commands import stage_of, statuses, warm_record_of, write
from graphs import dense, saving, tf

pytestmark = pytest.mark.slow

SABOTAGE = """
import numpy as np
from dataclasses import replace
from convpipe import Context, OpenVINOModel, hookimpl, stage

@stage("sabotage")
def sabotage(ctx: Context, model: OpenVINOModel, how: str) -> OpenVINOModel:
    text, values = model.file.read_text(), np.fromfile(model.path / "model.bin", "float32")
    if how == "swap":
        text = text.replace('"left"', '"?"').replace('"right"', '"left"').replace('"?"', '"right"')
    else:
        values[1] = np.nan if how == "nan" else values[1] * 1.01
    (ctx.out / "model.xml").write_text(text)
    values.tofile(ctx.out / "model.bin")
    return replace(model, path=ctx.out)

@hookimpl
def convpipe_stages():
    return [sabotage]
"""


def plain_openvino():
    return ov.Core().compile_model("out/model.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})


def assert_matches_expected(folder):
    answers = plain_openvino()(dict(np.load(folder / "inputs.npz")))
    for name, want in np.load(folder / "expected.npz").items():
        np.testing.assert_allclose(answers[name], want, atol=1e-4 * max(1, np.abs(want).max()))


def test_the_demo_trains_converts_and_verifies(root):
    record = warm_record_of("run", root / "pipelines/demo/digits.yaml", "-o", "out")
    digits = np.load("out/checkpoint/held_out.npz")
    accuracy = (plain_openvino()(digits["images"])[0].argmax(1) == digits["labels"]).mean()
    assert accuracy == stage_of(record, "train")["result"]["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("pipeline", "name", "params"),
    [
        (
            "frozen_graph",
            "fsrcnn_frozen",
            ["graph=FSRCNN_x2.pb", "inputs=IteratorGetNext", "outputs=NCHW_output"],
        ),
        (
            "metagraph",
            "srcnn_meta_v1ckpt",
            ["meta=SRCNN.model-2550000.meta", "inputs=images", "outputs=add_2"],
        ),
        (
            "metagraph",
            "phasenet_meta",
            [
                "meta=model_95.ckpt.meta",
                "inputs=X",
                "outputs=preds/Reshape_1",
                "constants={is_training: false, drop_rate: 0}",
            ],
        ),
    ],
)
def test_the_loading_modes_on_real_models(root, corpus, pipeline, name, params):
    params = [params[0].replace("=", f"={corpus / name}/"), *params[1:]]
    warm_record_of(
        "run", root / f"pipelines/{pipeline}.yaml", "-o", "out", *(f"--set={p}" for p in params)
    )
    assert_matches_expected(corpus / name)


def test_mnist_keeps_its_accuracy_and_reruns_only_what_changed(root, shared):
    folder = shutil.copytree(
        shared / "corpus/mnist_graphdef_ckpt", Path("mnist"), copy_function=shutil.copyfile
    )

    def run(expect=0):
        pipeline = root / "pipelines/graphdef_checkpoint.yaml"
        return warm_record_of("run", pipeline, "--set", "folder=mnist", "-o", "out", expect=expect)

    def ran(record):
        return [name for name, status in statuses(record).items() if status == "ran"]

    run()
    assert_matches_expected(folder)
    digits = np.load(shared / "data/mnist.npz")
    answers = plain_openvino()(digits["images"].reshape(-1, 784) / 255)["prediction"]
    assert (answers.argmax(1) == digits["labels"]).sum() == 9786
    assert run()["workers"] == 0

    for ir in list(Path("cache").rglob("model.xml")):
        shutil.rmtree(ir.parents[1])
    assert ran(run()) == ["ir", "loaded", "check"]

    prefix = str((folder / "checkpoint/train.ckpt").absolute())
    before = {file: file.stat() for file in (folder / "checkpoint").glob("train.*")}
    reader = tf.train.load_checkpoint(prefix)
    names = sorted(reader.get_variable_to_shape_map())
    values = [reader.get_tensor(name) * 0.5 for name in names]
    tf.raw_ops.SaveV2(
        prefix="new", tensor_names=names, shape_and_slices=[""] * len(names), tensors=values
    )
    for file, stat in before.items():
        file.write_bytes(Path(f"new{file.suffix}").read_bytes())
        os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        assert file.stat().st_size == stat.st_size
    assert ran(run()) == ["restored", "saved", "ir", "loaded", "check"]


def test_wrong_and_unproven_models_are_not_published():
    with saving():
        x = tf.placeholder("float32", [None, 4], "x")
        tf.tanh(dense(x, "a", 3), "left"), tf.tanh(dense(x, "b", 3), "right")
        tf.add(x * 0, dense(tf.ones([1, 2]), "c", 4), "flat")
    stages, faults = {}, ["weight", "swap", "nan"]
    for name, outputs in (("good", ["left", "right"]), ("flat", ["flat"])):
        stages |= {
            f"{name}0": ("tf.load_graph", {"path": "model/net.meta", "outputs": outputs}),
            f"{name}1": ("tf.restore_checkpoint", {"graph": f"{name}0", "checkpoint": "model"}),
            f"{name}2": ("tf.export_saved_model", {"model": f"{name}1"}),
            name: ("openvino.convert", {"model": f"{name}2"}),
        }
    stages["check flat"] = ("validate", {"reference": "flat1", "candidate": "flat"})
    for how in faults:
        stages[how] = ("sabotage", {"model": "good", "how": how})
        stages[f"check {how}"] = ("validate", {"reference": "good1", "candidate": how})
    pipeline = {
        "version": 1,
        "plugins": str(write("sabotage.py", SABOTAGE)),
        "stages": {
            name: {"uses": uses, "with": options} for name, (uses, options) in stages.items()
        },
        "publish": {name: name for name in (*faults, "flat")},
    }
    record = warm_record_of("run", write("p.yaml", json.dumps(pipeline)), "-o", "out", expect=1)
    results = {name: stage_of(record, f"check {name}")["result"] for name in (*faults, "flat")}
    assert [result["verdict"] for result in results.values()] == [*["failed"] * 3, "inconclusive"]
    assert "swapped" in results["swap"]["message"] and "NaN" in results["nan"]["message"]
    left = {path.name for path in Path("out").iterdir()}
    assert left <= {"run.json", "report.html", "logs", "diagnosis"}
