import pytest
import torch

from convpipe_torch import runtime

pytestmark = pytest.mark.slow


class Counting(torch.nn.Linear):
    def __init__(self):
        super().__init__(3, 3)
        self.register_buffer("steps", torch.arange(3.0))

    def forward(self, x):
        return super().forward(x) + torch.ones(3, device=x.device) + self.steps


@pytest.fixture
def program(bench, tmp_path):
    torch.export.save(torch.export.export(Counting(), (torch.rand(2, 3),)), tmp_path / "m.pt2")
    return bench.run("load", path=tmp_path / "m.pt2")


def test_a_programs_operations_move_to_the_device_with_its_weights(bench, program):
    for model in (program, bench.run("torch.export", model=program)):
        module = runtime.module_of(model, device="meta")
        assert module(torch.rand(2, 3, device="meta"))[0].is_meta


def test_torch_says_that_it_cannot_use_an_openvino_device(caplog):
    caplog.set_level("WARNING")  # A library of an earlier test may have quietened the root.
    assert runtime.prepare("CPU", {}) == "cpu" and not caplog.messages
    assert runtime.prepare("gpu.1", {}) == "cpu"
    assert caplog.messages == ["torch runs on the CPU: GPU.1 is an OpenVINO device."]
