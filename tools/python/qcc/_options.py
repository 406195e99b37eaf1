"""From keyword arguments to the library's options, which qcc.h lists."""

import os
import sys
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from qcc import _host_ops
from qcc._arrays import encode
from qcc._library import native
from qcc._observations import Observations, end_to_end
from qcc._progress import Progress
from qcc._samples import Samples
from qcc.errors import UsageError

# The options whose one value is several numbers. Any other is repeated for each item of a list.
SEPARATORS = {"image-size": "x", "image-mean": ",", "image-std": ","}

# These have done their work once a model is quantized, and may name files that are not at hand.
SPENT = {"block", "calibrate", "lazy-weights", "map-weights", "min-sqnr", "outputs"}
SPENT |= {"print-after", "qconfig"}

# These describe one machine.
LOCAL = {"cache-dir", "cpu", "device", "target"}


def _spell(name: str, value: Any) -> Iterator[bytes]:
    if isinstance(value, Mapping):
        yield from (encode(f"{key}={item}" if key else str(item)) for key, item in value.items())
    elif isinstance(value, list | tuple) and name in SEPARATORS:
        yield encode(SEPARATORS[name].join(map(str, value)))
    elif isinstance(value, list | tuple):
        yield from (text for item in value for text in _spell(name, item))
    elif isinstance(value, str | bytes | os.PathLike):
        yield os.fsencode(value)
    elif value is not None:
        yield encode(str(int(value) if isinstance(value, bool) else value))


def _log(text: bytes) -> None:
    print(text.decode(errors="replace"), end="", file=sys.stderr)


def _tell(progress: "weakref.ref[Progress]", stage: str, done: int, total: int) -> None:
    """Weakly, as the garbage collector cannot see a cycle through a handle, and a listener may be
    a method of whatever owns the model."""
    if alive := progress():
        alive(stage, done, total)


@dataclass(frozen=True)
class Options:
    settings: list[tuple[str, bytes]]
    progress: Progress = field(default_factory=lambda: Progress(False))
    samples: Samples | None = None
    observations: Observations | None = None
    host_ops: _host_ops.HostOps = field(default_factory=dict)

    @staticmethod
    def spell(keywords: Mapping[str, Any]) -> list[tuple[str, bytes]]:
        names = ["dim" if key == "dims" else key.replace("_", "-") for key in keywords]
        named = zip(names, keywords.values(), strict=True)
        settings = [(name, text) for name, value in named for text in _spell(name, value)]
        for name, text in settings:
            if b"\0" in text:
                raise UsageError(f"expected no NUL in '{name}', found {text!r}")
        return settings

    @property
    def has_data(self) -> bool:
        return self.samples is not None or "calibrate" in dict(self.settings)

    @property
    def has_private_state(self) -> bool:
        return dict(self.settings).get("private-state") == b"1"

    def lasting(self) -> "Options":
        """Those that it takes to compile the quantized model again, anywhere."""
        dropped = SPENT | LOCAL
        kept = [setting for setting in self.settings if setting[0] not in dropped]
        return Options(kept, host_ops=self.host_ops)

    def plus(self, **keywords: Any) -> "Options":
        return replace(self, settings=self.settings + self.spell(keywords))

    @cached_property
    def handle(self) -> "native.Options":
        read, count = (self.samples.read, len(self.samples)) if self.samples else (None, 0)
        tell = partial(_tell, weakref.ref(self.progress))
        handle = native.new_options(tell, _log, read, count, partial(_host_ops.run, self.host_ops))
        for op in self.host_ops:
            native.set_host_op(handle, encode(op))
        for name, value in self.settings:
            native.set_option(handle, name, value)
        if self.observations is not None:
            native.set_observations(handle, *end_to_end([self.observations]))
        return handle
