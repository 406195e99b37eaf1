"""PyTorch's CUDA tensors as inputs and outputs that stay on the GPU."""

import functools
import sys
from typing import Any, TypeAlias

from qcc._arrays import DTYPES, DType, conform, is_tensor, to_tensors

# What the library needs of an input: its qcc_dtype, its shape and its address.
Place: TypeAlias = tuple[int, tuple[int, ...], int]


def is_cuda_tensor(value: Any) -> bool:
    return is_tensor(value) and value.is_cuda


@functools.cache
def _torch_dtypes() -> dict[DType, Any]:
    return {dtype: getattr(sys.modules["torch"], dtype.name, None) for dtype in DTYPES}


def conform_on_gpu(value: Any, name: str, dtype: DType) -> Any:
    """As `conform`, but a CUDA tensor stays one unless converting it needs checks."""
    if not is_cuda_tensor(value):
        return conform(value, name, dtype)
    wanted = _torch_dtypes()[dtype]
    if value.dtype != wanted:
        if not (value.is_floating_point() and dtype.kind == "f" and value.element_size() < 4):
            return conform(value, name, dtype)
        value = value.to(wanted)
    return value.resolve_neg().contiguous()


def place_of(value: Any, dtype: DType) -> Place:
    address = value.data_ptr() if is_tensor(value) else value.ctypes.data
    return DTYPES.index(dtype), tuple(value.shape), address


class Outputs:
    """Makes the tensors that a run writes, once it has their shapes."""

    def __init__(self, device: Any) -> None:
        self._device = device
        self._tensors: list[Any] = []

    def __call__(self, dtype: int, shape: list[int]) -> int:
        torch = sys.modules["torch"]
        tensor = torch.empty(shape, dtype=_torch_dtypes()[DTYPES[dtype]], device=self._device)
        self._tensors.append(tensor)
        address: int = tensor.data_ptr()
        return address

    def gather(self, results: list[Any]) -> list[Any]:
        """`results` has an address for each tensor made here, and an array for any other output."""
        made = iter(self._tensors)
        return [
            next(made) if type(y) is int else to_tensors([y])[0].to(self._device) for y in results
        ]


def finish_other_streams(devices: set[Any], own: Any) -> None:
    """A run follows the default stream of its own GPU, but knows of no other."""
    cuda = sys.modules["torch"].cuda
    for device in devices | {own}:
        stream = cuda.current_stream(device)
        if stream.cuda_stream or device != own:
            stream.synchronize()
