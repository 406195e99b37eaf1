"""Calibration's findings, apart from any model, so that several machines can share the work."""

from collections.abc import Iterable, Sequence

from qcc._arrays import Array, Names, dense, encode_names
from qcc._library import native
from qcc.errors import UsageError


class Observations:
    """The state of a model's observers. It can be pickled, and `a + b` merges two."""

    def __init__(self, arrays: Iterable[tuple[str, Array]] | dict[str, Array]) -> None:
        self._arrays: dict[str, Array] = dict(arrays)  # As libqcc has them, with their version.

    @property
    def samples(self) -> int:
        return int(self._arrays["samples"])

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The least and the greatest value that each observer holds."""
        names = [name.removesuffix(".min") for name in self._arrays if name.endswith(".min")]
        return {
            name: (float(self._arrays[f"{name}.min"]), float(self._arrays[f"{name}.max"]))
            for name in names
        }

    @staticmethod
    def merge(parts: "Iterable[Observations]") -> "Observations":
        """What one process would have seen on all their data. Histograms are resampled, so it is
        better to merge many at once than in pairs."""
        return Observations(native.merge(*end_to_end(list(parts))))

    def __add__(self, other: "Observations") -> "Observations":
        return self.merge([self, other])

    def __repr__(self) -> str:
        return f"<qcc.Observations of {len(self.ranges)} values on {self.samples} samples>"


def end_to_end(parts: Sequence[Observations]) -> tuple[list[Array], Names]:
    if not parts or not all(isinstance(part, Observations) for part in parts):
        found = ", ".join(sorted({type(part).__name__ for part in parts})) or "none"
        raise UsageError(f"expected what qcc.observe returns, found {found}")
    arrays = [dense(array, array.dtype) for part in parts for array in part._arrays.values()]
    return arrays, encode_names(name for part in parts for name in part._arrays)
