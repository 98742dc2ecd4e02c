"""Tiny torch models. Tests name them as --model-class does."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn


def named(name):
    return Path(f"{__file__}:{name}")


def saved(model, path="model.pt", **options):
    torch.save(model.state_dict(), path, **options)
    return Path(path).absolute()


def loaded(bench, kind, **options):
    return bench.run("load", path=saved(kind()), model_class=named(kind.__name__), **options)


def same_answer(bench, artifact, model, x):
    (answer,) = bench.open(artifact)({artifact.signature.inputs[0].name: x.numpy()}).values()
    np.testing.assert_allclose(answer, model.eval()(x).detach().numpy(), atol=1e-5)


class Net(nn.Module):
    def __init__(self, width=4, classes=3):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, width, 3), nn.BatchNorm2d(width), nn.Dropout())
        self.head = nn.Linear(width, classes)

    def forward(self, image):
        return self.head(self.body(image).relu().mean((2, 3)))


class Dense(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 3)

    def forward(self, x):
        return self.fc(x)


class OwnModule(nn.Module):
    def __init__(self):
        super().__init__()
        self.module = Dense()

    def forward(self, x):
        return self.module(x)


class Branching(Dense):
    def forward(self, x):
        if x.sum() > 0:
            return self.fc(x)
        return self.fc(x) + 9


class RareBranch(Dense):
    def forward(self, x, **unscriptable):
        return self.fc(x) * (2 if x.max() > 1e6 else 1)


class ThroughNumpy(Dense):
    def forward(self, x):
        return self.fc(x - torch.tensor(np.median(x.numpy())))


class Asserting(Dense):
    def forward(self, x, **unscriptable):
        if x.isnan().any():
            raise ValueError("NaN")
        return self.fc(x)


class BatchLoop(Dense):
    def forward(self, x, **unscriptable):
        return torch.stack([self.fc(row) for row in x])


class Unsaved(Dense):
    def __init__(self):
        super().__init__()
        self.shift = torch.randn(4)

    def forward(self, x):
        return self.fc(x + self.shift)


class Labels(Dense):
    def forward(self, x):
        return self.fc(x).argmax(1)


@dataclass
class Answer:
    difference: torch.Tensor
    nothing: None
    more: dict


class Pair(Dense):
    def forward(self, a, b, unused, scale):
        a += 1
        return Answer(self.fc(a - b) * scale, None, {"a": a.sum(1), "both": (a * b, b.exp())})


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.lstm = nn.Embedding(11, 4), nn.LSTM(4, 5, batch_first=True)

    def forward(self, tokens):
        return self.lstm(self.table(tokens))[0][:, -1]


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)

    def forward(self, x):
        return self.layer(x)


class PNet(nn.Module):
    """The proposal network of MTCNN."""

    def __init__(self):
        super().__init__()
        for index, (before, after) in enumerate([(3, 10), (10, 16), (16, 32)], 1):
            self.add_module(f"conv{index}", nn.Conv2d(before, after, 3))
            self.add_module(f"prelu{index}", nn.PReLU(after))
        self.conv4_1, self.conv4_2 = nn.Conv2d(32, 2, 1), nn.Conv2d(32, 4, 1)

    def forward(self, image):
        x = nn.functional.max_pool2d(self.prelu1(self.conv1(image)), 2, ceil_mode=True)
        x = self.prelu3(self.conv3(self.prelu2(self.conv2(x))))
        return {"boxes": self.conv4_2(x), "faces": self.conv4_1(x).softmax(1)}


class FixedLength(Dense):
    def forward(self, x, **unscriptable):
        return self.fc(x) / len(self.fc.bias) / int(x.shape[1])


class SkipConnection(nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.up = nn.Conv2d(3, 2, 2, 2), nn.ConvTranspose2d(2, 2, 2, 2)

    def forward(self, image):
        up = self.up(self.down(image))
        if up.shape[2:] != image.shape[2:]:
            up = nn.functional.interpolate(up, size=image.shape[2:])
        return torch.cat([image, up], 1)


class Counting(Dense):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return self.fc(x)


class WarmingUp(Counting):
    def forward(self, x):
        return super().forward(x) * (2 if self.calls > 500 else 1)


class CountingInNumpy(Dense):
    def __init__(self):
        super().__init__()
        self.calls = np.zeros(1)

    def forward(self, x):
        self.calls += 1
        return self.fc(x) * (2 if self.calls[0] > 500 else 1)


class Twice(nn.Module):
    def __init__(self, tied=True):
        super().__init__()
        self.a, self.b = nn.Linear(4, 4), nn.Linear(4, 4)
        if tied:
            self.b.weight = self.a.weight

    def forward(self, x):
        return self.b(self.a(x))


class KeywordsOnly(Dense):
    def forward(self, *, a, b):
        return self.fc(a - b)


class AnyKeywords(Dense):
    def forward(self, **named):
        return self.fc(named["a"] - named["b"])


class PositionsOnly(Dense):
    def forward(self, a, b, /):
        return self.fc(a - b)


class Rest(Dense):
    def forward(self, a, *rest, scale=1):
        return self.fc(a - rest[0]) * scale


class Denoiser(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("window", torch.hann_window(16))
        self.gate = nn.Conv1d(9, 9, 1)

    def forward(self, wave):
        spectrum = torch.stft(wave, 16, window=self.window, return_complex=True)
        masked = spectrum * self.gate(spectrum.abs()).sigmoid()
        return torch.istft(masked, 16, window=self.window, length=wave.shape[-1])


class QuantizationAware(nn.Sequential):
    def __init__(self):
        super().__init__(torch.ao.quantization.QuantStub(), nn.Conv2d(3, 4, 3))
        self.qconfig = torch.ao.quantization.get_default_qat_qconfig("x86")
        torch.ao.quantization.prepare_qat(self, inplace=True)
