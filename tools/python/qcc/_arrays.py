"""From what callers have to the dense arrays that C reads, without a copy wherever possible."""

import sys
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qcc.errors import DataError

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Names: TypeAlias = tuple[bytes | None, ...] | None

# In the order of qcc_dtype.
DTYPES = tuple(map(np.dtype, ["f4", "i1", "u1", "i4", "i8", "?", "f8", "i2", "u2", "u4", "u8"]))
DLPACK_CPU = 1


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def encode_names(names: Iterable[object]) -> Names:
    return tuple(None if name is None else encode(str(name)) for name in names)


def is_tensor(value: object) -> bool:
    """Whoever has a tensor has imported torch, so qcc never needs to."""
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_array(value: object) -> bool:
    return hasattr(value, "shape") or hasattr(value, "__dlpack__")


def is_foreign(value: object) -> bool:
    """Whether it is an array that neither NumPy nor PyTorch made, and that speaks DLPack."""
    return hasattr(value, "__dlpack__") and not (isinstance(value, np.ndarray) or is_tensor(value))


def _from_dlpack(value: Any) -> Array:
    try:
        if value.__dlpack_device__()[0] == DLPACK_CPU:
            return np.from_dlpack(value)
        return np.from_dlpack(value, device="cpu")
    except (BufferError, RuntimeError, TypeError) as cause:
        if hasattr(value, "__array__"):  # That may manage a type or a layout that DLPack does not.
            return np.asarray(value)
        raise ValueError(f"DLPack: {cause}") from None


def to_tensors(arrays: list[Array]) -> list[Any]:
    return list(map(sys.modules["torch"].from_numpy, arrays))


def to_array(value: Any) -> Array:
    """Raises RuntimeError, TypeError or ValueError if NumPy cannot hold the value."""
    if not is_tensor(value):
        return _from_dlpack(value) if is_foreign(value) else np.asarray(value)
    try:
        array: Array = value.numpy()
    except (RuntimeError, TypeError):  # It has a gradient, another device, or a type like bfloat16.
        array = (value.float() if value.is_floating_point() else value).numpy(force=True)
    return array


def dense(array: Array, dtype: DType) -> Array:
    return np.require(array, dtype, ("C", "A"))


def nearest_dtype(dtype: DType) -> DType | None:
    """The type of qcc's that holds these numbers; None if they are none."""
    if dtype in DTYPES:
        return dtype
    widest = {"f": np.float64, "i": np.int64, "u": np.int64}.get(dtype.kind)
    return np.dtype(widest) if widest else None


def _convert(array: Array, dtype: DType, label: str, is_literal: bool) -> Array:
    # An integer array for a float input is more often a picture that nobody normalized than not.
    kinds = "biu" if dtype.kind != "f" else "fbiu" if is_literal else "f"
    if array.dtype.kind not in kinds and array.size:
        raise DataError(f"{label}: expected {dtype}, found {array.dtype}")
    with np.errstate(over="ignore"):
        converted = dense(array, dtype)
    lost = np.isinf(converted) & ~np.isinf(array) if dtype.kind == "f" else converted != array
    if lost.any():
        raise DataError(f"{label}: expected {dtype}, which cannot hold {array[lost].flat[0]}")
    return converted


def conform(value: Any, name: str, dtype: DType) -> Array:
    """The value as the input `name`. Floats are rounded; any other change is an error."""
    array = value
    if type(value) is not np.ndarray:
        try:
            array = to_array(value)
        except (RuntimeError, TypeError, ValueError) as cause:
            raise DataError(f"input '{name}': expected an array of {dtype}: {cause}") from None
    if array.dtype != dtype:
        is_literal = isinstance(value, int | list | tuple)
        return _convert(array, dtype, f"input '{name}'", is_literal)
    flags = array.flags
    ready: Array = array if flags.c_contiguous and flags.aligned else dense(array, dtype)
    return ready
