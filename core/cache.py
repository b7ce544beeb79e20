"""The work cache: costly results, kept under a hash of all that determines them.

A shelf holds the results of one model or function. It is a folder of logs, each written by one
process and only ever appended to, so builds share a cache without locks. A log is a run of
checksummed frames; a frame that a kill cut short, or that was damaged later, reads as missing.
"""

import json
import os
import struct
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from fsspec.implementations.local import LocalFileSystem
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest, xxh3_128_digest, xxh3_128_hexdigest

from .arrays import Ints, ranges, spans
from .storage import open_storage

type Digests = NDArray[np.uint64]
"""128-bit hashes, shaped (n, 2)."""

# Entries, bytes of values, checksum of the body. The body: digests, end offsets, values.
_HEADER = struct.Struct("<IQQ")
_ENTRY_BYTES = 16 + 8
_FRAME_BYTES = 4 << 20
_ROW_BITS = 24


def digests(requests: Iterable[str]) -> Digests:
    """The cache keys of these exact strings."""
    joined = bytearray()
    for request in requests:
        joined += xxh3_128_digest(request.encode(errors="surrogatepass"))
    return np.frombuffer(joined, np.uint64).reshape(-1, 2)


@dataclass(frozen=True)
class Frame:
    keys: Digests
    ends: Ints
    values: memoryview

    def value(self, row: int) -> bytes:
        return bytes(self.values[self.ends[row - 1] if row else 0 : self.ends[row]])


