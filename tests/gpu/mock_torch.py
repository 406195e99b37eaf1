"""As much of PyTorch as qcc uses for CUDA tensors, on the emulator's memory."""

import ctypes
import types
from dataclasses import dataclass

import numpy as np

float32, int8, uint8, int32, int64, bool, float64 = map(
    np.dtype, ["float32", "int8", "uint8", "int32", "int64", "bool", "float64"]
)
device = str
nn = export = types.SimpleNamespace(Module=types.NoneType, ExportedProgram=types.NoneType)


@dataclass
class Stream:
    cuda_stream: int = 0
    waits: int = 0

    def synchronize(self):
        self.waits += 1


stream = Stream()
cuda = types.SimpleNamespace(current_stream=lambda device: stream)


def _call(name, *arguments):
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert driver.cuCtxPushCurrent_v2(context) == 0
    assert getattr(driver, name)(*map(ctypes.c_uint64, arguments)) == 0
    assert driver.cuCtxPopCurrent_v2(None) == driver.cuDevicePrimaryCtxRelease_v2(0) == 0


class Tensor:
    """Always on the GPU. Its memory is never freed."""

    is_cuda, device = True, "cuda:0"

    def __init__(self, array):
        array, address = np.require(array, requirements="C"), ctypes.c_uint64()
        if array.size:
            _call("cuMemAlloc_v2", ctypes.addressof(address), array.nbytes)
        _call("cuMemcpyAsync", address.value, array.ctypes.data, array.nbytes, 0)
        self.shape, self.dtype, self._address = array.shape, array.dtype, address.value

    def numpy(self, force=False):
        if not force:
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        array = np.empty(self.shape, self.dtype)
        _call("cuMemcpyAsync", array.ctypes.data, self._address, array.nbytes, 0)
        return array

    def data_ptr(self):
        return self._address

    def element_size(self):
        return self.dtype.itemsize

    def is_floating_point(self):
        return self.dtype.kind == "f"

    def to(self, target):
        return self if isinstance(target, str) else Tensor(self.numpy(force=True).astype(target))

    def float(self):
        return self.to(float32)

    def contiguous(self):
        return self

    resolve_neg = contiguous


from_numpy = Tensor


def empty(shape, dtype, device):
    return Tensor(np.full(shape, 77, dtype))
