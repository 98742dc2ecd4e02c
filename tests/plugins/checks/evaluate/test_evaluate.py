import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn import metrics as sk

from commands import convpipe, stage_of, toy, warm_record_of, write
from convpipe import InputError, TensorSpec

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3)).astype("float32")
LABELS = (X + RNG.normal(0, 0.5, X.shape)).argmax(1)
SOFT = np.exp(X) / np.exp(X).sum(1, keepdims=True)
FLAG = X[:, 0] + RNG.normal(0, 0.5, 400) > 0
AGES = np.arange(1200).reshape(400, 3) % 70
WORSE = "np.where(x[:, :1] > 1.28, -x, x)"


@pytest.fixture
def evaluate(bench):
    def evaluate(*formulas, labels=LABELS, x=X, inputs="x[?,3]", **options):
        np.savez("d.npz", x=x, **({} if labels is None else {"labels": labels}))
        models = [bench.run("np.model", y=y, inputs=inputs) for y in formulas]
        return bench.run("evaluate", models=models, data=Path("d.npz"), **options)

    return evaluate


def value(verdict, model=0):
    return next(iter(verdict.figures["accuracy"][model]["metrics"].values()))["value"]


@pytest.mark.parametrize(
    ("metric", "y", "labels", "wanted"),
    [
        (None, "x", LABELS, sk.accuracy_score(LABELS, X.argmax(1))),
        ("top1", "x.argmax(1)", np.eye(3)[LABELS], sk.accuracy_score(LABELS, X.argmax(1))),
        ("top2", "x", LABELS, sk.top_k_accuracy_score(LABELS, X, k=2)),
        ("top1", "x[:, :1]", FLAG, sk.accuracy_score(FLAG, X[:, 0] > 0)),
        ("f1", "1 / (1 + np.exp(-x[:, 0]))", FLAG, sk.f1_score(FLAG, X[:, 0] > 0)),
        ("f1", "x", LABELS, sk.f1_score(LABELS, X.argmax(1), average="macro")),
        ("roc_auc", "x[:, :1].round()", FLAG, sk.roc_auc_score(FLAG, X[:, 0].round())),
        ("roc_auc", "x", LABELS, sk.roc_auc_score(LABELS, SOFT, multi_class="ovr")),
        (None, "x[:, :1]", X[:, 1], sk.mean_absolute_error(X[:, 1], X[:, 0])),
        (None, "x[:, :1]", AGES[:, 0], np.abs(AGES - X)[:, 0].mean()),
        (None, "x", AGES, np.abs(AGES - X).mean()),
        ("rmse", "x", SOFT, np.sqrt(sk.mean_squared_error(SOFT, X))),
        ("largest", "x", LABELS, X.max()),
    ],
)
def test_metrics_agree_with_scikit_learn(evaluate, metric, y, labels, wanted):
    assert value(evaluate(y, labels=labels, metrics=metric)) == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("y", ["x", "np.stack([-x, x], 1)", "np.stack([-x, x], -1)"])
def test_dice_and_iou_are_means_over_the_samples(evaluate, y):
    x, masks = RNG.normal(size=(5, 6, 7)), RNG.random((5, 6, 7)) > 0.5
    pairs = [(mask.ravel(), one.ravel() > 0) for mask, one in zip(masks, x, strict=True)]
    for metric, peer in (("dice", sk.f1_score), ("iou", sk.jaccard_score)):
        verdict = evaluate(y, x=x, labels=masks, inputs="x[?,6,7]", metrics=metric)
        assert value(verdict) == pytest.approx(np.mean([peer(*pair) for pair in pairs]))


@pytest.mark.parametrize("axis", [1, -1])
def test_masks_agree_where_each_pixel_has_the_same_class(evaluate, axis):
    x = np.random.default_rng(1).normal(size=(5, 6, 7))
    formulas = (f"np.stack([{other}, x], {axis})" for other in ("0 * x", "0 * x + 1"))
    verdict = evaluate(*formulas, x=x, labels=None, inputs="x[?,6,7]", metrics="agreement")
    assert value(verdict, 1) == pytest.approx(np.mean((x > 0) == (x > 1)))


def test_words_are_not_numbered_where_a_class_is_missing(bench):
    data, model = write("d.csv", "1,0,0,ant\n0,0,1,cat\n"), bench.run("np.model")
    with pytest.raises(InputError, match="names 2 classes, but 'y' scores 3"):
        bench.run("evaluate", models=model, data=data)
    dataset = bench.run("dataset", path=data, model=model, classes=["ant", "bee", "cat"])
    assert value(bench.run("evaluate", models=model, dataset=dataset)) == 1


