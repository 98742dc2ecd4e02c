"""The list of rewrites: which calls each one replaces, by what, and why."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from convpipe_torch.rewrites import (
    boxes,
    fourier,
    matrices,
    packed_sequences,
    pooling,
    quantization,
    sampling,
    scattering,
    spectrograms,
)


@dataclass(frozen=True)
class Rewrite:
    note: str
    calls: Mapping[str, Callable[..., Any]]
    """By the name of a function or an operator. NotImplemented leaves a call as it is."""
    takes_complex: bool = False


_FOURIER_FORMS: dict[str, Callable[..., Any]] = {
    "": fourier.transform_1d,
    "2": fourier.transform_2d,
    "n": fourier.transform,
}
_WINDOWS = {"hann": (0.5, -0.5), "hamming": (0.54, -0.46), "blackman": (0.42, -0.5, 0.08)}
_POOLS = {
    "adaptive_avg_pool{}d": pooling.average,
    "_adaptive_avg_pool{}d": pooling.average,
    "adaptive_max_pool{}d": pooling.maximum,
    "adaptive_max_pool{}d.default": pooling.maximum_with_indices,
    "adaptive_max_pool{}d_with_indices": pooling.maximum_with_indices,
}

REWRITES = [
    Rewrite(
        "Wrote short-time Fourier transforms as convolutions",
        {
            "stft": spectrograms.stft,
            "stft.default": spectrograms.stft_of_padded,
            "istft": spectrograms.istft,
        },
        takes_complex=True,
    ),
    Rewrite(
        "Wrote windows as sums of cosines",
        {
            f"{name}_window": partial(spectrograms.cosine_window, weights=weights)
            for name, weights in _WINDOWS.items()
        },
    ),
    Rewrite(
        "Wrote Fourier transforms as matrix products",
        {
            f"fft_{kind}{suffix}": partial(form, kind=kind)
            for kind in ("fft", "ifft", "rfft", "irfft")
            for suffix, form in _FOURIER_FORMS.items()
        },
        takes_complex=True,
    ),
    Rewrite(
        "Wrote out the order of frequencies",
        {
            "fft_fftshift": partial(fourier.shift, inverse=False),
            "fft_ifftshift": partial(fourier.shift, inverse=True),
            "fft_fftfreq": partial(fourier.frequencies, halved=False),
            "fft_rfftfreq": partial(fourier.frequencies, halved=True),
        },
        takes_complex=True,
    ),
    Rewrite(
        "Wrote out linear algebra step by step",
        {
            **dict.fromkeys(("inverse", "linalg_inv"), matrices.inverse),
            **dict.fromkeys(("det", "linalg_det"), matrices.determinant),
            **dict.fromkeys(("slogdet", "linalg_slogdet"), matrices.signed_log_determinant),
            **dict.fromkeys(("cholesky", "linalg_cholesky"), matrices.cholesky),
            **dict.fromkeys(("matrix_power", "linalg_matrix_power"), matrices.power),
            **dict.fromkeys(("cdist", "_cdist_forward"), matrices.distances),
            "logdet": matrices.log_determinant,
            "linalg_matrix_exp": matrices.exponential,
            "matrix_exp": matrices.exponential,
            "linalg_solve": matrices.solve,
            "linalg_solve_triangular": matrices.solve_triangular,
            "cholesky_solve": matrices.cholesky_solve,
            "cholesky_inverse": matrices.cholesky_inverse,
        },
    ),
    Rewrite(
        "Wrote the sampling of volumes as gathers",
        {
            "grid_sample": sampling.grid_sample,
            "grid_sampler": sampling.grid_sampler,
            "grid_sampler_3d": sampling.grid_sampler,
        },
    ),
    Rewrite(
        "Wrote affine grids as sums, which hold for any size",
        dict.fromkeys(("affine_grid", "affine_grid_generator"), sampling.affine_grid),
    ),
    Rewrite(
        "Wrote reducing scatters as plain ones with a count",
        {
            "scatter_reduce": scattering.scatter_reduce,
            "index_reduce": scattering.index_reduce,
        },
    ),
    Rewrite(
        "Wrote adaptive pooling so that it holds for any size",
        {
            **{
                name.format(rank): partial(pool, rank=rank)
                for name, pool in _POOLS.items()
                for rank in (1, 2, 3)
            },
            "interpolate": pooling.area_resize,
        },
    ),
    Rewrite(
        "Ran packed sequences padded, with their lengths applied in the graph",
        {
            "_pack_padded_sequence": packed_sequences.pack,
            "_pad_packed_sequence": packed_sequences.pad,
            "__getitem__": packed_sequences.batch_size,
            "as_tensor": packed_sequences.lengths_as_tensor,
            **{
                kind: partial(packed_sequences.recur, kind=kind)
                for kind in ("lstm", "gru", "rnn_tanh", "rnn_relu")
            },
        },
    ),
    Rewrite("Made boxes with swapped corners empty, as `nms` takes them", {"nms": boxes.suppress}),
    Rewrite(
        "Wrote fake quantisation as rounding and clipping",
        {
            "fake_quantize_per_tensor_affine": quantization.per_tensor,
            "fake_quantize_per_channel_affine": quantization.per_channel,
        },
    ),
]
