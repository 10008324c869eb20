"""The bytes of a file or of standard input, unpacked, and what kind of file they are."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from compression import zstd
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bs4.dammit import UnicodeDammit

MAX_BYTES = 4 * 10**9  # unpacked; a .npy file on disk is mapped, and has no limit

# Files are told apart by their first bytes, since extensions are often wrong or missing.
UNPACKERS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
DAMAGE = OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error, zstd.ZstdError
KINDS = {
    b"\x93NUMPY": "npy",
    b"PAR1\x15": "parquet",
    b"%%MatrixMarket": "mtx",
    b"\xd0\xcf\x11\xe0": "workbook",
}
ARCHIVE_KINDS = {"[Content_Types].xml": "workbook", "content.xml": "workbook", "format.npy": "npz"}


@dataclass
class Source:
    name: str
    kind: str  # "text", or one of the kinds above
    content: bytes | None  # None for a .npy file on disk

    def open(self) -> Any:
        return self.name if self.content is None else io.BytesIO(self.content)

    def decode(self, encoding: str | None) -> tuple[str, str]:
        """The text, and the encoding that it was in."""
        guesses = ["utf-8", "windows-1252"]
        found = UnicodeDammit(self.content or b"", [encoding or ""], user_encodings=guesses)
        text = found.unicode_markup or ""
        if found.contains_replacement_characters or "\0" in text[:4]:
            raise ValueError(
                f"{self.name} is not text in UTF-8, UTF-16 or Windows-1252, nor a Parquet, xlsx, "
                ".npy, .npz or Matrix Market file. If it is text, name its --encoding."
            )
        return text, found.original_encoding or "utf-8"


def load(path: str) -> Source:
    """Read a file, or standard input if the path is "-"."""
    if path == "-":
        if sys.stdin.isatty():
            raise ValueError("Nothing is piped to standard input. Name a file in place of '-'.")
        return _identify("standard input", _read(sys.stdin.buffer, "standard input"))
    with open(path, "rb") as stream:
        if Path(path).is_file() and _lookup(KINDS, stream.peek()) == "npy":
            return Source(path, "npy", None)
        return _identify(path, _read(stream, path))


def _identify(name: str, content: bytes) -> Source:
    try:
        if unpack := _lookup(UNPACKERS, content):
            content = _read(unpack(io.BytesIO(content)), name)
        if content.startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            _check_size(sum(member.file_size for member in archive.infolist()), name)
            members = [m for m in archive.namelist() if m[-1] != "/" and "__MACOSX" not in m]
            for member in ARCHIVE_KINDS.keys() & members:
                return Source(name, ARCHIVE_KINDS[member], content)
            if len(members) != 1:
                raise ValueError(
                    f"{name} is an archive of {len(members)} files ({', '.join(members[:5])}). "
                    "Unpack it, and name the one to read."
                )
            content = archive.read(members[0])
    except DAMAGE as error:
        raise ValueError(f"{name} is damaged or cut short: {error}") from None
    if not content:
        raise ValueError(f"{name} is empty.")
    return Source(name, _lookup(KINDS, content) or "text", content)


def _lookup(table: dict[bytes, Any], content: bytes) -> Any:
    return next((value for start, value in table.items() if content.startswith(start)), None)


def _read(stream: Any, name: str) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(1 << 24):
        content.write(chunk)
        _check_size(content.tell(), name)
    return content.getvalue()


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise ValueError(
            f"{name} holds more than {MAX_BYTES / 1e9:g} GB, the limit for this kind of file. "
            "Save the numbers as an uncompressed .npy file, which has no limit."
        )
