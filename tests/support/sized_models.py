"""Tiny torch models whose code looks at sizes. `**unscriptable` keeps torch.jit.script out."""

import torch
from torch import nn
from torch.nn import functional


class Audio(nn.Module):
    shape, example = (None, 1, None), (2, 1, 32)

    def __init__(self):
        super().__init__()
        self.layer = nn.Conv1d(1, 4, 5, 4)


class Text(nn.Module):
    shape, example = (None, None, 8), (2, 32, 8)

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(8, 8)


class Image(nn.Module):
    shape, example = (None, 3, None, None), (2, 3, 32, 32)

    def __init__(self):
        super().__init__()
        self.layer = nn.Conv2d(3, 4, 3, 2, 1)


class TenSeconds(Audio):
    def forward(self, x):
        if x.shape[2] / 16000 > 10:
            x = x[:, :, :160000]
        return self.layer(x).relu().mean(2)


class PaddedAfterItsCut(Audio):
    def forward(self, x):
        x = x[:, :, :20]
        return self.layer(functional.pad(x, (0, 20 - x.shape[2])) if x.shape[2] < 20 else x)


class Clipped(Audio):
    def forward(self, x):
        x = x[:, :, :1000]
        return self.layer(x).sum(2) / x.shape[2]


class Checking(Audio):
    def forward(self, x):
        if x.shape[2] > 5000:
            message = "too long"
            raise ValueError(message)
        assert x.shape[2] % 4 == 0
        return self.layer(x)


class ByLength(Audio):
    def forward(self, x):
        return self.layer(x).reshape(len(x), -1) * (2 if len(x) > 100 else 1)


class ByInt(Audio):
    def forward(self, x):
        return self.layer(x).sum(2) / int(x.shape[2])


class Windows(Text):
    def forward(self, x, **unscriptable):
        parts = [x[:, start : start + 128] for start in range(0, x.shape[1], 128)]
        return torch.cat([self.layer(part).softmax(1) for part in parts], 1)


class Split(Text):
    def forward(self, x):
        return torch.cat([self.layer(part).softmax(1) for part in x.split(128, 1)], 1)


class SingleStep(Text):
    def forward(self, x):
        return self.layer(x) if x.shape[1] == 1 else self.layer(x).cumsum(1) / 2


class Positions(Text):
    def __init__(self):
        super().__init__()
        self.positions = nn.Parameter(torch.randn(1, 512, 8))
        self.layer = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)

    def forward(self, x):
        return self.layer(x + self.positions[:, : x.shape[1]])


class Shrunk(Image):
    def forward(self, x):
        scale = 100 / max(x.shape[2], x.shape[3])
        if scale < 1:
            x = functional.interpolate(x, [int(x.shape[2] * scale), int(x.shape[3] * scale)])
        return self.layer(x)


class Tiled(Image):
    def forward(self, x, **unscriptable):
        if x.shape[2] * x.shape[3] > 90_000:
            return torch.cat([self.layer(tile) for tile in x.chunk(2, 2)], 2)
        return self.layer(x)


class Upright(Image):
    def forward(self, x):
        return self.layer(x.transpose(2, 3) if x.shape[2] / x.shape[3] > 1.5 else x)


class PaddedIfNeeded(Image):
    def forward(self, x):
        if x.shape[2] % 8:
            x = functional.pad(x, (0, 0, 0, -x.shape[2] % 8))
        return self.layer(x)


class DownToOnePixel(Image):
    def __init__(self):
        super().__init__()
        self.layer = nn.Sequential(
            self.layer, nn.MaxPool2d(2, ceil_mode=True), nn.Conv2d(4, 4, 1, 8)
        )

    def forward(self, x):
        return self.layer(x).mean((2, 3))


class DecidingLate(DownToOnePixel):
    def forward(self, x):
        return super().forward(x) * (2 if x.shape[2] > 200 else 1)
