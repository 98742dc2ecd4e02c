"""Each rewrite against torch itself: captured at one size, and run at another."""

import copy
from functools import partial

import pytest
import torch
from torch import fft, linalg, nn
from torch.nn import functional
from torch.nn.utils import rnn

import torch_models as models
from convpipe import TensorSpec, UnsupportedError
from convpipe_torch import flat
from convpipe_torch.capture import graphs
from convpipe_torch.rewrites import boxes, rewriting
from convpipe_torch.sizes.axes import Axes

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]


class Calling(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, x):
        return self.function(x, *self.layers)


def flattened(model):
    return flat.Flat(model, flat.CallLayout(["x"], [{"$tensor": "x"}], {}))


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def assert_same(model, graph, x):
    wanted = flattened(model).run([x])
    torch.testing.assert_close(flat.run(graph, [x]), wanted, rtol=1e-4, atol=1e-4)


def assert_replaced(model, operator, shape, other_shape):
    """The trace has no such operator, and still gives the model's answers at both shapes."""
    model = (model if isinstance(model, nn.Module) else Calling(model)).eval().requires_grad_(False)
    rewriting.apply(module := flattened(copy.deepcopy(model)))
    traced = torch.jit.trace(module, random(*shape), check_trace=False)
    assert not [node for node in traced.inlined_graph.nodes() if operator in node.kind()]
    with torch.jit.optimized_execution(False):
        for size in (shape, other_shape):
            assert_same(model, traced, random(*size))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"win_length": 11, "normalized": True, "pad_mode": "constant"},
        {"n_fft": 15, "hop_length": 5, "onesided": False, "center": False},
    ],
)
@pytest.mark.parametrize("length", [None, 50])
def test_a_spectrogram_and_its_inverse_become_convolutions(options, length):
    options = {"n_fft": 16, **options}
    backwards = {key: value for key, value in options.items() if key != "pad_mode"}

    def there_and_back(x):
        window = torch.hamming_window(options.get("win_length", options["n_fft"]))
        z = torch.stft(x, window=window, return_complex=True, **options)
        changed = torch.polar(z.abs().sqrt(), z.angle())
        return torch.view_as_real(z), torch.istft(
            changed, window=window, length=length, **backwards
        )

    assert_replaced(there_and_back, "stft", (2, 64), (1, 101))


@pytest.mark.parametrize("window", [torch.hann_window, torch.hamming_window, torch.blackman_window])
def test_a_window_becomes_a_sum_of_cosines(window):
    assert_replaced(lambda x: [window(x.size(0), p) for p in (True, False)], "window", (8,), (1,))


@pytest.mark.parametrize(
    "transform",
    [
        fft.fft,
        partial(fft.ifft, n=9, dim=1),
        partial(fft.rfft, n=5, norm="ortho"),
        partial(fft.irfft, norm="forward"),
        partial(fft.rfft2, s=(8, 3)),
        lambda x: fft.irfftn(fft.rfftn(x, dim=(2, 1)) * 1j, s=(x.size(2), x.size(1)), dim=(2, 1)),
        lambda x: fft.ifftshift(fft.fftshift(fft.fftn(x)), dim=1),
        lambda x: fft.rfft(x) * fft.rfftfreq(x.size(2)) + fft.fftfreq(x.size(1), 2).unsqueeze(1),
    ],
)
def test_a_fourier_transform_becomes_matrix_products(transform):
    assert_replaced(lambda x: torch.view_as_real(transform(x) + 0j), "fft", (2, 6, 7), (1, 9, 4))


def test_a_long_fourier_transform_needs_no_matrix_of_its_length():
    def filtered(x):
        return fft.irfft(fft.rfft(x) * (1 + 2j), x.size(1))

    assert_replaced(filtered, "fft", (2, 1500), (1, 50_001))


def _into_zeros(z):
    whole = torch.zeros(z.size(0), 5, dtype=torch.cfloat)
    whole[:, :2] = torch.einsum("bi,bj->bi", z[:, :2], z.conj())
    whole *= 2j
    return whole


@pytest.mark.parametrize(
    "compute",
    [
        _into_zeros,
        lambda z: (1 - z) / (z + 2j) + 3 / z,
        lambda z: torch.exp(1j * z.imag) * z.log() ** 2 + z.sgn().sqrt(),
        lambda z: torch.cat([z.T @ z.real.to(z.dtype), torch.where(z.real > 0, z, 0)]).mean(0),
    ],
)
def test_complex_numbers_become_pairs(compute):
    def on_pairs(x):
        return torch.view_as_real(compute(torch.view_as_complex(x)))

    assert_replaced(on_pairs, "complex", (2, 3, 2), (4, 3, 2))


def test_complex_weights_become_real_constants():
    layer = nn.Linear(3, 2, dtype=torch.cfloat)
    model = Calling(lambda x, layer: layer(x.cfloat()).angle(), layer)
    assert_replaced(model, "view_as_real", (2, 3), (4, 3))


def _positive(a):
    return a @ a.mT + torch.eye(3)


