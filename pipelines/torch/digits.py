"""A small classifier of scikit-learn's digits, as a torch model and as a LightningModule."""

from collections.abc import Iterator
from typing import Any

import torch
from sklearn.datasets import load_digits


class Classifier(torch.nn.Sequential):  # type: ignore[misc]
    def __init__(self, channels: int = 8) -> None:
        super().__init__(
            torch.nn.Conv2d(1, channels, 3),
            torch.nn.BatchNorm2d(channels),
            torch.nn.ReLU(),
            torch.nn.Flatten(),
            torch.nn.Dropout(0.1),
            torch.nn.Linear(36 * channels, 10),
        )

    def forward(self, image: Any) -> Any:
        return super().forward(image)


def _batches(rows: slice) -> Iterator[tuple[Any, Any]]:
    digits = load_digits()
    images = torch.tensor(digits.images[rows, None] / 16, dtype=torch.float32)
    return zip(images.split(50), torch.tensor(digits.target[rows]).split(50), strict=True)


def training_batches() -> list[tuple[Any, Any]]:
    return list(_batches(slice(0, 1300)))


def held_out_batches() -> list[tuple[Any, Any]]:
    return list(_batches(slice(1300, None)))
