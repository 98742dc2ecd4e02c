import subprocess
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

import convpipe

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_same(got, want):
    torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-5)


@dataclass
class Answer:
    scores: Any
    nothing: None = None


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = torch.nn.Linear(4, 3), torch.nn.BatchNorm1d(3)

    def forward(self, x, extra, *, double=False):
        y = self.norm(self.linear(x.mul_(2))) + extra.sum()
        return Answer(y * 2 if double else y)


def test_a_model_is_converted_again_only_for_calls_that_are_not_covered(runs, monkeypatch):
    model, empty = Net(), torch.zeros(0)
    model.linear.eval()
    fast = convpipe.accelerate(model)

    def check(x, extra, **flags):
        before = x.clone()
        got = fast(x, extra=extra, **flags)
        assert torch.equal(x, before)
        assert (model.training, model.norm.training, model.linear.training) == (True, True, False)
        assert model.norm.num_batches_tracked == 0
        twin = Net().eval()
        twin.load_state_dict(model.state_dict())
        assert (type(got), got.nothing) == (Answer, None)
        assert_same(got.scores, twin(x, extra, **flags).scores)
        return len(runs)

    assert check(torch.randn(1, 4), empty) == 1
    assert check(torch.randn(9, 4), empty) == 1
    with monkeypatch.context() as patch:
        patch.setattr("convpipe.live.accelerated.converted", lambda *_: pytest.fail("converts"))
        for x, extra, flags in [
            (torch.randn(2, 4), empty, {"double": True}),
            (torch.randn(2, 4), torch.ones(1), {}),
            (torch.randn(2, 5), empty, {}),
            (torch.randn(2, 4).double(), empty, {}),
        ]:
            with pytest.raises(pytest.fail.Exception, match="converts"):
                fast(x, extra=extra, **flags)
    with pytest.raises(convpipe.InputError, match=r"no device NPU\.9"):
        fast.to("npu.9")
    count = len(runs)
    assert check(torch.randn(2, 4), empty) == count
    with torch.no_grad():
        model.linear.bias += 1
    with pytest.warns(UserWarning, match="weights of Net changed"):
        assert check(torch.randn(2, 4), torch.randn(5), double=True) == count + 1


SCRIPT = """
import sys, torch, convpipe
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.Tanh())
x = torch.randn(5, 4)
torch.testing.assert_close(convpipe.accelerate(model, "onnx")(x), model(x))
assert "tensorflow" not in sys.modules
"""


def test_the_next_process_reuses_the_cache_though_its_inputs_differ(tmp_path):
    model = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.Tanh())
    fast, x = convpipe.accelerate(model, backend="onnx"), torch.randn(2, 4)
    assert_same(fast(x), want := model(x))
    model[0].bias.data += 1
    assert_same(fast(x), want)

    entries = set(tmp_path.glob("cache/*/entries/*"))
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
    assert set(tmp_path.glob("cache/*/entries/*")) == entries
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]


def test_an_export_that_differs_from_the_live_model_is_not_published(tmp_path, monkeypatch):
    class TwoFaced(torch.nn.Module):
        def forward(self, x):
            exporting = torch.compiler.is_compiling() or torch.jit.is_tracing()
            return x.tanh() if exporting or (x > 0).any() else -x

    monkeypatch.setattr("convpipe_torch.live.Adapter.routes", ["tracing"])
    with pytest.raises(convpipe.CheckError, match=r"live model.*first_call_(large_)?negative"):
        convpipe.convert(TwoFaced(), example=torch.randn(4, 8), inputs="x[?,8]", output="out")
    assert not list(tmp_path.glob("out/model.*"))


class Branching(torch.nn.Module):
    def forward(self, x):
        if x.max() > 1e6:
            return x * 0
        return x.tanh()


def test_a_branch_on_the_data_is_kept():
    fast, x = convpipe.accelerate(Branching()), torch.randn(2, 4)
    assert_same(fast(x), x.tanh())
    assert_same(fast(x.abs() * 1e8), x * 0)


def test_a_branch_that_no_route_keeps_is_refused():
    class ThroughNumpy(torch.nn.Module):
        def forward(self, x):
            return x * 0 if np.max(x.numpy()) > 1e6 else x.tanh()

    with pytest.raises(convpipe.StageError, match=r"bakes in .*test_torch\.py"):
        convpipe.accelerate(ThroughNumpy())(torch.randn(2, 4))


def test_a_model_that_looks_at_the_batch_size_is_converted_for_each_size():
    class Sized(torch.nn.Module):
        def forward(self, x):
            return x.tanh() if x.shape[0] < 20 else -x

    fast = convpipe.accelerate(model := Sized())
    for x in (torch.randn(2, 4), torch.randn(30, 4)):
        assert_same(fast(x), model(x))


def test_a_model_that_changes_its_buffers_is_refused_and_restored():
    class Counting(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.tensor(0))

        def forward(self, x):
            self.calls += 1
            return x * (self.calls < 1000)

    with pytest.raises(convpipe.CheckError, match="stateful"):
        convpipe.accelerate(model := Counting())(torch.randn(2, 4))
    assert model.calls == 0


def test_state_that_only_some_inputs_change_stops_the_publishing(tmp_path):
    class Noting(torch.nn.Linear):
        def __init__(self):
            super().__init__(4, 2)
            self.register_buffer("saw_negative", torch.tensor(False))

        def forward(self, x):
            if not torch.compiler.is_compiling() and not torch.jit.is_tracing():
                self.saw_negative |= (x < 0).any()
            return super().forward(x)

    with pytest.raises(convpipe.CheckError, match="stateful"):
        convpipe.convert(Noting(), example=torch.rand(2, 4), output=tmp_path / "out")
    assert not (tmp_path / "out/model.xml").exists()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda m: convpipe.accelerate("model.onnx"), "no live model"),
        (lambda m: convpipe.accelerate(m, backend="openvno"), "openvino"),
        (lambda m: convpipe.accelerate(m)(torch.ones(1, 5)), "does not take these inputs"),
        (lambda m: convpipe.accelerate(m)(torch.ones(0, 4)), "no tensor with any element"),
        (lambda m: convpipe.accelerate(m)(object()), "of the type object"),
        (lambda m: convpipe.accelerate(m).to("cpu,cpu"), "one device"),
        (lambda m: convpipe.convert(m), "'example'"),
        (lambda m: convpipe.convert(m, example=torch.ones(1, 4), tags=["a"]), "no option 'tags'"),
        (lambda m: convpipe.convert(m, example=torch.ones(1, 4), inputs="input[?,5]"), "shape"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(convpipe.InputError, match=message):
        mistake(torch.nn.Linear(4, 2))


def test_a_live_models_config_is_saved_beside_its_export_and_enters_the_fingerprint(tmp_path):
    transformers = pytest.importorskip("transformers")
    from convpipe_torch import live

    model, x = torch.nn.Linear(4, 2), np.ones((2, 4), "float32")
    spec = convpipe.TensorSpec(name="x", dtype="float32", shape=(2, 4))

    def export(labels):
        model.config = transformers.BertConfig(id2label=dict(enumerate(labels)))
        return live.adapt(model).export("tracing", lambda t: {"y": model(t["x"])}, [spec], {"x": x})

    first, second = export(["up", "down"]), export(["down", "up"])
    assert first.fingerprint != second.fingerprint
    assert '"0": "up"' in first.save(tmp_path).with_name("config.json").read_text()
