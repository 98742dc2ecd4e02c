"""ONNX models over protobuf's 2 GB, as many tensors and as one. They look rows up in tables, so
a call costs next to nothing. Memory is held against the size of the weights."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest

from commands import write
from measuring import measured

ROWS, WIDTH = 528_000, 1024
GB = ROWS * WIDTH * 4 / 1e9
CONVPIPE = sys.executable, "-m", "convpipe"
RUN = "-o", "out", "--jobs", 1
MODULE = f"""
    import torch

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.table = torch.nn.Embedding({ROWS}, {WIDTH})
            self.head = torch.nn.Linear({WIDTH}, 16)

        def forward(self, ids):
            return self.head(self.table(ids)).tanh()
"""
NUDGE = """
import dataclasses, pathlib
import numpy as np
from convpipe import Nudge
from convpipe.testing import Workbench
from convpipe_checks.validate.noise import weight_nudger

bench = Workbench(pathlib.Path("bench").absolute())
model = bench.run("onnx.load", path=pathlib.Path("large.onnx").absolute())
nudge = Nudge(weight=weight_nudger(np.random.default_rng(0), "f16"))
models = model, dataclasses.replace(model, settings={"nudge": nudge})
plain, moved = (bench.open(m)({"ids": np.array([[0, 1, 2, 15_999]])})["shares"] for m in models)
assert 0 < np.abs(moved - plain).max() < 1e-3
"""


@pytest.fixture(autouse=True)
def tidied(tmp_path):
    yield
    shutil.rmtree(tmp_path)


@pytest.fixture(params=[33, 1], ids=["many_tensors", "one_tensor"])
def model(request):
    tables, rng = range(request.param), np.random.default_rng(0)
    lookups = " ".join(f"rows{n} = Gather(table{n}, ids)" for n in tables)
    proto = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["": 17]>
        g (int64[1,4] ids) => (float[1,4,16] shares) {{
            {lookups} total = Sum({", ".join(f"rows{n}" for n in tables)})
            even = LayerNormalization(total, scale) scores = MatMul(even, head)
            shares = Softmax(scores) }}""")
    head = rng.standard_normal((WIDTH, 16), "f4") / 64
    small = {"head": head, "scale": np.ones(WIDTH, "f4")}
    proto.graph.initializer.extend(map(onnx.numpy_helper.from_array, small.values(), small))
    with Path("large.data").open("wb") as file:
        for n in tables:
            offset, rows = file.tell(), ROWS // len(tables)
            for _ in range(rows // 1000):
                (rng.random((1000, WIDTH), "f4") - 0.5).tofile(file)
            table = proto.graph.initializer.add(name=f"table{n}", dims=(rows, WIDTH))
            table.data_type, table.data_location = table.FLOAT, table.EXTERNAL
            place = {"location": "large.data", "offset": offset, "length": file.tell() - offset}
            for key, value in place.items():
                table.external_data.add(key=key, value=str(value))
    onnx.save(proto, "large.onnx")
    return "large.onnx"


@pytest.fixture
def run(once, figures):
    def within(times_the_weights, *arguments):
        seconds, peak = once(measured, *CONVPIPE, *arguments, *RUN, memory=True)
        figures(seconds=seconds, gb=peak, times_the_weights=peak / GB)
        assert peak <= times_the_weights * GB

    return within


def verified_bytes(name):
    evidence = json.loads(Path(f"out/{name}.json").read_text())
    assert evidence["verdict"] == "passed"
    return sum(Path("out", file).stat().st_size for file in evidence["files"])


def test_it_is_cut_reshaped_and_moved_to_another_opset(model, run):
    changes = "--output", "scores", "--input", "ids[2,4]", "--opset", 21
    run(3, "convert", model, "--to", "openvino,onnx", *changes)
    assert min(verified_bytes("model.onnx"), verified_bytes("model.xml")) > 2**31
    proto = onnx.load("out/model.onnx", load_external_data=False)
    assert [dim.dim_value for dim in proto.graph.output[0].type.tensor_type.shape.dim] == [2, 4, 16]
    assert proto.opset_import[0].version == 21
    onnx.checker.check_model("out/model.onnx")


def test_with_f16_weights_it_becomes_one_file(model, run):
    run(3, "convert", model, "--to", "onnx", "--precision", "f16")
    assert verified_bytes("model.onnx") < 0.51e9 * GB and not list(Path("out").glob("*.data"))


@pytest.mark.parametrize("stage", ["onnx.quantize", "onnx.quantize_weights"])
def test_it_is_quantised(model, stage, run):
    np.save("ids.npy", np.random.default_rng(0).integers(0, 16_000, (64, 4)))
    data = {"dataset": "data"} if stage == "onnx.quantize" else {}
    stages = {
        "source": {"uses": "load", "with": {"path": model}},
        "data": {"uses": "dataset", "with": {"path": "ids.npy", "model": "source"}},
        "int8": {"uses": stage, "with": {"model": "source", **data}},
    }
    pipeline = {"version": 1, "stages": stages, "publish": {"model": "int8"}}
    run(5, "run", write("int8.yaml", json.dumps({**pipeline, "allow_unverified": True})))
    call = {"ids": np.load("ids.npy")[:1]}
    want, got = (ort.InferenceSession(f).run(None, call)[0] for f in (model, "out/model.onnx"))
    np.testing.assert_allclose(got, want, atol=0.01)
    nodes = onnx.load("out/model.onnx", load_external_data=False).graph.node
    assert any(node.op_type.endswith("QuantizeLinear") for node in nodes)


def test_its_weights_are_nudged(model, once, figures):
    seconds, peak = once(measured, sys.executable, "-c", NUDGE, memory=True)
    figures(seconds=seconds, gb=peak, times_the_weights=peak / GB)
    assert peak <= 5 * GB


def test_a_torch_model_with_one_such_tensor_converts(run):
    write("net.py", MODULE)
    save = "import net, torch; torch.save(net.Net().state_dict(), 'net.pt')"
    measured(sys.executable, "-c", save)
    np.savez("example.npz", ids=np.arange(8).reshape(2, 4))
    hints = "--model-class", "net.py:Net", "--example", "example.npz"
    run(5, "convert", "net.pt", "--to", "onnx", *hints)
    assert verified_bytes("model.onnx") > 2**31