class Shelf:
    """Values by digest. Safe to use from several threads."""

    def __init__(self, files: Any, folder: str) -> None:
        self._files, self._folder = files, folder
        self._log = self._new_log()
        self._lock = threading.RLock()
        self._frames: list[tuple[str, int]] = []
        # Sorted runs of (first half of a digest, frame and row), each over twice the next.
        self._runs: list[tuple[NDArray[np.uint64], Ints]] = []
        self._scan()

    def get(self, request: str) -> bytes | None:
        for _, frame, rows in self._find(digests([request])):
            return frame.value(int(rows[0]))
        return None

    def put(self, request: str, value: bytes) -> None:
        """Store one value, on disk before this returns."""
        self._append(digests([request]), np.array([len(value)]), value)

    def get_rows(self, keys: Digests) -> Iterator[tuple[Ints, NDArray[np.float32]]]:
        """Positions in `keys` and their rows, a few at a time, for those that are stored."""
        for positions, frame, rows in self._find(keys):
            matrix = np.frombuffer(frame.values, np.float32).reshape(len(frame.keys), -1)
            yield positions, matrix[rows]

    def put_rows(self, keys: Digests, matrix: NDArray[np.float32]) -> None:
        size = matrix.shape[1] * matrix.itemsize
        for span in spans(len(keys), max(1, _FRAME_BYTES // (size + _ENTRY_BYTES))):
            ends = np.arange(1, span.stop - span.start + 1) * size
            self._append(keys[span], ends, matrix[span].tobytes())

    def _new_log(self) -> str:
        return f"{self._folder}/{uuid.uuid4().hex}.log"

    def _append(self, keys: Digests, ends: Ints, values: bytes) -> None:
        body = keys.tobytes() + ends.astype(np.int64).tobytes() + values
        frame = _HEADER.pack(len(keys), len(values), xxh3_64_intdigest(body)) + body
        with self._lock:
            # Nothing may follow a half-written frame, and object stores cannot append.
            log, self._log = self._log, self._new_log()
            if isinstance(self._files, LocalFileSystem):
                self._files.makedirs(self._folder, exist_ok=True)
                with self._files.open(log, "ab") as file:
                    offset = file.seek(0, os.SEEK_END)
                    file.write(frame)
                self._log = log
            else:
                offset = 0
                self._files.pipe_file(log, frame)
            self._index([(log, offset, keys[:, 0].tobytes())])

    def _scan(self) -> None:
        found = []
        for log, details in sorted(self._files.glob(f"{self._folder}/*.log", detail=True).items()):
            offset = 0
            with suppress(FileNotFoundError), self._files.open(log, "rb") as file:
                while len(header := file.read(_HEADER.size)) == _HEADER.size:
                    count, size, _ = _HEADER.unpack(header)
                    end = offset + _HEADER.size + count * _ENTRY_BYTES + size
                    if not count or end > details["size"]:
                        break
                    halves = memoryview(file.read(count * 16)).cast("Q")[::2].tobytes()
                    found.append((log, offset, halves))
                    offset = file.seek(end)
        if found:
            self._index(found)

    def _index(self, frames: Sequence[tuple[str, int, bytes]]) -> None:
        halves = np.frombuffer(b"".join(frame[2] for frame in frames), np.uint64)
        counts = np.array([len(frame[2]) // 8 for frame in frames])
        numbers = np.arange(len(frames)) + len(self._frames)
        places = ranges(numbers << _ROW_BITS, counts)
        self._frames += [frame[:2] for frame in frames]
        while self._runs and len(self._runs[-1][0]) <= 2 * len(halves):
            older = self._runs.pop()
            halves, places = np.append(older[0], halves), np.append(older[1], places)
        order = np.argsort(halves)
        self._runs.append((halves[order], places[order]))

    def _find(self, keys: Digests) -> Iterator[tuple[Ints, Frame, Ints]]:
        """Reads each frame once. A key stored twice is taken from the first sound frame."""
        with self._lock:
            runs = list(self._runs)
        asked = np.argsort(keys[:, 0])
        wanted = keys[asked, 0]
        positions, places = np.empty(0, np.int64), np.empty(0, np.int64)
        for halves, stored_at in runs:
            first = np.searchsorted(halves, wanted)
            counts = np.searchsorted(halves, wanted, side="right") - first
            positions = np.append(positions, np.repeat(asked, counts))
            places = np.append(places, stored_at[ranges(first, counts)])
        order = np.argsort(places)
        missing = np.ones(len(keys), np.bool_)
        for group in np.split(order, np.flatnonzero(np.diff(places[order] >> _ROW_BITS)) + 1):
            group = group[missing[positions[group]]]
            if len(group) and (frame := self._read(int(places[group[0]] >> _ROW_BITS))):
                rows = places[group] & ((1 << _ROW_BITS) - 1)
                same = (frame.keys[rows] == keys[positions[group]]).all(axis=1)
                if same.any():
                    missing[positions[group][same]] = False
                    yield positions[group][same], frame, rows[same]

    def _read(self, number: int) -> Frame | None:
        log, offset = self._frames[number]
        try:
            with self._files.open(log, "rb") as file:
                file.seek(offset)
                count, size, checksum = _HEADER.unpack(file.read(_HEADER.size))
                body = file.read(count * _ENTRY_BYTES + size)
        except FileNotFoundError, struct.error:  # pruned or cut since the scan
            return None
        if xxh3_64_intdigest(body) != checksum:
            return None
        keys = np.frombuffer(body, np.uint64, count * 2).reshape(-1, 2)
        ends = np.frombuffer(body, np.int64, count, offset=count * 16)
        return Frame(keys, ends, memoryview(body)[count * _ENTRY_BYTES :])


@dataclass(frozen=True)
class ShelfUsage:
    folder: str
    label: str
    size: int
    last_used: float


class Cache:
    def __init__(self, location: str) -> None:
        self._files, root = open_storage(location)
        self._root = f"{root}/work"
        self._shelves: dict[str, Shelf] = {}

    def shelf(self, label: str, identity: Mapping[str, object]) -> Shelf:
        """The shelf for `identity`: all that determines a result, besides the request itself.

        Only a hash of the identity is written. `label` is what `pairsmith cache` shows.
        """
        name = xxh3_128_hexdigest(json.dumps(identity, sort_keys=True).encode())
        if name not in self._shelves:
            folder = f"{self._root}/{name}"
            self._files.makedirs(folder, exist_ok=True)
            self._files.pipe_file(f"{folder}/label", label.encode())
            self._shelves[name] = Shelf(self._files, folder)
        return self._shelves[name]

    def usage(self) -> list[ShelfUsage]:
        """Every shelf, the most recently used first."""
        shelves = []
        for label in self._files.glob(f"{self._root}/{'[0-9a-f]' * 32}/label"):
            folder = label.removesuffix("/label")
            text = self._files.cat_file(label).decode(errors="replace")
            used = self._files.modified(label).timestamp()
            shelves.append(ShelfUsage(folder, text, self._files.du(folder), used))
        return sorted(shelves, key=lambda shelf: -shelf.last_used)

    def prune(self, size: int) -> list[ShelfUsage]:
        """Delete the least recently used shelves until `size` bytes hold the rest."""
        shelves, removed = self.usage(), []
        while sum(shelf.size for shelf in shelves) > size:
            removed.append(shelves.pop())
            self._files.rm(removed[-1].folder, recursive=True)
        return removed