@pytest.mark.parametrize(
    ("operator", "compute"),
    [
        ("inv", lambda a: linalg.inv(a * (1 - torch.eye(3)) + torch.eye(3).roll(1, 0))),
        ("solve", lambda a: [linalg.solve(_positive(a), b) for b in (a[:, 0], a[0, :, :1])]),
        (
            "solve",
            lambda a: linalg.solve_triangular(a, a, upper=True, left=False, unitriangular=True),
        ),
        ("det", lambda a: (a.det(), (a * 0).det(), a.slogdet().sign, _positive(a).logdet())),
        ("cholesky", lambda a: a.cholesky_solve(linalg.cholesky(_positive(a)))),
        ("cholesky", lambda a: _positive(a).cholesky_inverse(upper=True)),
        ("matrix_power", lambda a: [_positive(a).matrix_power(n) for n in (-3, 0, 2)]),
        ("matrix_exp", lambda a: [linalg.matrix_exp(a), (20 * (a - a.mT)).matrix_exp()]),
        ("cdist", lambda a: [torch.cdist(a, a.cos(), p) for p in (0, 1, 3, float("inf"))]),
    ],
)
def test_linear_algebra_is_written_out(operator, compute):
    assert_replaced(compute, operator, (2, 3, 3), (5, 3, 3))


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [False, True])
def test_a_volume_is_sampled_by_gathers(mode, padding, corners):
    def warped(x):
        grid = functional.affine_grid(x[:, :, 0, 0, :4], x.size(), corners)
        return functional.grid_sample(x, grid[:, :, 1:], mode, padding, corners)

    assert_replaced(warped, "grid", (2, 3, 3, 4, 5), (1, 3, 1, 7, 4))


@pytest.mark.parametrize("reduce", ["mean", "prod", "amax", "amin"])
@pytest.mark.parametrize("own", [False, True])
def test_a_reducing_scatter_counts_what_it_gathers(reduce, own):
    def gathered(x):
        index = x.argmax(1)
        spread = index.unsqueeze(1).expand_as(x)
        scattered = x.cos().scatter_reduce(0, spread, x, reduce, include_self=own)
        return scattered, x.cos().index_reduce_(0, index, x, reduce, include_self=own)

    assert_replaced(gathered, "index_reduce", (6, 3), (9, 2))


@pytest.mark.parametrize(
    "pool",
    [
        nn.AdaptiveAvgPool2d((3, None)),
        nn.AdaptiveAvgPool3d(5),
        nn.AdaptiveMaxPool2d(1),
        nn.AdaptiveMaxPool2d(3, return_indices=True),
        nn.AdaptiveMaxPool3d((1, 2, 6)),
        Calling(lambda x: functional.adaptive_max_pool1d(x[0], 3)),
        Calling(partial(functional.interpolate, size=3, mode="area")),
    ],
)
def test_adaptive_pooling_holds_for_any_size(pool):
    assert_replaced(pool, "pool", (2, 3, 6, 8), (1, 2, 11, 5))


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
@pytest.mark.parametrize("whole", [False, True])
def test_a_packed_sequence_runs_padded(kind, whole):
    def tagged(x, layer):
        lengths = (x[:, 1:, 0] > 0).sum(1) + 1
        lengths = lengths.tolist() if whole else lengths
        packed = rnn.pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False)
        steps, state = layer(packed)
        return rnn.pad_packed_sequence(steps, True, -1, x.size(1) if whole else None), state

    model = Calling(tagged, kind(3, 4, num_layers=2, bidirectional=True))
    assert_replaced(model, "_pack", (3, 6, 3), (4, 9, 3))


def test_a_branch_on_lengths_in_a_list_is_still_seen():
    def branching(x, layer):
        return layer(x)[0] if (x[:, :, 0] > 0).sum(1).tolist()[0] > 5 else x

    rewriting.apply(module := flattened(Calling(branching, nn.GRU(3, 3))))
    axes = Axes([random(2, 3, 3)], [TensorSpec(name="x", dtype="float32", shape=(2, 3, 3))])
    with pytest.raises(UnsupportedError, match=r"bakes in .* test_rewriting\.py"):
        graphs.trace(module, axes)


def test_a_box_with_swapped_corners_becomes_empty():
    given = torch.tensor([[0, 1, 4, 5], [4, 1, 0, 5]])
    assert boxes.without_inverted(given).tolist() == [[0, 1, 4, 5], [4, 1, 4, 5]]


def test_fake_quantisation_becomes_rounding():
    model = models.QuantizationAware()
    model(random(4, 3, 5, 5))
    model.apply(torch.ao.quantization.disable_observer)
    assert_replaced(model, "quant", (2, 3, 4, 4), (1, 3, 5, 6))


@pytest.mark.parametrize(
    "capture", [torch.jit.script, partial(torch.jit.trace, example_inputs=random(2, 64))]
)
def test_torchscript_is_rewritten_for_any_size(capture):
    model = models.Denoiser().eval()
    rewriting.apply(module := flattened(capture(model)))
    dynamic = {"inputs": ([torch.export.Dim.AUTO] * 2,)}
    program = torch.export.export(module, (random(2, 64),), dynamic_shapes=dynamic)
    assert "stft" not in str(program.graph)
    assert "aten._convolution" not in str(program.graph)
    assert_same(model, program.module(check_guards=False), random(3, 101))


def test_a_check_in_the_model_is_still_seen_to_be_harmless():
    def checked(x):
        assert x.isfinite().all()
        return x.inverse()

    rewriting.apply(module := flattened(Calling(checked)))
    axes = Axes([random(2, 3, 3)], [TensorSpec(name="x", dtype="float32", shape=(None, 3, 3))])
    assert not graphs.trace(module, axes).conditions


def test_the_stage_makes_a_model_convertible_and_passes_over_a_plain_one(bench):
    source = models.loaded(bench, models.Denoiser, inputs="wave[2,64]")
    traced = bench.run("torch.trace", model=bench.run("torch.rewrite", model=source))
    result = bench.run("torch.to_onnx", model=traced)
    assert bench.run("validate", reference=source, candidate=result).status == "passed"
    with pytest.raises(UnsupportedError, match="no operation that a rewrite replaces"):
        bench.run("torch.rewrite", model=models.loaded(bench, models.Dense))
