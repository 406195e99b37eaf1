"""A graph's values, each with its elements in every run, and random elements for new ones."""

import operator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

RUNS = range(3)
F32, I8, U8, I32, I64, BOOL = map(np.dtype, ("f4", "i1", "u1", "i4", "i8", "?"))
DTYPES = (F32, I8, U8, I32, I64, BOOL)


class Size(tuple):
    """A size that differs between runs. One that does not is an int."""

    def _combine(self, other, how):
        return size_from(how(at(self, run), at(other, run)) for run in RUNS)

    def __add__(self, other):
        return self._combine(other, operator.add)

    def __mul__(self, other):
        return self._combine(other, operator.mul)

    __radd__, __rmul__ = __add__, __mul__


def size_from(values):
    values = [int(value) for value in values]
    return values[0] if len(set(values)) == 1 else Size(values)


def at(size, run):
    return size[run] if isinstance(size, Size) else size


def least(size):
    return min(size) if isinstance(size, Size) else size


def is_fixed(*sizes):
    return not any(isinstance(size, Size) for size in sizes)


@dataclass(eq=False)
class Value:
    name: str
    arrays: list
    is_constant: bool = False

    @property
    def dtype(self):
        return self.arrays[0].dtype

    @property
    def rank(self):
        return self.arrays[0].ndim

    @cached_property
    def shape(self):
        return [size_from(sizes) for sizes in zip(*(a.shape for a in self.arrays), strict=True)]

    @cached_property
    def is_ever_empty(self):
        return any(array.size == 0 for array in self.arrays)

    @cached_property
    def elements(self):
        return np.concatenate([array.ravel() for array in self.arrays]).astype(np.float64)

    @cached_property
    def is_tame(self):
        """Whether sums and products of it stay finite, and keep their digits."""
        return bool(np.all(np.abs(self.elements) <= (16 if self.dtype == F32 else 255)))


def random_elements(rng, dtype, shape, wild=False):
    """Many hold zeros and ties. Wild ones hold extreme values too."""
    if dtype == BOOL:
        return np.asarray(rng.random(shape) < 0.5)
    if dtype == F32:
        plain = rng.integers(-5, 6, shape) / 2 if rng.random() < 0.25 else rng.normal(size=shape)
        extremes = [np.nan, np.inf, -np.inf, -0.0, 3e38, -1e-30]
    else:
        limits = np.iinfo(dtype)
        widest = 255 if dtype.itemsize == 1 and rng.random() < 0.7 else 9
        plain = rng.integers(max(limits.min, -widest), min(limits.max, widest) + 1, shape)
        extremes = [limits.min, limits.max]
    if wild:
        plain = np.where(rng.random(shape) < 0.2, rng.choice(extremes, shape), plain)
    return np.asarray(plain, dtype)
