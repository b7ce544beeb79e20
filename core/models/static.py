"""Static embedding models: the mean of a text's token vectors, with no torch."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from scipy.sparse import csr_array
from tokenizers import Tokenizer

from ..arrays import Floats


class StaticNetwork:
    def __init__(self, folder: Path, max_length: int | None) -> None:
        weights = load_file(folder / "model.safetensors")
        table = weights["embedding.weight" if "embedding.weight" in weights else "embeddings"]
        self._table = table.astype(np.float32, copy=False)
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        if max_length:
            self._tokenizer.enable_truncation(max_length)

    def __call__(self, texts: Sequence[str]) -> Floats:
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        ends = np.cumsum([0, *map(len, encodings)])
        ids = np.fromiter(itertools.chain.from_iterable(e.ids for e in encodings), np.int64)
        shape = len(texts), len(self._table)
        counts = csr_array((np.ones(len(ids), np.float32), ids, ends), shape=shape)
        sums: Floats = counts @ self._table  # the same direction as the mean
        return sums
