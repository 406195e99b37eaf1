"""Lets torch.export trace what torch.ao.quantization has prepared or converted.

It can trace neither a quantized tensor nor a module that reads its own scale. So while it runs,
such a tensor is its dequantized value, and such a module gives way to one written with
`quantize`, `dequantize` and float ops. qcc makes integer kernels of those again.

PyTorch has deprecated its quantized types and `torch.ao`. They are touched only once a model is
found to use them, so that all else outlives them.
"""

from qcc.torch.quantized.modules import stand_ins
from qcc.torch.quantized.tensors import QuantizedTensors

__all__ = ["QuantizedTensors", "stand_ins"]
