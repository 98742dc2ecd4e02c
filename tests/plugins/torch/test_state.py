"""Models that keep state in buffers and attributes."""

from dataclasses import replace

import pytest
import torch
from torch import nn

from convpipe import InputError
from convpipe_torch import flat
from convpipe_torch.state import explicit, search
from convpipe_torch.state.attributes import Snapshot


class Cell(nn.Module):
    def __init__(self):
        super().__init__()
        self.out, self.cell = nn.Linear(6, 2), nn.GRUCell(4, 6)
        self.register_buffer("h", torch.zeros(1, 6))
        self.register_buffer("calls", torch.tensor(0))

    def forward(self, x):
        self.calls += 1
        self.h = self.cell(x, self.h)
        return self.out(self.h)


class Resetting(Cell):
    def forward(self, x):
        if self.calls % 200 == 199:
            self.h = torch.zeros(1, 6)
        return super().forward(x)


class Ring(nn.Module):
    def __init__(self):
        super().__init__()
        self.rows, self.place = torch.ones(3, 4), 1

    def forward(self, x):
        if bool(x.sum() != 0):
            self.rows[self.place] = x[0]
            self.place = (self.place + 1) % 3
        return self.rows.mean(0)


class Peak(nn.Module):
    def __init__(self):
        super().__init__()
        self.peak = nn.Parameter(torch.full((4,), -torch.inf), requires_grad=False)

    def forward(self, x):
        self.peak.data = torch.maximum(self.peak, x[0])
        return x - self.peak


class StartsEmpty(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.hidden = nn.LSTM(4, 3), None

    def forward(self, x):
        y, self.hidden = self.lstm(x, self.hidden)
        return y


class Caching(nn.Module):
    def forward(self, x):
        if not hasattr(self, "table"):
            self.table = torch.arange(4.0)
        self.last = x
        return x + self.table


class Growing(nn.Module):
    seen = torch.zeros(0, 4)

    def forward(self, x):
        self.seen = torch.cat([self.seen, x])
        return self.seen.mean(0)


class Delay(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)
        self.register_buffer("line", torch.zeros(500, 4))

    def forward(self, x):
        y = self.fc(x) + self.line[0]
        self.line = torch.cat([self.line[1:], x[:1]])
        return y


CALL = flat.CallLayout(["x"], [{"$tensor": "x"}], {})


def state_of(model):
    return search.find(flat.Flat(model.eval(), CALL), [torch.rand(1, 4)], Snapshot(model))


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (Cell, ["h"]),
        (Resetting, ["h", "calls"]),
        (Ring, ["rows", "place"]),
        (lambda: torch.jit.script(Ring()), ["rows", "place"]),
        (Peak, ["peak"]),
        (StartsEmpty, ["hidden.0", "hidden.1"]),
    ],
)
def test_state_that_is_fed_from_zeros_gives_the_models_own_answers(make, names):
    state = state_of(model := make())
    assert [spec.name for spec in state.specs] == names
    starts, calls = explicit.Starts(model, state.paths, state.specs), torch.randn(5, 1, 4)
    expected = [flat.run(model, [x])[0] for x in calls]
    stateless = explicit.Explicit(model, CALL, starts, [calls[0]])
    fed = [torch.zeros(spec.shape, dtype=getattr(torch, spec.dtype)) for spec in state.specs]
    for x, wanted in zip(calls, expected, strict=True):
        answer, *fed = stateless.run([x, *fed])
        torch.testing.assert_close(answer, wanted)


def test_a_cache_and_a_record_of_the_last_input_are_no_state():
    assert state_of(Caching()) is None


def test_a_state_that_grows_is_refused():
    with pytest.raises(InputError, match="'seen' changes its size"):
        state_of(Growing())


def test_a_scripted_cell_converts_with_its_state_and_no_hint(bench, tmp_path):
    torch.jit.script(Cell()).save(tmp_path / "cell.pt")
    result = bench.run("convert", model=bench.run("load", path=tmp_path / "cell.pt"), to="pt2")
    assert str(result.signature) == (
        "x[1,4] float32, h[1,6] float32 -> output[1,2] float32, h_next[1,6] float32"
    )


def test_a_state_that_reaches_the_outputs_after_the_last_call_is_checked(bench, tmp_path):
    torch.jit.script(Delay()).save(tmp_path / "delay.pt")
    source = bench.run("load", path=tmp_path / "delay.pt")
    right = bench.run("torch.trace", model=source)
    assert bench.run("validate", reference=source, candidate=right).status == "passed"

    class Forgetful(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = torch.jit.load(right.file)

        def forward(self, x, line):
            return self.inner(x, line)[0], line

    (folder := tmp_path / "forgetful").mkdir()
    example = torch.rand(2, 4), torch.zeros(500, 4)
    torch.jit.trace(Forgetful(), example).save(folder / right.entry)
    wrong = replace(right, path=folder, digest="forgetful")
    assert "'line_next' is off" in bench.run("validate", reference=source, candidate=wrong).message
