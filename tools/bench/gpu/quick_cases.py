"""Small cases, at sizes that fill no tile. Only their bits are checked."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gpu import quant_linear
from gpu.case import Arrays, Case, Draw, Function, floats, indices
from gpu.resnet import resnet
from gpu.transformer import Attention, Bert, decoder, layer_norm, sentences

BATCH = {0: "batch"}
SEQUENCE = {0: "batch", 1: "length"}


class Formula(nn.Module):
    def __init__(self, function: Function) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Any:
        return self.function(x)


def _mlp() -> nn.Module:
    return nn.Sequential(
        nn.Linear(67, 259), nn.GELU(), nn.Linear(259, 1031), nn.ReLU(), nn.Linear(1031, 5)
    )


def _convolutions() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 17, 5, 2, 2), nn.ReLU()),
        *(nn.Conv2d(17, 66, 3, padding=1), nn.ReLU()),
        *(nn.Conv2d(66, 33, 1), nn.SiLU()),
        nn.Conv2d(33, 21, (1, 3), padding=(0, 2), dilation=2, groups=3),
    )


def _depthwise() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 19, 1), nn.ReLU6()),
        *(nn.Conv2d(19, 19, 3, padding=1, groups=19), nn.Hardswish()),
        *(nn.Conv2d(19, 38, 5, 2, 2, groups=19), nn.ReLU()),
        *(nn.AvgPool2d(2), nn.Conv2d(38, 7, 1)),
    )


def _pools(x: Tensor) -> tuple[Tensor, ...]:
    return (
        functional.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        functional.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
        functional.adaptive_avg_pool2d(x, 1),
        functional.interpolate(x, scale_factor=2, mode="bilinear"),
    )


def _maps(x: Tensor) -> tuple[Tensor, ...]:
    names = "exp", "log", "sqrt", "rsqrt", "tanh", "sigmoid", "erf", "sin", "round", "relu"
    simple = (getattr(torch, name)(x) for name in names)
    return *simple, functional.gelu(x), x * x + x, 1 / x, x / 3, x.clamp(-1, 2), x > 0


def _extremes(rows: int) -> Draw:
    """Floats of every magnitude, with subnormal ones, zeros, ties, infinities and NaN."""

    def draw(random: np.random.Generator) -> Arrays:
        x = random.standard_normal((rows, 131)) * 4
        x[:, :40] *= 10 ** random.uniform(-45, 36, (rows, 40))
        x[:, -9:] = 0.0, -0.0, np.inf, -np.inf, np.nan, 0.5, -1.5, 2.5, 1e-40
        return (x.astype(np.float32),)

    return draw


def _reductions(x: Tensor) -> tuple[Tensor, ...]:
    return x.sum(-1), x.mean(1), x.amax(-1), x.argmax(-1), x.cumsum(-1)


def _views(x: Tensor) -> tuple[Tensor, ...]:
    joined = torch.cat([x[:, 1::2], x * 2], 1)
    return joined.transpose(1, 2), functional.pad(x, (2, 1)), x.flip(-1)


def _last_out_of_range(random: np.random.Generator) -> Arrays:
    ids = random.integers(101, size=(3, 7))
    ids[-1, -1] = 1 << 30
    return (ids,)


def _batched(
    name: str,
    build: Callable[[], nn.Module],
    shape: tuple[int, ...],
    batches: tuple[int, ...] = (3, 1),
    quantize: str = "none",
) -> Case:
    inputs = {f"batch {n}": floats((n, *shape)) for n in batches}
    return Case(name, build, inputs, quantize, free=(BATCH,))


def _quant_linear(name: str, depth: int, width: int, attributes: str) -> Case:
    return Case(
        name,
        partial(quant_linear.Weights, depth, width),
        {f"{n} rows": floats((n, depth)) for n in (129, 1, 300)},
        qir=quant_linear.qir("rows", depth, width, attributes),
    )


def quick_cases() -> list[Case]:
    rows, image = (131, 1, 7, 517), (3, 29, 23)
    tokens = {
        f"{n} x {length}": indices(211, n, length) for n, length in ((2, 37), (1, 1), (1, 70))
    }
    shapes = (3, 19), (1, 131), (17, 250), (15, 300)
    texts = {f"{n} x {length}": sentences(211, n, length) for n, length in shapes}
    tiny_bert = partial(Bert, 211, 128, 2, 2)
    softmaxes = partial(Formula, lambda x: (x.softmax(-1), x.log_softmax(-1), x.softmax(1)))
    return [
        Case("encoder_dynamic", tiny_bert, texts, "dynamic", free=(SEQUENCE,) * 3),
        Case("encoder_static", tiny_bert, texts, "static", free=(SEQUENCE,) * 3),
        Case("decoder_float", partial(decoder, 211), tokens, free=(SEQUENCE,)),
        Case("decoder_dynamic", partial(decoder, 211), tokens, "dynamic", free=(SEQUENCE,)),
        _batched("residual_static", partial(resnet, (2, 1), 16, 45), (3, 45, 45), (3, 1), "static"),
        _batched("linear_float", _mlp, (67,), rows),
        _batched("linear_dynamic", _mlp, (67,), rows, "dynamic"),
        _batched("linear_static", _mlp, (67,), rows, "static"),
        _quant_linear("quant_linear_even", 256, 384, "rounding = even"),
        _quant_linear("quant_linear_away", 1001, 131, "rounding = away, activation = relu"),
        _quant_linear("quant_linear_outward", 33, 7, "min_bound = -90, max_bound = 100"),
        _batched("conv_float", _convolutions, image),
        _batched("conv_static", _convolutions, image, quantize="static"),
        _batched("depthwise_float", _depthwise, image),
        _batched("depthwise_static", _depthwise, image, quantize="static"),
        _batched("attention_float", partial(Attention, 60, 3), (77, 60)),
        _batched("pools", partial(Formula, _pools), (5, 13, 10)),
        _batched("softmax", softmaxes, (5, 1003)),
        _batched("layer_norm", partial(layer_norm, 771), (771,), rows),
        _batched("reductions", partial(Formula, _reductions), (37, 4099)),
        _batched("views", partial(Formula, _views), (7, 33)),
        _batched("topk", partial(Formula, lambda x: (*(x * 2).topk(5), x.relu())), (1001,)),
        Case(
            "maps",
            partial(Formula, _maps),
            {f"{n} rows": _extremes(n) for n in (67, 1)},
            free=(BATCH,),
        ),
        Case(
            "lookup",
            lambda: nn.Sequential(nn.Embedding(101, 35), nn.Linear(35, 9)),
            {"3 x 7": indices(101, 3, 7), "1 x 1": indices(101, 1, 1)},
            free=(SEQUENCE,),
            refused=_last_out_of_range,
        ),
        Case(
            "lookup_int8",
            lambda: nn.Sequential(nn.Embedding(101, 67), layer_norm(67), nn.Linear(67, 9)),
            {"3 x 7": indices(101, 3, 7)},
            "dynamic",
            "compact",
            refused=_last_out_of_range,
        ),
    ]
