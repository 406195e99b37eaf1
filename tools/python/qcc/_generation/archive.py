"""A saved generator: an uncompressed ZIP file of its description, tokenizer and .qmod files.

Each member starts at a multiple of 64 bytes, so that the weights can be mapped where they lie.
ZIP's checksums guard the texts, and a .qmod has its own.
"""

import dataclasses
import json
import os
import struct
import tempfile
import weakref
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from qcc._generation.description import Description
from qcc._library import native
from qcc._options import Options
from qcc.errors import FileError, ModelError, UnsupportedError

VERSION = 1
DESCRIPTION, TOKENIZER = "generator.json", "tokenizer.json"
ALIGNMENT = 64
COPY_BYTES = 1 << 20

# What precedes a member: this header, which ends with the sizes of the name and the extra fields.
LOCAL_HEADER = struct.Struct("<26xHH")
EXTRA_FIELD = struct.Struct("<HH")  # Its kind and size.
ZIP64_FIELD_BYTES = 20
PADDING_FIELD = 0xD935


def _new_member(archive: zipfile.ZipFile, file: IO[bytes], name: str) -> IO[bytes]:
    headers = LOCAL_HEADER.size + len(name) + ZIP64_FIELD_BYTES + EXTRA_FIELD.size
    padding = -(file.tell() + headers) % ALIGNMENT
    info = zipfile.ZipInfo(name)
    info.extra = EXTRA_FIELD.pack(PADDING_FIELD, padding) + bytes(padding)
    info.external_attr = 0o644 << 16
    return archive.open(info, "w", force_zip64=True)


def write(path: Path, description: Description, modules: Mapping[str, "native.Module"]) -> None:
    fields = {"version": VERSION, **dataclasses.asdict(description)}
    texts = {TOKENIZER: fields["tokenizer"]} if fields["tokenizer"] else {}
    del fields["tokenizer"]
    fields["members"] = [*(f"{part}.qmod" for part in modules), *texts, DESCRIPTION]
    texts[DESCRIPTION] = json.dumps(fields, indent=1)
    with path.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        for part, module in modules.items():
            with _new_member(archive, file, f"{part}.qmod") as member:
                native.write(module, "qmod", member.write)
        for name, text in texts.items():
            with _new_member(archive, file, name) as member:
                member.write(text.encode())


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """Gives a file that takes the place of `path` once it is whole and on disk."""
    if path.exists() and not path.is_file():
        raise OSError(0, "it is not a regular file")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".qcc-") as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            if path.exists():
                draft.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


class Archive:
    """It keeps its file open, so it can still be copied after that is renamed or removed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._file = path.open("rb")
        except OSError as error:
            raise FileError(f"{path}: cannot read the file: {error.strerror}") from None
        weakref.finalize(self, self._file.close)
        try:
            with zipfile.ZipFile(self._file) as archive:
                self.description = self._read_description(archive)
                members = [info for info in archive.infolist() if info.filename.endswith(".qmod")]
                self._places = {Path(info.filename).stem: self._place(info) for info in members}
        except UnsupportedError:
            raise
        except Exception as error:  # Damage makes zipfile raise errors of many kinds.
            raise ModelError(
                f"{path}: the file is damaged, or is not a saved generator: {error}"
            ) from None

    def _read_description(self, archive: zipfile.ZipFile) -> Description:
        if any(info.compress_type != zipfile.ZIP_STORED for info in archive.infolist()):
            raise ValueError("it is compressed")
        fields = dict(json.loads(archive.read(DESCRIPTION)))
        version = fields.pop("version")
        if version > VERSION:
            raise UnsupportedError(
                f"{self.path}: expected format version {VERSION}, found {version}, "
                "which needs a newer qcc"
            )
        if sorted(fields.pop("members")) != sorted(archive.namelist()):
            raise ValueError("it lacks a member")
        tokenizer = archive.read(TOKENIZER).decode() if TOKENIZER in archive.namelist() else None
        return Description(**fields, tokenizer=tokenizer)

    def _place(self, info: zipfile.ZipInfo) -> tuple[int, int]:
        header = os.pread(self._file.fileno(), LOCAL_HEADER.size, info.header_offset)
        start = info.header_offset + LOCAL_HEADER.size + sum(LOCAL_HEADER.unpack(header))
        if start % ALIGNMENT or start + info.file_size > os.fstat(self._file.fileno()).st_size:
            raise ValueError(f"{info.filename} is out of place")
        return start, info.file_size

    def __contains__(self, part: str) -> bool:
        return part in self._places

    def load(self, part: str, options: Options) -> "native.Module":
        mapping = options.plus(map_weights=True).handle
        return native.load_part(mapping, os.fsencode(self.path), *self._places[part])

    def copy_to(self, path: Path) -> None:
        try:
            with _replacing(Path(os.path.realpath(path))) as file:
                while block := os.pread(self._file.fileno(), COPY_BYTES, file.tell()):
                    file.write(block)
        except OSError as error:
            raise FileError(f"{path}: cannot write the file: {error.strerror}") from None
