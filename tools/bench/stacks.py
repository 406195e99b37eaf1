"""The sweep: small float networks of convolutions with few channels, as in audio and OCR models."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Stack:
    """Convolutions that differ only in their channels, with a ReLU between each two."""

    rank: int  # 1 for sound, 2 for images.
    size: int  # Of the input, along each of those axes.
    channels: tuple[int, ...]  # The input's, and then each layer's.
    window: int
    stride: int = 1
    dilation: int = 1
    transposed: bool = False
    depthwise: bool = False

    @property
    def name(self) -> str:
        """As in conv1d-1-16-k9-s2-n8000. It has every field, so that no cached file goes stale."""
        kind = "deconv" if self.transposed else "dwconv" if self.depthwise else "conv"
        sizes = {"k": self.window, "s": self.stride, "d": self.dilation, "n": self.size}
        shown = [f"{key}{size}" for key, size in sizes.items() if size > 1 or key == "k"]
        return "-".join([f"{kind}{self.rank}d", *map(str, self.channels), *shown])

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Of one sample."""
        return (self.channels[0], *[self.size] * self.rank)


STACKS = [
    Stack(1, 48000, (1, 1), window=127),
    Stack(1, 16000, (1, 16), window=251),
    Stack(1, 160000, (1, 32), window=400, stride=160),
    Stack(1, 64000, (1, 32, 32), window=10, stride=5),
    Stack(1, 16000, (2, 4, 4, 4), window=3),
    Stack(1, 16000, (8, 8, 8), window=15),
    Stack(1, 16000, (16, 16, 16), window=7),
    Stack(1, 8000, (32, 32, 32), window=3, dilation=9),
    Stack(1, 8000, (32, 32, 32), window=11, dilation=5),
    Stack(1, 24000, (32, 1), window=7),
    Stack(1, 4000, (32, 32, 32), window=31, depthwise=True),
    Stack(1, 250, (32, 16, 8), window=16, stride=8, transposed=True),
    Stack(1, 4000, (32, 16, 8), window=4, stride=2, transposed=True),
    Stack(2, 256, (1, 1), window=5),
    Stack(2, 128, (1, 4, 8, 8), window=3),
    Stack(2, 224, (3, 16, 32), window=3, stride=2),
    Stack(2, 224, (3, 32), window=7, stride=2),
    Stack(2, 96, (8, 12, 12), window=5),
    Stack(2, 96, (16, 16, 16), window=3),
    Stack(2, 56, (32, 32, 32), window=3, dilation=2),
    Stack(2, 128, (16, 32, 8), window=1),
    Stack(2, 96, (24, 24, 24), window=5, depthwise=True),
    Stack(2, 96, (24, 24, 1), window=2, stride=2, transposed=True),
    Stack(2, 56, (32, 16, 3), window=4, stride=2, transposed=True),
]
