"""From bytes in the encodings that people save text in to UTF-8."""

import codecs
import io
import re
from typing import Any

from ..errors import PairsmithError

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
# Any bytes pass for Windows-1252. These are whole words of another script, or bits of UTF-8.
_NOT_WESTERN = re.compile(rb"[\xc0-\xff][\x80-\xff]{4}|\xc3[\xa0-\xbf]|\xe2\x80")
_BLOCK_BYTES = 1 << 18


class Utf8(io.RawIOBase):
    """The encoding is told at the first block that is not plain ASCII, however late that comes."""

    def __init__(self, stream: io.BufferedReader, name: str) -> None:
        self._stream, self._name = stream, name
        self._encoding: str | None = None
        self._decoder: codecs.IncrementalDecoder | None = None
        self._ready = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ready and (block := self._stream.read(_BLOCK_BYTES)):
            self._ready = memoryview(self._converted(block))
        count = min(len(buffer), len(self._ready))
        buffer[:count], self._ready = self._ready[:count], self._ready[count:]
        return count

    def _converted(self, block: bytes) -> bytes:
        if self._encoding is None and (not block.isascii() or b"\0" in block[:2]):
            if b"\0" not in block:  # so that the sample does not end inside a character
                block += self._stream.readline(_BLOCK_BYTES)
            self._encoding = _encoding_of(block, self._name)
            if self._encoding.startswith("utf-8"):
                return block.removeprefix(codecs.BOM_UTF8)
            self._decoder = codecs.getincrementaldecoder(self._encoding)()
        return self._decoder.decode(block).encode() if self._decoder else block


def _encoding_of(sample: bytes, name: str) -> str:
    import chardet

    found = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS)["encoding"]
    encoding = codecs.lookup(found).name if found else None
    if not encoding or (encoding == "cp1252" and _NOT_WESTERN.search(sample)):
        raise PairsmithError(
            f"{name} is not sound text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8."
        )
    return encoding
