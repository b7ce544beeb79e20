"""All of a source's references, on disk, to be passed over more than once."""

import pickle
from collections.abc import Iterator

import numpy as np

from ...core.keyset import KeySet
from ...core.runtime import Runtime
from ...core.settings import Source
from ...core.sources.documents.document import Origin, Reading
from ...core.sources.documents.reader import map_documents
from ...core.text import text_keys
from .references import ChooseReferences, Reference

CHUNK = 2048


class ReferencePool:
    """A reference that an earlier article has too is left out."""

    def __init__(
        self,
        source: Source,
        choose: ChooseReferences,
        runtime: Runtime,
        reading: Reading,
        limit: int | None,
    ) -> None:
        self.origins: set[Origin] = set()
        self._path = runtime.scratch / f"references-{id(self)}"
        seen, articles = KeySet(runtime.scratch, runtime.memory // 8), [np.empty(0, np.uint64)]
        waiting: list[Reference] = []
        with self._path.open("wb") as file, runtime.progress.task("Finding references") as task:
            for found, origins in map_documents(choose, source, runtime, reading, limit):
                self.origins |= origins
                new = seen.admit(text_keys([reference.text for reference in found]))
                runtime.ledger.stage("Find references", "references").sift(
                    len(new), {"duplicate": ~new}
                )
                kept = [reference for reference, first in zip(found, new, strict=True) if first]
                articles.append(np.array([reference.article for reference in kept], np.uint64))
                waiting += kept
                while len(waiting) >= CHUNK:
                    pickle.dump(waiting[:CHUNK], file)
                    del waiting[:CHUNK]
                task.advance(len(kept))
            if waiting:
                pickle.dump(waiting, file)
        self.articles = np.concatenate(articles)
        """The article of each reference, in order."""

    def __len__(self) -> int:
        return len(self.articles)

    def __iter__(self) -> Iterator[Reference]:
        for chunk in self.chunks():
            yield from chunk

    def chunks(self) -> Iterator[list[Reference]]:
        with self._path.open("rb") as file:
            while file.peek(1):
                yield pickle.load(file)
