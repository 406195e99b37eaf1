"""Each kind of line, with each kind of line end."""

LINES = [
    "# A comment",
    "qconfig 1",
    "minmax  # every layer",
    "/layer[1-4]/*.?\t=\thistogram",
    "node:/größe#1/Conv = float",
    r'"a = \"b\" \\ \x0A" = default_dynamic # quoted',
]


def seeds():
    for end in ("\n", "\r\n", "\r"):
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be"):
            yield end.join(LINES).encode(encoding)
    yield from (f"qconfig 1\n{line}\n".encode() for line in LINES)


def words():
    yield from (b"qconfig 1\n", b" = ", b"node:", b"\\x", b'\\"', b" #", b"[!", b"[[:alpha:]]")
    yield from (b"default", b"float", b"x86", b"compact", b"\xef\xbb\xbf")
