"""png.py FILE HEIGHT WIDTH R G B: writes an image of one colour."""

import struct
import sys
import zlib
from pathlib import Path


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


height, width, *colour = map(int, sys.argv[2:])
header = chunk(b"IHDR", struct.pack(">IIB4B", width, height, 8, 2, 0, 0, 0))
pixels = chunk(b"IDAT", zlib.compress((b"\0" + bytes(colour) * width) * height))
Path(sys.argv[1]).write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b""))
