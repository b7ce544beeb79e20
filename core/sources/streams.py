"""From stored bytes to decompressed bytes."""

import io
import re
import zlib
from collections.abc import Callable
from typing import IO, Any

from .limits import check_expansion

HEAD_BYTES = 1 << 18
_PROBE_BYTES = 256 << 20


def _gzip(stored: IO[bytes]) -> Any:
    from isal.igzip import IGzipFile

    return IGzipFile(fileobj=stored)  # type: ignore[no-untyped-call]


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
    """A stream that stops when its output outgrows what was stored."""

    def __init__(self, stream: Any, stored: IO[bytes], name: str, size: int) -> None:
        self._stream, self._stored, self._name, self._size = stream, stored, name, size
        self._expanded = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            count: int = self._stream.readinto(buffer)
        except Exception as error:  # each codec has errors of its own
            raise OSError(str(error)) from None
        self._expanded += count
        check_expansion(self._name, min(self._stored.tell(), self._size), self._expanded)
        return count


def is_monotonous(stream: io.BufferedReader) -> bool:
    """Whether a compressed stream starts with what shrinks far more than text does."""
    head = stream.peek(HEAD_BYTES) if isinstance(stream.raw, _Expanding) else b""
    return 30 * len(zlib.compress(head[:65536], 1)) < min(len(head), 65536)


def probe(stream: io.BufferedReader) -> None:
    """Run into the limit on expansion at once, without parsing the millions of rows before it."""
    for _ in range(_PROBE_BYTES // HEAD_BYTES):
        stream.read(HEAD_BYTES)


def decompressed(stored: Any, name: str, size: int) -> io.BufferedReader:
    """The content of a seekable stream. Its first bytes tell the codec, as names often lie."""
    magic = stored.read(10)
    stored.seek(0)
    for pattern, codec in _CODECS.items():
        if re.match(pattern, magic):
            return io.BufferedReader(_Expanding(codec(stored), stored, name, size), HEAD_BYTES)
    return io.BufferedReader(stored, HEAD_BYTES)
