"""A line of progress on a terminal."""

import sys
import time
from collections.abc import Callable
from typing import TypeAlias

Listener: TypeAlias = Callable[[str, int, int], object]

REDRAW_SECONDS = 0.1


class Progress:
    """Tells the caller's function, or with True a terminal. A total of 0 is one not yet known."""

    def __init__(self, listener: Listener | bool) -> None:
        self._listener = listener
        self._width = 0
        self._shown_at = 0.0

    def __call__(self, stage: str, done: int, total: int) -> None:
        if callable(self._listener):
            self._listener(stage, done, total)
        elif total and done == total:
            self.clear()
        elif self._listener and self._is_due():
            self._show(self._line(stage, done, total))

    def _line(self, stage: str, done: int, total: int) -> str:
        return f"{stage}: {done} of {total}" if total else f"{stage}: {done}"

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()

    def _is_due(self) -> bool:
        if self._width and time.monotonic() < self._shown_at + REDRAW_SECONDS:
            return False
        return sys.stderr is not None and sys.stderr.isatty()

    def _show(self, line: str) -> None:
        print(f"\r{line:{self._width}}", end="", file=sys.stderr, flush=True)
        self._width, self._shown_at = len(line), time.monotonic()

    def clear(self) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
        self._width = 0


class ProgressBar(Progress):
    WIDTH = 24

    def _line(self, stage: str, done: int, total: int) -> str:
        bar = "#" * (self.WIDTH * done // max(total, 1))
        return f"[{bar:{self.WIDTH}}] {super()._line(stage, done, total)}"
