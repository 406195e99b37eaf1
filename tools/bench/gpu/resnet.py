"""ResNet-50, with the structure of torchvision's."""

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


class ConvNorm(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1, gain: float = 1):
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs, momentum=None)
        nn.init.uniform_(self.norm.weight, 0.7 * gain, 1.3 * gain)
        nn.init.normal_(self.norm.bias, 0.2 * gain, 0.2 * gain)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(self.conv(x))


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        outputs = 4 * width
        self.narrow, self.middle = ConvNorm(inputs, width, 1), ConvNorm(width, width, 3, stride)
        self.widen = ConvNorm(
            width, outputs, 1, gain=0.2
        )  # As after training, a block adds little.
        same = inputs == outputs and stride == 1
        self.shortcut = nn.Identity() if same else ConvNorm(inputs, outputs, 1, stride)

    def forward(self, x: Tensor) -> Tensor:
        y = self.widen(self.middle(self.narrow(x).relu_()).relu_())
        y += self.shortcut(x)
        return y.relu_()


def resnet(depths: tuple[int, ...] = (3, 4, 6, 3), width: int = 64, size: int = 224) -> nn.Module:
    """Its batch norms have the statistics of random images of that size."""
    layers = [ConvNorm(3, width, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)]
    channels = width
    for stage, depth in enumerate(depths):
        for block in range(depth):
            layers.append(Bottleneck(channels, width << stage, 2 if stage and not block else 1))
            channels = 4 * width << stage
    network = nn.Sequential(
        *layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000)
    )
    with torch.no_grad():
        network(torch.randn(2, 3, size, size))
    return network


def fold_batch_norms(network: nn.Module) -> None:
    for pair in [module for module in network.modules() if isinstance(module, ConvNorm)]:
        pair.conv, pair.norm = fuse_conv_bn_eval(pair.conv, pair.norm), nn.Identity()
