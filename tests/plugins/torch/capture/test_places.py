"""A refusal says in which layer and line of the model the operation is."""

from pathlib import Path

import pytest
import torch

from commands import write
from convpipe import UnsupportedError

pytestmark = pytest.mark.slow

NETS = """
import torch

class Zeta(torch.nn.Module):
    def forward(self, x):
        return torch.special.zeta(x.abs() + 2, x.abs() + 1)

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = torch.nn.Sequential(torch.nn.Linear(4, 4, bias=False), Zeta())

    def forward(self, x):
        return self.encoder(x)

class ThroughNumpy(Net):
    def forward(self, x):
        return torch.from_numpy(self.encoder(x).detach().numpy())
"""


def source(bench, name):
    torch.save({"encoder.0.weight": torch.eye(4)}, weights := Path("weights.pt").absolute())
    code = write("zeta_nets.py", NETS).absolute()
    return bench.run("load", path=weights, model_class=f"{code}:{name}", inputs=["x[?,4]"])


@pytest.mark.parametrize(
    ("capture", "place"),
    [("torch.export", "encoder.1 at zeta_nets.py:5"), ("torch.trace", "encoder.1")],
)
def test_each_converter_names_the_operation_its_place_and_a_way_out(bench, capture, place):
    captured = bench.run(capture, model=source(bench, "Net"))
    assert str(Path.cwd()).encode() not in captured.file.read_bytes()
    for converter in ("openvino.convert_torch", "torch.to_onnx"):
        with pytest.raises(UnsupportedError, match=rf"zeta\S* \(in the layer {place}\).\nTry"):
            bench.run(converter, model=captured)


def test_code_that_cannot_be_captured_is_named_by_its_line(bench):
    with pytest.raises(UnsupportedError, match=r"\(at zeta_nets.py:17\)"):
        bench.run("torch.export", model=source(bench, "ThroughNumpy"))