def test_a_fixed_batch_gives_the_same_figure(evaluate):
    assert value(evaluate("x", inputs="x[7,3]")) == value(evaluate("x"))


def test_models_are_compared_sample_by_sample(evaluate):
    row = evaluate("x", WORSE).figures["accuracy"][1]
    worse = np.where(X[:, :1] > 1.28, -X, X).argmax(1)
    gains = (worse == LABELS).astype(int) - (X.argmax(1) == LABELS)
    margin = 1.96 * gains.std() / 20
    assert row["metrics"]["top1"]["difference"] == pytest.approx(gains.mean())
    ends = [gains.mean() - margin, gains.mean() + margin]
    assert row["metrics"]["top1"]["interval"] == pytest.approx(ends, abs=0.005)
    changed = np.flatnonzero(worse != X.argmax(1))
    assert row["changed_samples"] == [f"sample {index} of d.npz" for index in changed]


@pytest.mark.parametrize(
    ("y", "options", "status"),
    [
        (WORSE, {"max_drop": 0.2}, "passed"),
        (WORSE, {"max_drop": 0.01}, "failed"),
        (WORSE, {"max_drop": 0.01, "labels": None}, "failed"),
        ("x * 2", {"max_drop": 0, "labels": None}, "passed"),
        ("x * 2", {"max_drop": 0.1, "labels": X + 0.1}, "failed"),
        ("x", {"min": 0.9}, "failed"),
        ("x", {"min": 0.5, "max": 0.9}, "passed"),
        ("np.where(x > 3, np.nan, x)", {"max_drop": 0.1}, "failed"),
        ("x", {"max_drop": 0.01, "labels": RNG.permutation(LABELS)}, "inconclusive"),
    ],
)
def test_limits_make_it_a_check_that_must_be_able_to_fail(evaluate, y, options, status):
    verdict = evaluate("x", y, **options)
    assert verdict.status == status
    assert len(verdict.judged) == ("max_drop" in options)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"labels": LABELS + (np.arange(400) == 77) * 9}, r"sample 77 of d\.npz has the label"),
        ({"labels": X > 0}, "names no one class"),
        ({"metrics": "roc-auk"}, "Did you mean 'roc_auc'"),
        ({"metrics": "f1", "labels": None}, "needs labels"),
        ({"max_drop": 0.1}, "needs two models"),
        ({"score": "z"}, "no output 'z'"),
    ],
)
def test_what_cannot_be_scored_is_refused(evaluate, options, said):
    with pytest.raises(InputError, match=said):
        evaluate("x", **options)


