"""The same classifier as a LightningModule."""

from typing import Any

import lightning
import torch
from digits import Classifier, held_out_batches


class LitClassifier(lightning.LightningModule):  # type: ignore[misc]
    def __init__(self, channels: int, rate: float = 0.01) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.net = Classifier(channels)
        self.example_input_array = torch.zeros(1, 1, 8, 8)

    def forward(self, image: Any) -> Any:
        return self.net(image)

    def training_step(self, batch: Any, index: int) -> Any:
        return torch.nn.functional.cross_entropy(self(batch[0]), batch[1])

    def validation_step(self, batch: Any, index: int) -> None:
        self.log("val_acc", (self(batch[0]).argmax(1) == batch[1]).float().mean())

    def val_dataloader(self) -> Any:
        return held_out_batches()

    def configure_optimizers(self) -> Any:
        return torch.optim.Adam(self.parameters(), self.hparams.rate)
