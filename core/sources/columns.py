"""Gathering batches of texts into one array, on disk if they are many."""

import io
import tempfile
from typing import IO, TYPE_CHECKING

import numpy as np
import pyarrow as pa

from ..arrays import Ints, mapped_texts

if TYPE_CHECKING:
    from ..runtime import Runtime


class TextColumn:
    """The result is contiguous, because taking rows from a chunked array first copies it all."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._content: IO[bytes] = io.BytesIO()
        self._offsets: list[Ints] = [np.zeros(1, np.int64)]

    def append(self, texts: pa.Array) -> None:
        """Add an array of strings that has no nulls."""
        if not len(texts):
            return
        _, offsets, content = (large := texts.cast(pa.large_string())).buffers()
        ends = np.frombuffer(offsets, np.int64, len(large) + 1, large.offset * 8)
        self._offsets.append(ends[1:] - ends[0] + self._content.tell())
        self._content.write(memoryview(content)[ends[0] : ends[-1]])
        held = self._content
        if isinstance(held, io.BytesIO) and held.tell() > self._runtime.memory // 32:
            self._content = tempfile.TemporaryFile(dir=self._runtime.scratch)  # noqa: SIM115
            self._content.write(held.getbuffer())

    def finish(self) -> pa.LargeStringArray:
        offsets = np.concatenate(self._offsets)
        if isinstance(self._content, io.BytesIO):
            content = pa.py_buffer(self._content.getvalue())
        else:
            with self._content as file:
                content = mapped_texts(file)
        return pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), content)