def test_a_failed_check_shows_its_table_and_is_a_junit_failure(plugin):
    np.savez("d.npz", x=X, labels=LABELS)
    names = ["a", "<b>\x1b"]
    job = ("evaluate", {"models": ["a", "b"], "data": "d.npz", "max_drop": 0.01, "names": names})
    stages = {"a": ("np.model", {}), "b": ("np.model", {"y": WORSE}), "job": job}
    after = ("np.model", {}, {"needs": "job"})
    write("p.yaml", json.dumps(toy(None, plugin, **stages, after=after)))
    done = convpipe("run", "p.yaml", "--junit", "reports/junit.xml")
    assert done.returncode == 1 and "Difference (95% interval)" in done.stderr
    suite = ElementTree.parse("reports/junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("4101")
    assert suite.find("testcase[@name='job']/failure").text.startswith("<b>? has top1")
    assert convpipe("evaluate", "none.onnx", "--data", "d.npz", "--junit", "j.xml").returncode == 2
    assert "none.onnx" in ElementTree.parse("j.xml").find(".//error").text
    model = write("model.xml", "<net/>")
    done = convpipe("run", "p.yaml", "--junit", model)
    assert done.returncode == 2 and "not a JUnit report" in done.stderr
    assert Path(model).read_text() == "<net/>"


def test_an_infinity_of_its_own_fails(evaluate):
    verdict = evaluate("x", "np.where(x > 3, np.inf, x)", max_drop=0.1)
    assert verdict.status == "failed" and "infinity" in verdict.message
    masked = "np.where(x < -2, -np.inf, x)"
    assert evaluate(masked, masked, max_drop=0.1).status == "passed"


def test_one_huge_answer_does_not_hide_the_others_errors(evaluate):
    x = np.where(np.arange(400)[:, None] % 32, np.abs(X) + 1, 1e6).astype("float32")
    verdict = evaluate("x[:, :1]", "x[:, :1] + 1", labels=None, x=x)
    assert verdict.figures["accuracy"][1]["metrics"]["agreement"]["value"] < 0.05


@pytest.mark.parametrize(
    ("ours", "theirs", "dtype", "vouched"),
    [
        ("x", "x * 1.01", "float32", True),
        ("x", "x * 2", "float32", False),
        ("x", "x * np.nan", "float32", False),
        ("x", "x[:, :2]", "float32", False),
        ("np.where(x < -1, -np.inf, x)", "np.where(x < -1, -np.inf, x * 1.01)", "float32", True),
        ("x[:, 0] + 9", "x[:, 0] + 9.01", "float32", True),
        ("x[:, 0] + 9", "x[:, 0] + 9.5", "float32", False),
        ("x.argmax(1)", "x.argmax(1)", "int64", True),
        ("x.argmax(1)", "x.argmin(1)", "int64", False),
    ],
)
def test_it_vouches_only_if_the_other_outputs_hold_up(bench, ours, theirs, dtype, vouched):
    def model(other):
        one = bench.run("np.model", y=f"{{'y': x, 'z': {other}}}")
        outputs = (*one.signature.outputs, TensorSpec(name="z", dtype=dtype, shape=None))
        return replace(one, signature=replace(one.signature, outputs=outputs))

    np.savez("d.npz", x=X, labels=LABELS)
    models = [model(ours), model(theirs)]
    verdict = bench.run("evaluate", models=models, data=Path("d.npz"), max_drop=0.01)
    assert verdict.status == "passed" and (models[1].digest in verdict.judged) == vouched
    assert any("changes the output 'z'" in warning for warning in bench.warnings) != vouched


LIT = """
import lightning, numpy as np, torch, torchmetrics

class Lit(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net, self.auc = torch.nn.Linear(3, 3), torchmetrics.AUROC("multiclass", num_classes=3)

    def forward(self, x):
        return self.net(x)

    def val_dataloader(self):
        data = np.load("d.npz")
        return torch.utils.data.DataLoader(list(zip(data["x"], data["labels"])), 50)

    def validation_step(self, batch, index):
        scores = self.net(batch[0])
        self.auc(scores.softmax(1), batch[1])
        self.log_dict({"acc": (scores.argmax(1) == batch[1]).float().mean(), "auc": self.auc})
        self.log("right", (scores.argmax(1) == batch[1]).sum(), reduce_fx=torch.sum)

class Early(Lit):
    def validation_step(self, batch, index):
        return {"right": (self.forward(batch[0]).argmax(1) == batch[1]).sum(), "n": len(batch[1])}

    def validation_end(self, outputs):
        return {"log": {"acc": sum(o["right"] for o in outputs) / sum(o["n"] for o in outputs)}}
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "key"), [("Lit", "acc"), ("Lit", "auc"), ("Lit", "right"), ("Early", "acc")]
)
def test_a_lightning_step_scores_the_other_models_outputs(bench, kind, key):
    import torch

    np.savez("d.npz", x=X, labels=LABELS)
    torch.save({"net.weight": torch.eye(3), "net.bias": torch.zeros(3)}, "m.ckpt")
    code = f"{write('lit.py', LIT).absolute()}:{kind}"
    models = [
        bench.run("load", path=Path("m.ckpt"), model_class=code),
        bench.run("np.model", y="-x"),
    ]
    options = {"data": Path(f"{code}.val_dataloader"), "metrics": f"validation_step:{key}"}
    verdict = bench.run("evaluate", models=models, **options)
    for index, x in enumerate((X, -X)):
        soft = np.exp(x) / np.exp(x).sum(1, keepdims=True)
        wanted = {"acc": (x.argmax(1) == LABELS).mean(), "right": (x.argmax(1) == LABELS).sum()}
        wanted["auc"] = sk.roc_auc_score(LABELS, soft, multi_class="ovr")
        assert value(verdict, index) == pytest.approx(wanted[key], abs=1e-5)


@pytest.mark.slow
def test_a_real_model_has_its_known_accuracy_on_every_runtime(corpus):
    source = corpus / "keypoint_h5"
    warm_record_of("convert", source, "--to", "openvino,onnx", "-o", "out")
    models = [source, "out/model.xml", "out/model.onnx"]
    record = warm_record_of("evaluate", *models, "--data", source / "keypoint.csv", "--max-drop", 0)
    rows = stage_of(record, "evaluate")["result"]["accuracy"]
    assert [round(row["metrics"]["top1"]["value"], 4) for row in rows] == [0.9652] * 3


@pytest.mark.parametrize(("y", "status"), [("x * 1.001", "passed"), ("x * 2", "failed")])
def test_the_cosine_does_not_vouch_for_another_scale(evaluate, y, status):
    verdict = evaluate("x", y, labels=None, metrics="cosine", max_drop=0.01)
    assert (verdict.status, value(verdict, 1)) == (status, pytest.approx(1))
