"""How far a node's result may be from another implementation's, given the same inputs."""

from enum import IntEnum

import numpy as np

from tensors import F32


class Tolerance(IntEnum):
    EXACT = 0
    ROUNDED = 1  # A function of single elements.
    SUMMED = 2  # Terms may cancel, so the error goes by the largest number involved.
    CODES = 3  # The same for floats; a code may fall on either side of a tie.
    DYNAMIC = 4  # A float that is made from such codes, which are not to be seen.


EXACT, ROUNDED, SUMMED, CODES, DYNAMIC = Tolerance


def magnitude(arrays):
    floats = (np.abs(array[np.isfinite(array)]) for array in arrays if array.dtype == F32)
    return max([1.0, *(float(array.max(initial=0)) for array in floats)])


def assert_close(found, expected, tolerance, operands, what):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), (
        f"{what}: found {found.dtype}{list(found.shape)}, "
        f"expected {expected.dtype}{list(expected.shape)}"
    )
    if found.tobytes() == expected.tobytes():
        return
    if found.dtype == F32 and tolerance != EXACT:
        share = 1 / 255 if tolerance == DYNAMIC else 1e-5
        floor = 1e-6 if tolerance == ROUNDED else share * magnitude([expected, *operands])
        near = np.isclose(found, expected, 1e-5, floor, equal_nan=True)
    elif found.dtype.itemsize == 1 and tolerance == CODES:
        near = np.abs(found.astype(int) - expected) <= 1
    else:
        near = (found == expected) | ((found != found) & (expected != expected))
    assert near.all(), (
        f"{what}: at {np.argwhere(~near)[:4].tolist()} of {list(found.shape)}, "
        f"found {found[~near][:4]}, expected {expected[~near][:4]}"
    )
