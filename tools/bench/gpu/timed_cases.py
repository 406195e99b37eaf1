"""The cases that are timed as well as checked."""

from functools import partial

import torch
from torch import Tensor, nn

from gpu import quant_linear
from gpu.case import Case, Function, floats
from gpu.resnet import fold_batch_norms, resnet
from gpu.transformer import Bert, sentences

BATCH = {0: "batch"}
TOKENS = 128


def _float_peer(network: nn.Module, dtype: torch.dtype) -> dict[str, Function]:
    fold_batch_norms(network)
    network.to(dtype=dtype, memory_format=torch.channels_last)

    def bind(*inputs: Tensor) -> Function:
        return partial(
            network,
            *(
                x.to(dtype, memory_format=torch.channels_last) if x.dim() == 4 else x
                for x in inputs
            ),
        )

    return {f"PyTorch {str(dtype).removeprefix('torch.')}": bind}


def timed_cases(batch: int) -> list[Case]:
    rows = batch * TOKENS
    return [
        Case(
            "quant_linear",
            partial(quant_linear.Weights, 4096, 4096),
            {f"{rows} x 4096 x 4096": floats((rows, 4096))},
            qir=quant_linear.qir(rows, 4096, 4096, "rounding = even"),
            peers=quant_linear.peers,
        ),
        Case(
            "bert",
            Bert,
            {f"batch {n}": sentences(30522, n, TOKENS) for n in (1, batch)},
            "dynamic",
            free=(BATCH,) * 3,
            peers=_float_peer,
        ),
        Case(
            "resnet50",
            resnet,
            {f"batch {n}": floats((n, 3, 224, 224)) for n in (1, batch)},
            "static",
            free=(BATCH,),
            peers=_float_peer,
        ),
    ]
