"""The qcc command, which is a C program inside this package."""

import os
import signal
import sys
from pathlib import Path

from qcc._library import native


def main() -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(native.__file__).parent / "bin" / "qcc", ["qcc", *sys.argv[1:]])


if __name__ == "__main__":
    main()
