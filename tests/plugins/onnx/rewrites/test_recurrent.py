import numpy as np
import pytest

from onnx_repairs import assert_repaired, normal, parsed


@pytest.mark.parametrize(
    ("kind", "gates", "direction"),
    [("LSTM", 4, "bidirectional"), ("GRU", 3, "reverse"), ("RNN", 1, "forward")],
)
def test_each_row_ends_at_its_own_length(kind, gates, direction):
    ways, has_cell = 1 + (direction == "bidirectional"), kind == "LSTM"
    text = f"""(float[t,n,3] x, int32[n] lengths, float[{ways},n,5] start)
        => (float[t,{ways},n,5] y, float[{ways},n,5] h {f", float[{ways},n,5] c" * has_cell}) {{
        y, h {", c" * has_cell} = {kind}<hidden_size=5, direction="{direction}">
            (x, w, r, b, lengths, start {", start" * has_cell}) }}"""
    w, r, b = normal(ways, gates * 5, 3), normal(ways, gates * 5, 5) / 2, normal(ways, gates * 10)
    calls = (
        {"x": normal(6, len(n), 3), "lengths": np.int32(n), "start": normal(ways, len(n), 5)}
        for n in ([6, 2, 1, 0], [4])
    )
    assert_repaired(parsed(text, 14, w=w, r=r, b=b), *calls)
