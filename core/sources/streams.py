"""From stored bytes to decompressed bytes, and from those to text."""

import io
import re
from collections.abc import Callable
from typing import IO, Any

from .limits import check_expansion

HEAD_BYTES = 1 << 18


def _gzip(stored: IO[bytes]) -> Any:
    from isal.igzip import IGzipFile

    return IGzipFile(fileobj=stored)


def _bzip2(stored: IO[bytes]) -> Any:
    import bz2

    return bz2.BZ2File(stored)


def _xz(stored: IO[bytes]) -> Any:
    import lzma

    return lzma.LZMAFile(stored)


def _zstandard(stored: IO[bytes]) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(stored, "zstd")


_CODECS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b\x08": _gzip,
    rb"BZh\d(1AY&SY|\x17rE8P)": _bzip2,
    rb"\xfd7zXZ\x00": _xz,
    rb"\x28\xb5\x2f\xfd": _zstandard,
}
COMPRESSED = (".gz", ".gzip", ".bz2", ".xz", ".zst", ".zstd")


class _Expanding(io.RawIOBase):
    """A decompressing stream that stops when its output outgrows its input."""

    def __init__(self, stream: Any, stored: IO[bytes], name: str) -> None:
        self._stream, self._stored, self._name = stream, stored, name
        self._expanded = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(buffer)
        self._expanded += count
        check_expansion(self._name, self._stored.tell(), self._expanded)
        return count


def decompressed(stored: Any, name: str) -> io.BufferedReader:
    """The content of a seekable stream. Its first bytes tell the codec, as names often lie."""
    magic = stored.read(10)
    stored.seek(0)
    for pattern, codec in _CODECS.items():
        if re.match(pattern, magic):
            return io.BufferedReader(_Expanding(codec(stored), stored, name), HEAD_BYTES)
    return io.BufferedReader(stored, HEAD_BYTES)


def encoding_of(head: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252, judged by a file's first bytes."""
    from charset_normalizer import from_bytes

    if len(head) >= HEAD_BYTES:  # the cut may fall inside a character
        head = head[: len(head.rstrip(bytes(range(0x80, 0x100)))) & ~1]
    found = from_bytes(head, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], threshold=100.0)
    names = {name for match in found for name in match.could_be_from_charset}
    return "utf-8-sig" if "utf_8" in names or not names else found[0].encoding
