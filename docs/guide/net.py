"""The guide's PyTorch model."""

from torch import Tensor, nn


class Net(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 32, 3, padding=1)
        self.act1 = nn.LeakyReLU(0.1)
        self.conv2 = nn.Conv2d(32, 32, 5, padding=2, stride=2)
        self.act2 = nn.LeakyReLU(0.1)
        self.conv3 = nn.Conv2d(32, 64, 3, padding=1)
        self.head = nn.Linear(64, 3)

    def forward(self, image: Tensor) -> Tensor:
        x = self.act1(self.conv1(image))
        x = self.act2(self.conv2(x))
        return self.head(self.conv3(x).amax((2, 3)))
