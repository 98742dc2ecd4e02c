"""The short-time Fourier transform and its inverse as convolutions, and their windows."""

import math
from typing import Any

import torch
from torch.nn import functional

from convpipe_torch.rewrites import complex_numbers, fourier


def stft(
    input: Any,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Any = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Any:
    if align_to_window or complex_numbers.is_complex(input) or complex_numbers.is_complex(window):
        return NotImplemented
    n_fft = int(n_fft)
    bins = n_fft if onesided is False else n_fft // 2 + 1
    signal = input.unsqueeze(-2) if input.dim() == 2 else input.reshape(1, 1, -1)
    if center:
        signal = functional.pad(signal, [n_fft // 2] * 2, pad_mode)
    cosines, sines = complex_numbers.parts(fourier.waves(bins, n_fft, n_fft, input.dtype))
    kernel = torch.cat([cosines, -sines]) * _centred(window, win_length, n_fft, input)
    if normalized:
        kernel = kernel / math.sqrt(n_fft)
    both = functional.conv1d(signal, kernel.unsqueeze(1), stride=int(hop_length or n_fft // 4))
    both = both if input.dim() == 2 else both[0]
    real, imaginary = both[..., :bins, :], both[..., bins:, :]
    if return_complex:
        return complex_numbers.joined(real, imaginary)
    return torch.stack([real, imaginary], -1)


def stft_of_padded(
    input: Any,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Any = None,
    *options: Any,
    **named: Any,
) -> Any:
    """`stft` as a captured graph calls it."""
    return stft(input, n_fft, hop_length, win_length, window, False, "", *options, **named)


def istft(
    input: Any,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Any = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: Any = None,
    return_complex: bool = False,
) -> Any:
    """Add up the overlapping frames, and divide by what the windows add up to."""
    if return_complex or complex_numbers.is_complex(window):
        return NotImplemented
    n_fft = int(n_fft)
    bins, hop = n_fft // 2 + 1, int(hop_length or n_fft // 4)
    spectrum = torch.cat([part[..., :bins, :] for part in complex_numbers.parts(input)], -2)
    spectrum = spectrum if input.dim() == 3 else spectrum.unsqueeze(0)
    window = _centred(window, win_length, n_fft, spectrum)
    cosines, sines = complex_numbers.parts(fourier.waves(bins, n_fft, n_fft, spectrum.dtype))
    counts = fourier.mirror_counts(n_fft).unsqueeze(1).to(spectrum.dtype)
    scale = window / (math.sqrt(n_fft) if normalized else n_fft)
    kernel = torch.cat([cosines * counts, -sines * counts]) * scale
    wave = functional.conv_transpose1d(spectrum, kernel.unsqueeze(1), stride=hop)
    frames = torch.ones_like(spectrum[:1, :1])
    overlap = functional.conv_transpose1d(frames, (window * window).reshape(1, 1, -1), stride=hop)
    wave = (wave / overlap.clamp(min=1e-11))[:, 0]
    margin = n_fft // 2 if center else 0
    if length is not None:
        wave = fourier.fitted(wave[:, margin:], length)
    elif margin:
        wave = wave[:, margin:-margin]
    return wave if input.dim() == 3 else wave[0]


def cosine_window(
    window_length: Any, periodic: bool = True, *, weights: tuple[float, ...], **options: Any
) -> Any:
    """A sum of cosines, as the windows of Hann, Hamming and Blackman are."""
    if options.keys() & {"alpha", "beta"}:
        weights = (options.get("alpha", weights[0]), -options.get("beta", -weights[1]))
    steps = torch.arange(window_length).to(options.get("dtype") or torch.float32)
    angles = 2 * math.pi * steps / (steps[-1:] + int(periodic)).clamp(min=1)
    window = sum(weight * (k * angles).cos() for k, weight in enumerate(weights))
    return torch.where(steps[-1:] == 0, torch.ones_like(steps), window)


def _centred(window: Any, win_length: int | None, n_fft: int, signal: Any) -> Any:
    """The window in the middle of a frame."""
    size = int(win_length or n_fft)
    window = signal.new_ones(size) if window is None else window
    left = (n_fft - size) // 2
    return functional.pad(window, [left, n_fft - size - left]) if size < n_fft else window
